"""The committed files that decide a scenario's freshness, and their digest."""

import hashlib
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from evidence.model.digests import input_records
from evidence.model.findings import join_truncated
from evidence.model.layout import CONFIG_FILE, ID, LOCK, RUN_ID, OwnOutputs
from evidence.model.startup import dataclass, lazy_regex
from evidence.source.git.pathspecs import EVERYTHING, covered_by, named_by, parse_pathspec, refusal
from evidence.source.git.repository import SYMLINK, Repository, TreeEntry

Groups = tuple[tuple[str, ...], ...]

_PIN = lazy_regex(rf"(.+)/{ID}/{RUN_ID}/{LOCK}", re.DOTALL)
# A project below one of these is test data, so its pins are inputs like any other file.
_TEST_DATA = lazy_regex(r"(?:^|/)_*(?:tests?|spec|fixtures?|test_?data|samples)_*/")


@dataclass(frozen=True)
class Inputs:
    """A scenario's input files, by path from the repository's top, and their digest."""

    entries: Mapping[str, TreeEntry]
    sha256: str
    excluded: frozenset[str] = frozenset()
    """The paths that every list of pathspecs excludes by name. A submodule among them stays empty."""

    def need_submodule(self, path: str) -> bool:
        """Tell whether a submodule, which may lie in another, is part of these inputs."""
        on_the_way = {path[: slash.start()] for slash in re.finditer("/|$", path)}
        return any(each in self.entries for each in on_the_way) and on_the_way.isdisjoint(self.excluded)

    @cached_property
    def paths_sha256(self) -> str:
        """The digest of their paths and modes alone: all that a test can see without opening them."""
        listing = "".join(f"{entry.mode} {path}\0" for path, entry in self.entries.items())
        return hashlib.sha256(os.fsencode(listing)).hexdigest()


def select_inputs(
    repository: Repository,
    commit: str,
    groups: Sequence[Sequence[str]],
    own: OwnOutputs,
    *,
    git_only: bool = False,
) -> Inputs:
    """Select the union of the groups of pathspecs. One group's exclusions do not touch another.

    `git_only` takes exactly what git matches, as the first release did for the bundles that it recorded.
    Raises UsageError for a pathspec that is invalid or matches nothing.
    """
    return _select(repository, commit, tuple(tuple(group) for group in groups), own, git_only)


def changed_inputs(before: Inputs, after: Inputs) -> list[str]:
    """List the paths that were added, removed or changed."""
    return sorted({path for path, _ in before.entries.items() ^ after.entries.items()})


@lru_cache(maxsize=128)
def _select(repository: Repository, commit: str, groups: Groups, own: OwnOutputs, git_only: bool) -> Inputs:
    tree = repository.entries(commit)
    records = _records(repository, commit, own)
    chosen: frozenset[str] = frozenset()
    for group in groups:
        selected = _select_group(repository, commit, group, git_only)
        if records.keys().isdisjoint(selected) and set(group) - {EVERYTHING}:
            raise refusal(
                f"inputs {join_truncated(f'`{pathspec}`' for pathspec in group)} leave no file to track"
            )
        chosen = chosen | selected if chosen else selected
    paths = list(filter(chosen.__contains__, records))
    digest = hashlib.sha256(b"".join(map(records.__getitem__, paths)))
    excluded = (_excluded_by_name(repository.prefix, group) for group in groups)
    return Inputs({path: tree[path] for path in paths}, digest.hexdigest(), frozenset.intersection(*excluded))


def _excluded_by_name(prefix: str, group: tuple[str, ...]) -> frozenset[str]:
    specs = (spec for spec in map(parse_pathspec, group) if spec.excludes)
    return frozenset(
        posixpath.normpath(("" if "top" in each.magic else prefix) + each.pattern) for each in specs
    )


@lru_cache(maxsize=16)
def _records(repository: Repository, commit: str, own: OwnOutputs) -> dict[str, bytes]:
    return input_records(repository.entries(commit), own, repository.prefix)


def _select_group(
    repository: Repository, commit: str, group: tuple[str, ...], git_only: bool
) -> frozenset[str]:
    foreign = frozenset() if git_only else _outputs_of_other_projects(repository, commit)
    positive = [pathspec for pathspec in group if not parse_pathspec(pathspec).excludes]
    selected: frozenset[str] = frozenset()
    # Asking for each pathspec singly is what exposes a typo.
    for pathspec in positive or [EVERYTHING]:
        matched = (named_by if git_only else covered_by)(repository, commit, pathspec)
        if not matched and pathspec != EVERYTHING:
            raise refusal(f"inputs pathspec `{pathspec}` matches no committed file")
        # A pathspec that names nothing but another project's pins means them.
        own = matched - foreign
        selected |= own if own or pathspec == EVERYTHING else matched
    removed = [named_by(repository, commit, pathspec) for pathspec in group if pathspec not in positive]
    selected = selected.difference(*removed)
    if git_only or not positive or EVERYTHING in positive:
        return selected
    return _with_link_targets(repository, commit, selected).difference(*removed)


def _with_link_targets(repository: Repository, commit: str, paths: frozenset[str]) -> frozenset[str]:
    """Add the committed files and folders to which the symlinks among `paths` lead."""
    tree, added = repository.entries(commit), paths
    while links := [path for path in added if tree[path].mode == SYMLINK]:
        blobs = repository.read_blobs([tree[link].oid for link in links])
        targets = {
            posixpath.normpath(posixpath.join(posixpath.dirname(link), os.fsdecode(blob)))
            for link, blob in zip(links, blobs, strict=True)
            if blob is not None
        }
        # A target may itself lie behind a link, or in a submodule.
        on_the_way = {target[: slash.start()] for target in targets for slash in re.finditer("/", target)}
        folders = tuple("" if target == "." else f"{target}/" for target in targets)
        named = targets | on_the_way
        added = frozenset(path for path in tree if path in named or path.startswith(folders)) - paths
        paths |= added
    return paths


@lru_cache(maxsize=16)
def _outputs_of_other_projects(repository: Repository, commit: str) -> frozenset[str]:
    """Find the pins and matrices of a monorepo's other projects.

    Only names decide, never those projects' settings: a partial clone may lack their evidence.toml.
    """
    tree = repository.entries(commit)
    folders = [path.removesuffix(CONFIG_FILE) for path in tree if path.rpartition("/")[2] == CONFIG_FILE]
    others = [
        folder
        for folder in folders
        if folder != repository.prefix and not _TEST_DATA.search(folder.removeprefix(repository.prefix))
    ]
    if not others:
        return frozenset()
    places = {f"{folder}baselines": folder for folder in others}
    for baselines in {pin[1] for path in tree if path.endswith(LOCK) and (pin := _PIN.fullmatch(path))}:
        owner = max((folder for folder in folders if baselines.startswith(folder)), key=len, default=None)
        if (
            owner is not None
            and owner in others
            and not _TEST_DATA.search(f"{baselines}/".removeprefix(owner))
        ):
            places[baselines] = owner
    outputs = [
        OwnOutputs(f"{folder}artifacts", baselines, f"{folder}docs/CAPABILITY_MATRIX.md")
        for baselines, folder in places.items()
    ]
    starts = tuple(start for each in outputs for start in (each.baselines, each.matrix))
    return frozenset(
        path for path in tree if path.startswith(starts) and any(path in each for each in outputs)
    )
