"""Installs the hook in a step's Python, before that runs anything."""

from __future__ import annotations

import os
import sys

from .children import Children
from .imports import Imports
from .paths import RunPaths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _shield_from_mocks() -> None:
    """Give the hook its own `os` and `open`, so that a test's mocks neither mislead it nor see it."""
    own_os, own_path = type(os)("os"), type(os)("os.path")
    vars(own_path).update(vars(os.path))
    vars(own_os).update(vars(os), path=own_path)
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__package__}.") and name != __name__:
            vars(module).update(os=own_os, open=open)


def start(places: RunPaths) -> None:
    """Redirect this process's imports and children, and note that the hook ran."""
    try:
        Imports(places).watch()
        Children(places).watch()
        _shield_from_mocks()
    except Exception as error:  # site would print it and carry on, with the checkout in reach
        places.note(f"imports of {sys.executable} could not be redirected ({error!r}); use another Python")
    script = os.path.realpath(getattr(sys, "argv", [""])[0] or "/")
    if os.path.isfile(script) and places.in_snapshot(script):
        places.note(places.checkout_leak("a script that Python ran", script))
    places.note("")


def resume(places: tuple[Any, ...], kind: str, target: str) -> None:
    """Run what `python -I` or `-E` was asked to run, behind the hook that it would have skipped."""
    del sys.path[0]
    if kind != "c":
        sys.argv[0] = target
        if sys.path[0] == "":
            sys.path[0] = os.getcwd() if kind == "m" else os.path.dirname(os.path.realpath(target))
    start(RunPaths(*places))
    if kind == "c":
        exec(compile(target, "<string>", "exec", dont_inherit=True), vars(sys.modules["__main__"]))
        return
    import runpy

    if kind == "m":
        vars(runpy)["_run_module_as_main"](target)  # what `python -m` itself calls
    else:
        runpy.run_path(target, run_name="__main__")
