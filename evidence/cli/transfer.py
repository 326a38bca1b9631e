"""Commands for handing evidence to others: keygen, sign, pack and unpack."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import finish
from evidence.model.errors import UsageError
from evidence.model.layout import SIGNATURE_SUFFIX
from evidence.render.terminal.screen import Screen, near
from evidence.signing.options import SigningOptions, TrustOptions


def keygen_command(
    path: Annotated[str, Argument(metavar="PATH", help="The private key; the public one is PATH.pub.")],
    key_type: Annotated[
        Literal["ed25519", "p256"], Option("--type", case_sensitive=False, help="The kind of key.")
    ] = "ed25519",
    as_json: options.Json = False,
) -> None:
    """Make a key pair for signing.

    \b
    Example:
      evidence keygen ../release.key
    """
    from evidence.commands.sign import KeygenResult, keygen

    def view(screen: Screen, result: KeygenResult) -> None:
        screen.line(f"Wrote {result.private_key} and {result.public_key} ({result.key_id}).")
        screen.next("keep the private key out of git, and list the public one under [trust] keys")

    finish(keygen(path, key_type), view, as_json=as_json)


def sign_command(
    path: options.Bundle,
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
        from evidence.render.release import page_of_release
        from evidence.render.terminal.release import signed

        trusted = TrustOptions(trust or (), sigstore_config=sigstore_config)
        finish(sign_release(Path(path).resolve(), signing, trusted, page_of_release), signed, as_json=as_json)
    if trust:
        raise UsageError.of("bad_usage", "--trust is for signing a release file", hint="Leave it out.")
    from evidence.commands.sign import SignResult, sign
    from evidence.render.terminal.record import headline

    def view(screen: Screen, result: SignResult) -> None:
        for each in result.cells or [result]:
            headline(screen, each)
            screen.line(f"Signed by {result.signer} in {near(each.path + SIGNATURE_SUFFIX)}")

    finish(sign(path, signing), view, as_json=as_json)


def pack_command(path: options.Bundle, output: options.Output, as_json: options.Json = False) -> None:
    """Put a bundle, its runs and its signatures in one .tar.zst.

    \b
    Example:
      evidence pack tests --output ../tests.tar.zst
    """
    from evidence.commands.pack import FiledResult, pack

    def view(screen: Screen, result: FiledResult) -> None:
        screen.line(f"Packed {result.kind} {result.run_id} into {near(result.path)}")

    finish(pack(path, output), view, as_json=as_json)


def unpack_command(
    file: Annotated[str, Argument(metavar="FILE", help="A pack.")], as_json: options.Json = False
) -> None:
    """Validate a pack, and file its bundles among the local runs.

    \b
    Example:
      evidence unpack ../tests.tar.zst
    """
    from evidence.commands.pack import FiledResult, unpack
    from evidence.render.terminal.record import directory_line, headline

    def view(screen: Screen, result: FiledResult) -> None:
        headline(screen, result)
        directory_line(screen, result)

    finish(unpack(file), view, as_json=as_json)
