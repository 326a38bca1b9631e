"""Tunes the interpreter for one short command. A program that uses the API keeps its own settings."""

import dataclasses
import gc
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any


def tune_interpreter() -> None:
    """Call it before a command is imported. Nothing here changes what a command does."""
    # Most of a short command's time is imports, whose objects are never garbage.
    gc.set_threshold(200_000)
    # Once glibc has freed a block this large, it stops handing each chunk of a log back to the kernel.
    # Taking those pages again would be a third of the cost of scanning. The block is never touched.
    bytes(8 * 2**20)
    # Python 3.11 and 3.12 compile six methods for each frozen dataclass, one by one, and a command uses few.
    # `_create_fn` is private, but those two releases get only security fixes. Later ones are left alone.
    internals = vars(dataclasses)
    if sys.version_info < (3, 13) and "_create_fn" in internals:
        internals["_create_fn"] = partial(_create_method, internals["_create_fn"])


def _create_method(create: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> object:
    """Put off compiling a method of our own dataclasses. Those of libraries are made as usual."""
    module = (options.get("globals") or {}).get("__name__", "")
    compile_method = partial(create, name, *arguments, **options)
    return _LateMethod(name, compile_method) if module.startswith("evidence.") else compile_method()


class _LateMethod:
    """A dataclass's method, compiled when it is first used."""

    def __init__(self, name: str, compile_method: Callable[[], Any]) -> None:
        self.__name__ = name
        self._function = cache(compile_method)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._function().__get__(instance, owner)

    def __call__(self, *arguments: object) -> Any:
        return self._function()(*arguments)
