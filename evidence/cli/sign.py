"""The command line of `evidence sign`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evidence.bundle.signing.options import SigningOptions, TrustOptions
from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.record import headline
from evidence.cli.views.screen import Screen, near
from evidence.model.errors import UsageError
from evidence.report.gate_words import release_in_brief

if TYPE_CHECKING:
    from evidence.commands.release.sign import SignedRelease


_PATH_HELP = "A bundle's folder, a run id, a pinned capability, or a release file."


def sign_command(
    path: Annotated[str, Argument(metavar="PATH", help=_PATH_HELP, autocompletion=options.bundles)],
    key: options.Key = None,
    keyless: options.Keyless = False,
    sigstore_config: options.SigstoreConfig = None,
    trust: Annotated[
        list[str] | None,
        Option(
            "--trust", metavar="KEYFILE", help="Who may have signed a release's pins, in place of [trust]."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Validate a bundle, and put a signature beside it. A release file gets one inside.

    Without --key or --keyless, the key is $EVIDENCE_SIGNING_KEY.

    \b
    Example:
      evidence sign tests --key ../release.key
    """
    signing = SigningOptions(key, keyless, sigstore_config)
    if os.path.isfile(path):
        from evidence.commands.release.sign import sign_release

        trusted = TrustOptions(trust or (), sigstore_config=sigstore_config)
        finish(sign_release(Path(path).resolve(), signing, trusted), _signed_release, as_json=as_json)
    if trust:
        raise UsageError.of("bad_usage", "--trust is for signing a release file", hint="Leave it out.")
    from evidence.commands.sign import SignedMatrix, SignResult, sign

    def view(screen: Screen, result: SignResult | SignedMatrix) -> None:
        for each in result.cells if isinstance(result, SignedMatrix) else [result]:
            headline(screen, each)
            screen.line(f"Signed by {each.signer} in {near(each.signature)}")

    finish(sign(path, signing), view, as_json=as_json)


def _signed_release(screen: Screen, result: "SignedRelease") -> None:
    screen.line(release_in_brief(result))
    screen.line(f"Signed by {result.signer} in {near(result.path)}")
    screen.remarks(result)
