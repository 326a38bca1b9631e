"""Finds the links that lead from the snapshot into the checkout."""

import os
from collections.abc import Iterator

from evidence.recorder.isolation.hook.paths import RunPaths, below, names_in


def link_leaks(places: RunPaths, links: list[str]) -> Iterator[str]:
    """A leak for each of `links` that leads to project code in a worktree."""
    for link in links:
        target = os.path.realpath(link)
        if below(target, places.snapshot) is not None or not os.path.exists(target):
            continue
        # Node resolves a package's own imports from where it really is, which is among the workspaces.
        top = places.worktree_of(target)
        if places.in_snapshot(target) or (top and "/node_modules/" in target[len(top) :] + "/"):
            yield (
                f"the link {places.shown(link)} leads to {places.shown(target)} in the checkout; "
                "make it a relative link, or a real folder that `copy` brings in"
            )
        elif os.path.basename(link) == "node_modules":
            yield from link_leaks(places, linked_packages(places, link))


def linked_packages(places: RunPaths, node_modules: str) -> list[str]:
    """The packages in a node_modules folder that are links to the checkout's code."""
    found = []
    for name in names_in(node_modules) if os.path.isabs(node_modules) else ():
        path = os.path.join(node_modules, name)
        found += [os.path.join(path, inner) for inner in names_in(path)] if name.startswith("@") else [path]
    return [path for path in found if os.path.islink(path) and places.in_snapshot(os.path.realpath(path))]
