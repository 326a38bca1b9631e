"""The command line of `evidence doctor`."""

from typing import TYPE_CHECKING

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.screen import Screen, verdict

if TYPE_CHECKING:
    from evidence.commands.doctor import DoctorResult


def doctor_command(scenario: options.AnyScenario = None, as_json: options.Json = False) -> None:
    """Say why a run would not be VERIFIED, without running it.

    \b
    Example:
      evidence doctor --scenario test
    """
    from evidence.commands.doctor import doctor

    finish(doctor(scenario), _view, as_json=as_json)


def _view(screen: Screen, result: "DoctorResult") -> None:
    """Print what `doctor` found."""
    names = ", ".join(result.scenarios)
    if result.ok:
        screen.line(verdict("OK"), f" Nothing that can be seen without running keeps {names} from VERIFIED.")
    else:
        screen.line(verdict("UNVERIFIED"), " A run would not be VERIFIED:")
    screen.remarks(result)
    if result.sandbox != "none":
        screen.line(f"The sandbox starts, on {result.sandbox}.")
    if result.ok:
        screen.next(f"evidence check, or evidence run --scenario {result.scenarios[0]}")
