"""Sorts the files that a change touches into tests and code, and makes the trees that exchange the two."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from evidence.model.check import EditedFile
from evidence.model.config import Capability
from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.rules.change_facts import Touched, near_inputs, sort_change
from evidence.rules.counterparts import has_reader
from evidence.rules.inline_tests import Parts, joined, split_rust
from evidence.rules.manifest_changes import HOLDS_RUNNER_SETTINGS, changes_packages, changes_runner_settings
from evidence.rules.test_files import by_convention, is_manifest, moved_with
from evidence.source.git.merge_base import renames
from evidence.source.git.pathspecs import matching
from evidence.source.git.repository import EXECUTABLE, REGULAR, TreeEntry
from evidence.store.project import Project

Edits = Mapping[str, TreeEntry | bytes | None]
"""How a tree differs from a commit: each path's other version, its new content, or None to remove it."""


class ChangedFiles:
    """The difference between a base and `project.head`. Paths are from the repository's top."""

    def __init__(self, project: Project, base: str) -> None:
        self.project, self.base, self._repository = project, base, project.repository
        self._before, self._after = (self._repository.entries(each) for each in (base, project.head))
        self._config = self._repository.prefix + CONFIG_FILE
        own = project.config_at(project.head).config.paths.own_outputs(self._repository.prefix)
        differing = {path for path, _ in self._before.items() ^ self._after.items()}
        self._paths = sorted(path for path in differing if path not in own and path != self._config)

    def test_files(self, parsed: ParsedConfig, capability: Capability) -> frozenset[str]:
        """Return the files of both commits that are a capability's tests."""
        if capability.test_files is None:
            return self._by_convention if has_reader(parsed, capability) else frozenset()
        commits = (self.base, self.project.head)
        try:
            named = [
                path for each in commits for path in matching(self._repository, each, capability.test_files)
            ]
        except UsageError:
            if parsed is self.project.config_at(self.project.head):
                raise
            return self._by_convention  # The change mends a wrong pathspec.
        return frozenset(path for path in named if not is_manifest(path) and path != self._config)

    def touched(self, parsed: ParsedConfig, capability: Capability) -> Touched:
        """Sort the changed files by a capability of the base. Another scenario's tests are neither."""
        if capability.test_files == [] or not (capability.test_files or has_reader(parsed, capability)):
            return Touched(code=frozenset(self._paths))
        touched = sort_change(self._changed, self.test_files(parsed, capability), self._renames, self._rust)
        if not capability.test_files and (inputs := self._narrowed_inputs(parsed, capability)) is not None:
            touched = near_inputs(touched, inputs)
        return replace(touched, keeps_packages=self._keeps_packages)

    def old_tests(self, touched: Touched) -> Edits:
        """Return the edits that give HEAD exactly the base's test files."""
        edits: dict[str, TreeEntry | bytes | None] = {}
        for path in (each.path for each in touched.tests):
            if path in touched.test_files:
                edits[path] = self._before.get(path)
            elif path in self._after:
                edits[path] = joined(self._rust[path][1].code, self._rust[path][0].tests)
        return edits

    def old_tests_moved(self, touched: Touched) -> Edits:
        """Return the edits that give HEAD the base's test files, in the places where the change put them."""
        edits = dict(self.old_tests(touched))
        removed = [each.path for each in touched.tests if each.how == "removed" and each.path in edits]
        for old, new in moved_with(removed, self._renames).items():
            edits |= {old: None, new: self._before[old]}
        return edits

    def new_tests(self, touched: Touched) -> Edits:
        """Return the edits that give the base HEAD's test files, evidence.toml and package manifests."""
        kept = [self._config, *(path for path in self._paths if is_manifest(path) and path in self._before)]
        edits: dict[str, TreeEntry | bytes | None] = {
            path: self._after[path] for path in kept if path in self._after
        }
        for path in (each.path for each in touched.tests):
            if path in touched.test_files:
                edits[path] = self._after.get(path)
            elif path in self._before and path in self._after:
                edits[path] = joined(self._rust[path][0].code, self._rust[path][1].tests)
        return edits

    @cached_property
    def _changed(self) -> list[EditedFile]:
        return [
            EditedFile(
                path, "added" if path not in self._before else "edited" if path in self._after else "removed"
            )
            for path in self._paths
        ]

    def _narrowed_inputs(self, parsed: ParsedConfig, capability: Capability) -> set[str] | None:
        """Return the inputs of a capability's scenario in both commits, or None if every file is one."""
        assert capability.scenario
        groups = [part.inputs for part in parsed.scenarios(capability.scenario).values()]
        if all(group == [":/"] for group in groups):
            return None
        commits = (self.base, self.project.head)
        return {
            path for each in commits for group in groups for path in matching(self._repository, each, group)
        }

    @cached_property
    def _by_convention(self) -> frozenset[str]:
        return frozenset(by_convention(self._before, self._after, self._repository.prefix))

    @cached_property
    def _keeps_packages(self) -> bool:
        return not changes_packages(self._both_sides(list(filter(is_manifest, self._paths))))

    @cached_property
    def runner_settings(self) -> list[str]:
        """The files, other than test files, in which the change edits the settings of a test runner."""
        paths = [
            path
            for path in self._paths
            if HOLDS_RUNNER_SETTINGS.search(path) and path not in self._by_convention
        ]
        edits = zip(paths, self._both_sides(paths), strict=True)
        return [path for path, sides in edits if changes_runner_settings(path, *sides)]

    def _both_sides(self, paths: Collection[str]) -> list[tuple[bytes, bytes]]:
        before, after = (
            self._read([side.get(path) for path in paths]) for side in (self._before, self._after)
        )
        return list(zip(before, after, strict=True))

    @cached_property
    def _renames(self) -> Mapping[str, str]:
        sides = (self._before, self._after)
        may_have_moved = all(any(path not in side for path in self._paths) for side in sides)
        return renames(self._repository, self.base, self.project.head) if may_have_moved else {}

    @cached_property
    def _rust(self) -> Mapping[str, tuple[Parts, Parts]]:
        """Each changed Rust file, before and after. One that moved stands under its new path."""
        origins = {new: old for old, new in self._renames.items()}
        paths = [
            path for path in self._paths if posixpath.splitext(path)[1] == ".rs" and path not in self._renames
        ]
        before = map(split_rust, self._read([self._before.get(origins.get(path, path)) for path in paths]))
        after = map(split_rust, self._read([self._after.get(path) for path in paths]))
        return dict(zip(paths, zip(before, after, strict=True), strict=True))

    def _read(self, entries: Collection[TreeEntry | None]) -> list[bytes]:
        oids = [entry.oid for entry in entries if entry and entry.mode in (REGULAR, EXECUTABLE)]
        blobs = dict(zip(oids, self._repository.read_blobs(oids), strict=True)) if oids else {}
        return [(entry and blobs.get(entry.oid)) or b"" for entry in entries]
