"""Commands for getting started: init, demo and doctor."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from evidence.cli import options
from evidence.cli.output import finish, tolerating_closed_pipe
from evidence.render.terminal.screen import Screen, bold, dim


def init_command(as_json: options.Json = False) -> None:
    """Write an evidence.toml for this project.

    It knows how Python, JavaScript, Rust, Go, Java, C, Perl and Ruby projects run their tests, finds each
    project of a monorepo, and never overwrites. Commit the file, then run `evidence check`.

    \b
    Example:
      evidence init
    """
    from evidence.commands.init import init
    from evidence.render.terminal import inspect

    finish(init(Path.cwd()), inspect.new_configuration, as_json=as_json)


def demo_command(as_json: options.Json = False) -> None:
    """Watch a check and a gate in a throwaway repository.

    \b
    Example:
      evidence demo
    """
    from evidence.commands.demo import demo
    from evidence.model.outcome import Outcome
    from evidence.render.terminal import check, verify

    views: dict[str, Any] = {"check": check.check, "gate": verify.gate}

    def narrate(story: str, command: str, outcome: object) -> None:
        if as_json:
            return
        screen = Screen(sys.stdout)
        screen.line(bold(story))
        screen.line(dim("$ "), f"evidence {command}")
        views[command.split()[0]](Screen(sys.stdout, indent="  "), outcome)
        screen.line()

    with (
        tolerating_closed_pipe(),
        tempfile.TemporaryDirectory(prefix="evidence-demo-") as folder,
        chdir(folder),
    ):
        demo(Path.cwd(), narrate)
    finish(
        Outcome(ok=True), lambda screen, _: screen.next("evidence init, in your own project"), as_json=as_json
    )


def doctor_command(scenario: options.AnyScenario = None, as_json: options.Json = False) -> None:
    """Say why a run would not be VERIFIED, without running it.

    \b
    Example:
      evidence doctor --scenario test
    """
    from evidence.commands.doctor import doctor
    from evidence.render.terminal import inspect

    finish(doctor(scenario), inspect.diagnosis, as_json=as_json)
