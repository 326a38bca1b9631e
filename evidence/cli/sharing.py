"""Commands for the shared store: push and pull."""

import sys
from typing import Annotated

from typer import Argument

from evidence.cli import options
from evidence.cli.output import finish
from evidence.render.terminal import sharing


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
    from evidence.commands.push import push
    from evidence.signing.options import SigningOptions

    with sharing.transfer_progress(sys.stderr, "Pushing") as progress:
        result = push(paths or (), SigningOptions(key, keyless, sigstore_config), progress=progress)
    finish(result, sharing.pushed, as_json=as_json)


def pull_command(
    run_ids: Annotated[list[str] | None, Argument(metavar="[RUN_ID...]", help="Runs or batches.")] = None,
    as_json: options.Json = False,
) -> None:
    """Fetch bundles from the shared store, and validate them.

    Without RUN_ID: all that have HEAD's inputs. `check` reads the store by itself.

    \b
    Example:
      evidence pull
    """
    from evidence.commands.pull import pull

    with sharing.transfer_progress(sys.stderr, "Pulling") as progress:
        result = pull(run_ids or (), progress=progress)
    finish(result, sharing.pulled, as_json=as_json)
