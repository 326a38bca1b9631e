"""The committed files that decide a scenario's freshness, and their digest."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from evidence.model.errors import UsageError
from evidence.model.findings import some
from evidence.model.layout import CONFIG_FILE, OwnOutputs
from evidence.source.git import Git, split_records
from evidence.source.repository import Entry, Repository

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

    entries: Mapping[str, Entry]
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
    eligible = _eligible(repository, commit, own)
    chosen: set[str] = set()
    for group in groups:
        selected = _select_group(repository, commit, group) & eligible
        if not selected and set(group) - {_EVERYTHING}:
            raise _refusal(f"inputs {some(f'`{pathspec}`' for pathspec in group)} leave no file to track")
        chosen |= selected
    entries = {path: tree[path] for path in sorted(chosen, key=os.fsencode)}
    records = "".join([f"{mode} {oid}\t{path}\0" for path, (mode, oid) in entries.items()])
    return Inputs(entries, hashlib.sha256(os.fsencode(records)).hexdigest())


@lru_cache(maxsize=16)
def _eligible(repository: Repository, commit: str, own: OwnOutputs) -> frozenset[str]:
    config = repository.prefix + CONFIG_FILE
    return frozenset([path for path in repository.entries(commit) if path not in own and path != config])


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
    return frozenset().union(*added or [_matches(repository, commit, _EVERYTHING)]).difference(*removed)


def _parse(pathspec: str) -> tuple[list[str], str]:
    """A pathspec's magic words and its pattern."""
    if long := _LONG_MAGIC.fullmatch(pathspec):
        return long[1].split(","), long[2]
    if short := _SHORT_MAGIC.fullmatch(pathspec):
        return [_SHORT_WORDS[sign] for sign in short[1]], short[2]
    return [], pathspec


@lru_cache(maxsize=1024)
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
