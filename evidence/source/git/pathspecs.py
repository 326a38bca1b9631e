"""Asks git which committed files a pathspec names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.startup import lazy_regex
from evidence.source.git.command import split_records
from evidence.source.git.repository import GITLINK, Repository

EVERYTHING = ":/"

_LONG_MAGIC = lazy_regex(r":\(([^)]*)\)(.*)", re.DOTALL)
_SHORT_MAGIC = lazy_regex(r":([/!^]+):?(.*)", re.DOTALL)
_SHORT_WORDS = {"/": "top", "!": "exclude", "^": "exclude"}
_WILDCARD = lazy_regex(r"[*?\[]")
_PLAIN_PATH = lazy_regex(r"(?:\.?\w[\w.-]*(?:/|\Z))+", re.ASCII)
_HINT = (
    "Correct `inputs` in evidence.toml: git pathspecs for committed files, relative to that file's folder. "
    "Name a submodule whole, write `:!docs` to leave a folder out, and spell `{a,b}` as two entries."
)


class Pathspec(NamedTuple):
    """A git pathspec, split into its magic words and its pattern."""

    magic: tuple[str, ...]
    """The pathspec's magic words, less `exclude`."""
    pattern: str
    excludes: bool

    def spelled(self, pattern: str, *more_magic: str) -> str:
        """Write another pattern with the same magic, in git's long form."""
        return f":({','.join([*self.magic, *more_magic])}){pattern}"


def parse_pathspec(text: str) -> Pathspec:
    """Split a pathspec, in git's long or short form."""
    if long := _LONG_MAGIC.fullmatch(text):
        words, pattern = long[1].split(","), long[2]
    elif short := _SHORT_MAGIC.fullmatch(text):
        words, pattern = [_SHORT_WORDS[sign] for sign in short[1]], short[2]
    else:
        words, pattern = [], text
    return Pathspec(tuple(word for word in words if word != "exclude"), pattern, "exclude" in words)


def named_by(repository: Repository, commit: str, text: str) -> frozenset[str]:
    """Return the paths that git matches, be it to add or to exclude. Raises UsageError for a bad pathspec."""
    if text == EVERYTHING:
        return frozenset(repository.entries(commit))
    if _PLAIN_PATH.fullmatch(text):  # A monorepo has many of these, and each would cost a process.
        name, tree = repository.prefix + text, repository.entries(commit)
        folder = name.removesuffix("/") + "/"
        if paths := frozenset(path for path in tree if path == name or path.startswith(folder)):
            return paths
    spec = parse_pathspec(text)
    if "\0" in text:
        raise refusal(f"inputs pathspec {text!r} holds a NUL")
    if any(word.startswith("attr:") for word in spec.magic):
        raise refusal(f"inputs pathspec `{text}` depends on attributes, which differ between clones")
    return _ask(repository, commit, text, spec.spelled(spec.pattern) if spec.excludes else text)


def covered_by(repository: Repository, commit: str, text: str) -> frozenset[str]:
    """Return what git matches, and what a user would take the pattern to match besides.

    To git, `**/` needs a folder, a wildcard names files but no folders, and a submodule has no files.
    """
    paths, spec = named_by(repository, commit, text), parse_pathspec(text)
    wildcard = _WILDCARD.search(spec.pattern)
    if not wildcard or "literal" in spec.magic:
        return paths
    if wider := _wider(spec):
        paths |= _ask(repository, commit, text, *wider)
    tree = repository.entries(commit)
    submodules = {path for path, entry in tree.items() if entry.mode == GITLINK}
    if submodules and ("glob" not in spec.magic or "**" in spec.pattern):
        folder = spec.pattern[: wildcard.start()].rpartition("/")[0]
        paths |= submodules & _ask(repository, commit, text, spec.spelled(f"{folder}/*".lstrip("/") + "*"))
    return paths


def matching(repository: Repository, commit: str, pathspecs: Sequence[str]) -> frozenset[str]:
    """Return the paths that a list of pathspecs covers, less its exclusions. An empty list covers none."""
    wider = [each for spec in map(parse_pathspec, pathspecs) if not spec.excludes for each in _wider(spec)]
    return _ask(repository, commit, " ".join(pathspecs), *pathspecs, *wider) if pathspecs else frozenset()


def _wider(spec: Pathspec) -> tuple[str, ...]:
    """Spell a pattern so that its wildcards also name folders, and `**/` also no folder."""
    if not _WILDCARD.search(spec.pattern) or {"literal", "glob"} & {*spec.magic}:
        return ()
    stem = spec.pattern.rstrip("/")
    return spec.spelled(f"{stem}/*"), spec.spelled(stem, "glob"), spec.spelled(f"{stem}/**", "glob")


@lru_cache(maxsize=512)
def _ask(repository: Repository, commit: str, written: str, *pathspecs: str) -> frozenset[str]:
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    git = replace(repository.git, folder=repository.root)
    reply = git.attempt("diff-tree", *options, repository.empty_tree, commit, "--", *pathspecs)
    if reply.status:
        raise refusal(f"the pathspec `{written}` is invalid: {reply.reason}")
    return frozenset(split_records(reply.output))


def refusal(message: str) -> UsageError:
    """Build the error for a wrong `inputs`."""
    return UsageError.of("bad_config", message, CONFIG_FILE, _HINT)
