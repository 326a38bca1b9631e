"""Commands that judge: validate, pin, unpin, gate and matrix."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import finish, write_job_summary
from evidence.model.errors import UsageError
from evidence.render.terminal.screen import Screen
from evidence.signing.options import TrustOptions


def validate_command(
    paths: options.Bundles = None,
    require_verified: Annotated[
        bool, Option("--require-verified", help="Demand VERIFIED, and a source that this repository holds.")
    ] = False,
    require_pass: Annotated[bool, Option("--require-pass", help="Demand PASS.")] = False,
    require_fresh: Annotated[
        bool, Option("--require-fresh", help="Demand HEAD's inputs and scenario.")
    ] = False,
    no_repo: Annotated[bool, Option("--no-repo", help="Do not tie the bundle to a repository.")] = False,
    trust: options.Trust = None,
    identity: options.Identity = None,
    issuer: options.Issuer = None,
    sigstore_config: options.SigstoreConfig = None,
    products: options.Products = None,
    self_test: Annotated[
        bool, Option("--self-test", help="Check the validator against its test vectors.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Check runs, batches, packs or release files.

    Without PATH: every pin, and the newest local run. A release file needs no repository.

    \b
    Example:
      evidence validate --require-verified
      evidence validate v2.tar.zst --trust release.pub --product app.whl
    """
    from evidence.render.terminal import verify

    if self_test:
        if paths:
            raise UsageError.of("bad_usage", "--self-test takes no PATH", hint="Run the two apart.")
        from evidence.commands.self_test import run_self_test
        from evidence.render.terminal.self_test import self_test_view

        finish(run_self_test(), self_test_view, as_json=as_json)
    from evidence.verify.validate import validate

    result = validate(
        *paths or (),
        require_verified=require_verified,
        require_pass=require_pass,
        require_fresh=require_fresh,
        no_repo=no_repo,
        trust=TrustOptions(trust or (), identity or (), issuer, sigstore_config),
        products=products or (),
    )
    finish(result, verify.validation, as_json=as_json)


def pin_command(
    capability: Annotated[
        str | None, Argument(metavar="CAPABILITY", help="A capability.", autocompletion=options.capabilities)
    ] = None,
    path: Annotated[
        str | None, Argument(metavar="[PATH]", help=options.BUNDLE_HELP, autocompletion=options.bundles)
    ] = None,
    allow_failure: Annotated[
        bool, Option("--allow-failure", help="Pin it though it does not pass. The gate stays closed.")
    ] = False,
    latest: Annotated[
        bool, Option("--latest", help="Take the newest fresh run or batch, whatever its outcome.")
    ] = False,
    rewrite_index: Annotated[
        bool,
        Option("--rewrite-index", help="Pin nothing: settle a merge conflict in the index, and respace it."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Choose the run or batch that proves a capability.

    Without PATH or --latest there must be exactly one fresh VERIFIED candidate.

    \b
    Example:
      evidence pin tests
    """
    from evidence.commands.pin import pin, rewrite_pins
    from evidence.render.terminal import verify

    if rewrite_index:
        if capability is not None or allow_failure or latest:
            raise UsageError.of("bad_usage", "--rewrite-index pins nothing", hint="Give it alone.")
        finish(rewrite_pins(), verify.rewritten_index, as_json=as_json)
    if capability is None:
        raise UsageError.of("bad_usage", "Missing argument 'CAPABILITY'", hint="See `evidence pin --help`.")
    finish(pin(capability, path, allow_failure=allow_failure, latest=latest), verify.pin, as_json=as_json)


def unpin_command(capability: options.Capability, as_json: options.Json = False) -> None:
    """Drop a capability's pin from the index. Its bundle stays.

    \b
    Example:
      evidence unpin tests
    """
    from evidence.commands.pin import unpin

    finish(unpin(capability), lambda screen, _: screen.line(f"Unpinned {capability}."), as_json=as_json)


def gate_command(
    capabilities: options.Capabilities = None,
    allow_stale: Annotated[
        bool, Option("--allow-stale", help="Stale pins only warn. Not a release decision.")
    ] = False,
    trust: options.Trust = None,
    identity: options.Identity = None,
    issuer: options.Issuer = None,
    sigstore_config: options.SigstoreConfig = None,
    products: options.Products = None,
    as_json: options.Json = False,
) -> None:
    """Decide whether HEAD may be released.

    \b
    Example:
      evidence gate
    """
    from evidence.render import markdown
    from evidence.render.terminal import verify
    from evidence.verify.gate import gate

    result = gate(
        *capabilities or (),
        allow_stale=allow_stale,
        trust=TrustOptions(trust or (), identity or (), issuer, sigstore_config),
        products=products or (),
    )
    write_job_summary(result, markdown.gate_summary)
    finish(result, verify.gate, as_json=as_json)


def matrix_command(
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write it to this file.")
    ] = None,
    check: Annotated[
        str | None, Option("--check", metavar="FILE", help="Exit 1 if this file is outdated.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print, write or check the capability table, in Markdown.

    \b
    Example:
      evidence matrix --output docs/CAPABILITY_MATRIX.md
    """
    from evidence.commands.matrix import MatrixResult, matrix, outdated, write_page
    from evidence.render import markdown

    if output is not None and check is not None:
        raise options.conflict("--output", "--check")
    result = matrix()
    text = markdown.matrix(result)
    if output is not None:
        write_page(output, text)
    if check is not None and (findings := outdated(check, text)):
        result = replace(result, ok=False, findings=findings)

    def view(screen: Screen, shown: MatrixResult) -> None:
        if output is None and check is None:
            sys.stdout.write(text)
        elif shown.ok:
            screen.line(f"Wrote {output}." if output else f"{check} is up to date.")
        screen.findings(shown.findings, indent="")

    finish(result, view, as_json=as_json)
