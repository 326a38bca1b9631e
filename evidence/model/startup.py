"""What makes a command start sooner: cheaper dataclasses, patterns compiled late, and no pydantic plugins."""

import dataclasses
import os
import re
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["OWN_VARIABLES", "dataclass", "lazy_regex", "without_pydantic_plugins"]

OWN_VARIABLES: set[str] = set()
"""The variables that this process set for itself. They are not the user's, so no step inherits them."""


def without_pydantic_plugins() -> None:
    """Keep pydantic from searching every installed package for plugins, and from showing them our data."""
    if (name := "PYDANTIC_DISABLE_PLUGINS") not in os.environ:
        os.environ[name] = "1"
        OWN_VARIABLES.add(name)


class _LazyRegex:
    """A pattern that is compiled at its first use, as a command uses few of those that it loads."""

    __class__: Any = re.Pattern  # so that the functions of `re` take it too

    def __init__(self, pattern: Any, flags: int = 0) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return value


def _set_once(self: Any, name: str, value: object) -> None:
    if name in (values := self.__dict__) or name not in self.__dataclass_fields__:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    values[name] = value


def _never_delete(self: Any, name: str) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot delete field {name!r}")


def _show(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _dataclass(cls: Any = None, /, *, frozen: bool = False, eq: bool = True, **options: bool) -> Any:
    """Make a dataclass in a fifth of the usual time: only `__init__` is compiled, and the rest is shared."""
    if cls is None:
        return partial(_dataclass, frozen=frozen, eq=eq, **options)
    cls = dataclasses.dataclass(cls, eq=False, repr=False, **options)
    methods: dict[str, object] = {"__repr__": _show}
    if frozen:
        methods |= {"__setattr__": _set_once, "__delattr__": _never_delete}
    if eq:
        key = attrgetter("__class__", *(each.name for each in dataclasses.fields(cls) if each.compare))
        methods["__eq__"] = lambda a, b: key(a) == key(b) if type(a) is type(b) else NotImplemented
        methods["__hash__"] = (lambda self: hash(key(self))) if frozen else None
    for name in methods.keys() - vars(cls).keys():
        setattr(cls, name, methods[name])
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass
    from re import compile as lazy_regex
else:
    dataclass, lazy_regex = _dataclass, _LazyRegex
