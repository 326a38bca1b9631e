"""The command line of `evidence validate`."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evidence.bundle.signing.options import TrustOptions
from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.record import headline
from evidence.cli.views.screen import Screen, dim, near, verdict
from evidence.model.errors import UsageError
from evidence.report.gate_words import (
    products_in_brief,
    release_in_brief,
)
from evidence.report.text import counted

if TYPE_CHECKING:
    from evidence.commands.self_test.command import SelfTestResult
    from evidence.commands.validate import ValidationResult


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
    require_tested: options.RequireTested = False,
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

    if self_test:
        if paths:
            raise UsageError.of("bad_usage", "--self-test takes no PATH", hint="Run the two apart.")
        from evidence.commands.self_test.command import run_self_test

        finish(run_self_test(), _self_test, as_json=as_json)
    from evidence.commands.validate import validate

    result = validate(
        *paths or (),
        require_verified=require_verified,
        require_pass=require_pass,
        require_fresh=require_fresh,
        no_repo=no_repo,
        trust=TrustOptions(trust or (), identity or (), issuer, sigstore_config),
        products=products or (),
        require_tested=require_tested,
    )
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, result: "ValidationResult") -> None:
    """Print the verdict of `validate` on each bundle."""
    for bundle in result.bundles:
        word = "VALID" if bundle.ok else "REFUSED" if bundle.summary or bundle.release else "INVALID"
        pinned = dim(f"  (pin of {bundle.capability})") if bundle.capability else ""
        screen.line(verdict(word), " ", near(bundle.path), pinned)
        if bundle.summary:
            headline(screen, bundle.summary, ["  "])
        if bundle.release:
            screen.line("  ", release_in_brief(bundle.release))
        for line in products_in_brief(bundle.products):
            screen.line("  ", line)
        for signer in bundle.signers:
            screen.line(dim("  Signed by "), signer)
        screen.remarks(bundle, bundle.path)
    if not result.bundles:
        screen.remarks(result)
    elif len(result.bundles) > 1:
        screen.line(
            f"{sum(b.ok for b in result.bundles)} of {counted(len(result.bundles), 'bundle')} accepted"
        )


def _self_test(screen: Screen, result: "SelfTestResult") -> None:
    """Print each vector with what was expected and what came."""
    rows = [
        (verdict("OK" if vector.ok else "FAIL"), vector.name, _brief(vector.expected), _brief(vector.got))
        for vector in result.vectors
    ]
    screen.table(rows, header=("", "vector", "expected", "got"))
    screen.findings(result.findings, indent="")
    passed = sum(vector.ok for vector in result.vectors)
    outcome = verdict("PASS" if result.ok else "FAIL")
    screen.line("Self-test ", outcome, f": {passed} of {len(rows)} vectors gave the expected answer.")


def _brief(answer: str) -> str:
    return answer[:16] if re.fullmatch("[0-9a-f]{64}", answer) else answer
