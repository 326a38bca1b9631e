"""The committed files that decide a scenario's freshness, and their digest."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from evidence.git.command import Git, split_records
from evidence.git.repository import Repository, TreeEntry
from evidence.model.digests import input_records
from evidence.model.errors import UsageError
from evidence.model.findings import join_truncated
from evidence.model.layout import CONFIG_FILE, OwnOutputs

_EVERYTHING = ":/"
_LONG_MAGIC = re.compile(r":\(([^)]*)\)(.*)", re.DOTALL)
_SHORT_MAGIC = re.compile(r":([/!^]+):?(.*)", re.DOTALL)
_SHORT_WORDS = {"/": "top", "!": "exclude", "^": "exclude"}
_HINT = (
    "Correct `inputs` in evidence.toml: git pathspecs for committed files, relative to that file's folder. "
    "Name a submodule whole."
)


@dataclass(frozen=True)
class Inputs:
    """Entries by path from the repository's top."""

    entries: Mapping[str, TreeEntry]
    sha256: str


def select_inputs(
    repository: Repository, commit: str, groups: Sequence[Sequence[str]], own: OwnOutputs
) -> Inputs:
    """The union of what each group of pathspecs selects. One group's exclusions do not touch another."""
    return _select(repository, commit, tuple(tuple(group) for group in groups), own)


def changed_inputs(before: Inputs, after: Inputs) -> list[str]:
    return sorted({path for path, _ in before.entries.items() ^ after.entries.items()})


@lru_cache(maxsize=64)
def _select(
    repository: Repository, commit: str, groups: tuple[tuple[str, ...], ...], own: OwnOutputs
) -> Inputs:
    tree = repository.entries(commit)
    records = _records(repository, commit, own)
    chosen: frozenset[str] = frozenset()
    for group in groups:
        selected = _select_group(repository, commit, group)
        if records.keys().isdisjoint(selected) and set(group) - {_EVERYTHING}:
            raise _refusal(
                f"inputs {join_truncated(f'`{pathspec}`' for pathspec in group)} leave no file to track"
            )
        chosen = chosen | selected if chosen else selected
    paths = list(filter(chosen.__contains__, records))
    digest = hashlib.sha256(b"".join(map(records.__getitem__, paths)))
    return Inputs({path: tree[path] for path in paths}, digest.hexdigest())


@lru_cache(maxsize=16)
def _records(repository: Repository, commit: str, own: OwnOutputs) -> dict[str, bytes]:
    return input_records(repository.entries(commit), own, repository.prefix)


def _select_group(repository: Repository, commit: str, group: tuple[str, ...]) -> frozenset[str]:
    added, removed = [], []
    for pathspec in group:
        matched = _matches(repository, commit, pathspec)
        if "exclude" in _parse(pathspec)[0]:
            removed.append(matched)
        elif matched or pathspec == _EVERYTHING:
            added.append(matched)
        else:
            raise _refusal(f"inputs pathspec `{pathspec}` matches no committed file")
    first, *rest = added or [_matches(repository, commit, _EVERYTHING)]
    selected = first.union(*rest) if rest else first
    return selected.difference(*removed) if removed else selected


def _parse(pathspec: str) -> tuple[list[str], str]:
    """A pathspec's magic words and its pattern."""
    if long := _LONG_MAGIC.fullmatch(pathspec):
        return long[1].split(","), long[2]
    if short := _SHORT_MAGIC.fullmatch(pathspec):
        return [_SHORT_WORDS[sign] for sign in short[1]], short[2]
    return [], pathspec


@lru_cache(maxsize=256)
def _matches(repository: Repository, commit: str, pathspec: str) -> frozenset[str]:
    """What one pathspec names, be it to add or to exclude. Asking singly is what exposes a typo."""
    if pathspec == _EVERYTHING:
        return frozenset(repository.entries(commit))
    magic, pattern = _parse(pathspec)
    if "\0" in pathspec:
        raise _refusal(f"inputs pathspec {pathspec!r} holds a NUL")
    if any(word.startswith("attr:") for word in magic):
        raise _refusal(f"inputs pathspec `{pathspec}` depends on attributes, which differ between clones")
    positive = f":({','.join(word for word in magic if word != 'exclude')}){pattern}" if magic else pathspec
    empty_tree = hashlib.new(repository.hash_name, b"tree 0\0").hexdigest()
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    reply = Git(repository.root).attempt("diff-tree", *options, empty_tree, commit, "--", positive)
    if reply.status:
        raise _refusal(f"inputs pathspec `{pathspec}` is invalid: {reply.reason}")
    return frozenset(split_records(reply.output))


def _refusal(message: str) -> UsageError:
    return UsageError.of("bad_config", message, CONFIG_FILE, _HINT)
