"""The command line of `evidence push`."""

import sys
from typing import TYPE_CHECKING

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.progress import transfer_progress
from evidence.cli.views.record import headlines
from evidence.cli.views.screen import Screen
from evidence.report.text import counted

if TYPE_CHECKING:
    from evidence.commands.push import PushResult


def push_command(
    paths: options.Bundles = None,
    key: options.Key = None,
    keyless: options.Keyless = False,
    sigstore_config: options.SigstoreConfig = None,
    as_json: options.Json = False,
) -> None:
    """Upload bundles to the shared store.

    Without PATH: each local bundle of a clean tree that the store lacks, failures too. With --key,
    --keyless or $EVIDENCE_SIGNING_KEY, it signs them first.

    \b
    Example:
      evidence push --key ../ci.key
    """
    from evidence.bundle.signing.options import SigningOptions
    from evidence.commands.push import push

    with transfer_progress(sys.stderr, "Pushing") as progress:
        result = push(paths or (), SigningOptions(key, keyless, sigstore_config), progress=progress)
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, result: "PushResult") -> None:
    headlines(screen, result.pushed)
    screen.remarks(result)
    signed = f", signed by {result.signer}" if result.signer and result.pushed else ""
    count = counted(len(result.pushed), "bundle")
    screen.line(f"Pushed {count} to {result.store}{signed}; it had {result.present} already.")
