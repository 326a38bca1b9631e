"""Walks over parsed JSON and TOML."""

from collections.abc import Callable
from typing import Any

_CONTAINERS = (dict, list)


def depth_of(value: object) -> int:
    """Return how deeply lists and tables nest, found without recursion."""
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, _CONTAINERS)]:
        depth += 1
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
    return depth


def leaves(value: object) -> list[object]:
    """List every key and every plain value."""
    if not isinstance(value, _CONTAINERS):
        return [value]
    found: list[object] = []
    for item in (*value, *value.values()) if isinstance(value, dict) else value:
        if isinstance(item, _CONTAINERS):
            found += leaves(item)
        else:
            found.append(item)
    return found


def strings(value: object) -> list[str]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, str)]


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return the same tree with every string changed, keys too."""
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
