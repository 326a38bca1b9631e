"""The entry point, and the one place where errors become exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer

from evidence.cli.output import Finished, report_error
from evidence.model.errors import EvidenceError, Refusal, ToolError, UsageError, explaining_io_errors
from evidence.model.version import VERSION

# In the order of `--help`: each command's module. Only the command that is called is loaded.
COMMANDS = {
    **dict.fromkeys(("init", "demo", "doctor"), "setup"),
    **dict.fromkeys(("run", "batch", "merge", "reproduce"), "record"),
    **dict.fromkeys(("validate", "pin", "unpin", "gate", "matrix"), "verify"),
    **dict.fromkeys(("keygen", "sign", "pack", "unpack"), "transfer"),
    **dict.fromkeys(("list", "show", "log", "diff", "report", "prune"), "inspect"),
}
_STATUSES = {Refusal: 1, UsageError: 2, ToolError: 3}
_COMPLETION_VARIABLE = "_EVIDENCE_COMPLETE"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"evidence {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Record test runs as sealed bundles, and gate releases on them.

    \b
    Example:
      evidence init && git add evidence.toml && git commit -m "Add evidence"
      evidence run --scenario test
      evidence pin tests
      evidence gate

    Exit status: 0 yes, 1 no, 2 wrong call or configuration, 3 git or the disk failed.
    """


def build_command(only: str | None = None) -> Any:
    app = typer.Typer(
        add_completion=only is None,
        pretty_exceptions_enable=False,  # They would show local variables, which may hold secrets.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [only] if only else COMMANDS:
        app.command(name)(getattr(import_module(f"evidence.cli.{COMMANDS[name]}"), f"{name}_command"))
    return typer.main.get_command(app)


def _explained(error: Exception, command: str | None) -> EvidenceError:
    if isinstance(error, EvidenceError):
        return error
    if hasattr(error, "format_message"):  # typer's, whichever copy of click it comes from
        hint = f"See `evidence {command} --help`." if command else "See `evidence --help`."
        return UsageError.of("bad_usage", error.format_message(), hint=hint)
    import traceback

    # Its text may hold a secret; where it was raised does not.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return ToolError.of(
        "internal_error", f"{type(error).__name__} in {os.path.basename(frame.filename)}:{frame.lineno}"
    )


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    try:
        with explaining_io_errors():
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
        explained = _explained(error, name)
        report_error(explained, as_json="--json" in arguments)
        return _STATUSES[type(explained)]
    return int(status or 0) if arguments else 2


def _terminated(number: int, frame: object) -> NoReturn:
    """Unwind, so that temporary folders are removed. A recording catches the signal itself."""
    raise SystemExit(128 + number)


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, _terminated)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    # Most of a short command's time is imports, whose objects are never garbage.
    gc.set_threshold(100_000)
    status = execute(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again at exit, and replace the status with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()
    sys.exit(status)
