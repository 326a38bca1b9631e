"""Parses a command line and calls its verb. This is the one place where errors become exit statuses."""

import os
import signal
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Annotated, Any

import typer

from evidence.bundle.key_variables import withholding_signing_variables
from evidence.cli.output import Finished, report_error
from evidence.model.errors import EvidenceError, Refusal, ToolError, UsageError, explaining_io_errors
from evidence.model.version import VERSION

GROUPS = {
    "Every day": ("check", "init", "demo", "doctor", "show", "log", "history", "diff", "list", "report"),
    "Releasing": ("release", "keygen", "sign", "validate", "gate", "pin", "unpin", "matrix"),
    "Sharing and clearing up": ("push", "pull", "pack", "unpack", "prune"),
    "Single runs, batches and comparisons": ("run", "reproduce", "batch", "merge", "shrink"),
}
"""The verbs, grouped as in docs/commands.md. Each has a module of its name, loaded when it is called."""

COMMANDS = [name for names in GROUPS.values() for name in names]
_STATUSES = {Refusal: 1, UsageError: 2, ToolError: 3}
_VERBOSE = "--verbose"
_COMPLETION_VARIABLE = "_EVIDENCE_COMPLETE"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"evidence {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option(_VERBOSE, help="Log git calls, processes and timings. Any command takes it.")
    ] = False,
) -> None:
    """Run tests from a snapshot of the commit, and prove what was tested.

    \b
    Example:
      evidence check                      run and judge the tests of HEAD
      evidence check --base origin/main   on a pull request
      evidence check --pin && evidence release --output ../v2.tar.zst

    In a new project, first run `evidence init` and commit evidence.toml.

    Exit status: 0 yes, 1 no, 2 wrong call or configuration, 3 git or the disk failed.
    """


def build_command(only: str | None = None) -> Any:
    """Build the parser for all commands, or for just one."""
    app = typer.Typer(
        cls=None if only else import_module("evidence.cli.overview").grouped(GROUPS),
        add_completion=only is None,
        pretty_exceptions_enable=False,  # They would show local variables, which may hold secrets.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [only] if only else COMMANDS:
        app.command(name)(getattr(import_module(f"evidence.cli.{name}"), f"{name}_command"))
    return typer.main.get_command(app)


def _foreseen(error: Exception, command: str | None) -> EvidenceError | None:
    """Return the error as one of our own, or None for a crash."""
    if isinstance(error, EvidenceError):
        return error
    if hasattr(error, "format_message"):  # typer's, whichever copy of click it comes from
        hint = f"See `evidence {command} --help`." if command else "See `evidence --help`."
        return UsageError.of("bad_usage", error.format_message(), hint=hint)
    return None


def _report(error: Exception, command: str | None, *, as_json: bool) -> int:
    """Print an error, and return its exit status."""
    if explained := _foreseen(error, command):
        report_error(explained, as_json=as_json)
        return _STATUSES[type(explained)]
    from evidence.cli.diagnostics import crash_site, print_crash

    report_error(ToolError.of("internal_error", crash_site(error)), as_json=as_json)
    print_crash(error)
    return _STATUSES[ToolError]


def _take_verbose(arguments: Sequence[str]) -> tuple[list[str], AbstractContextManager[None]]:
    """Remove `--verbose` from the arguments, wherever it stands. Return them, with the log to write."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if _VERBOSE not in arguments[:end]:
        return list(arguments), nullcontext()
    from evidence.cli.diagnostics import verbose_log

    return [*(word for word in arguments[:end] if word != _VERBOSE), *arguments[end:]], verbose_log()


def _early_supervisor(name: str | None) -> AbstractContextManager[None]:
    """Return what starts a supervisor during the imports, if this verb nearly always needs one."""
    if name not in ("run", "check"):
        return nullcontext()
    from evidence.recorder.process.supervisor import supervisor_started_early

    return supervisor_started_early()


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    arguments, log = _take_verbose(arguments)
    name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    try:
        with explaining_io_errors(), withholding_signing_variables(), log, _early_supervisor(name):
            command = build_command(None if _COMPLETION_VARIABLE in os.environ else name)
            status = command.main(
                list(arguments) or ["--help"],
                "evidence",
                complete_var=_COMPLETION_VARIABLE,
                standalone_mode=False,
            )
    except Finished as finished:
        return finished.status
    except (KeyboardInterrupt, typer.Abort):
        return 128 + signal.SIGINT
    except Exception as error:
        return _report(error, name, as_json="--json" in arguments)
    return int(status or 0) if arguments else 2
