"""What each Python of a step does before it runs anything."""

from __future__ import annotations

import os
import sys

from .children import Children
from .imports import Imports
from .places import Places


def start(places: Places) -> None:
    try:
        Imports(places).watch()
        Children(places).watch()
    except Exception as error:  # site would print it and carry on, with the checkout in reach
        places.note(f"imports of {sys.executable} could not be redirected ({error!r}); use another Python")
    script = os.path.realpath(getattr(sys, "argv", [""])[0] or "/")
    if os.path.isfile(script) and places.twin(script):
        places.note(places.checkout_leak("a script that Python ran", script))
    places.note()
