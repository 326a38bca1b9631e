"""Tunes the interpreter for one short command. A program that uses the API keeps its own settings."""

import dataclasses
import gc
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

_PLUGIN_LOADER = "pydantic.plugin._loader"


def tune_interpreter() -> None:
    """Call it before pydantic is imported. Nothing here changes what a command does."""
    # Most of a short command's time is imports, whose objects are never garbage.
    gc.set_threshold(200_000)
    # Once glibc has freed a block this large, it stops handing each chunk of a log back to the kernel.
    # Taking those pages again was a third of the cost of scanning. The block is never touched.
    bytes(8 * 2**20)
    sys.modules.setdefault(_PLUGIN_LOADER, _NoPlugins(_PLUGIN_LOADER))
    if sys.version_info < (3, 13):
        internals = vars(dataclasses)
        internals["_create_fn"] = partial(_LateMethod, internals["_create_fn"])


class _LateMethod:
    """A dataclass's method, compiled when it is first looked up.

    Python 3.11 and 3.12 compile six methods for each frozen class, one by one, and a command uses few of
    them. That was a tenth of its start. Later releases compile them together.
    """

    def __init__(self, create: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> None:
        self.__name__ = name
        self._function = cache(partial(create, name, *arguments, **options))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._function().__get__(instance, owner)

    def __call__(self, *arguments: object) -> Any:
        return self._function()(*arguments)


class _NoPlugins(ModuleType):
    """Stands in for pydantic's search for plugins, which would be shown every value that is validated.

    PYDANTIC_DISABLE_PLUGINS still pays for importing importlib.metadata, and a step could inherit it.
    """

    def get_plugins(self) -> tuple[()]:
        return ()

    def __getattr__(self, name: str) -> object:
        """A later pydantic that wants more of its module gets the real one."""
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
