"""Walks installed and copied files, and gathers their packages and digests."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import field
from functools import cached_property
from pathlib import Path

from evidence.model.environment import COPY, STEP, UNKNOWN, Component, Package
from evidence.model.startup import dataclass, lazy_regex
from evidence.source.dependencies.npm import (
    PLUG_AND_PLAY_FILES,
    NpmPackage,
    package_at,
    plug_and_play_packages,
)
from evidence.source.dependencies.python import Distribution, read_site_folder
from evidence.source.dependencies.venv import site_folders
from evidence.source.files import digest_of, entries_of, file_digest, read_small

_NEVER_LOADED = {".git", "__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
# Caches, and what a package manager notes for itself, with times and absolute paths.
_NODE_MODULES_NOTES = lazy_regex(
    r"\.(?:cache|tmp|vite.*|package-lock\.json|modules\.yaml|pnpm-workspace-state.*|yarn-.*)"
)
_PTH_CODE = ("import ", "import\t")
_YARN_NOTES = ("/.yarn/install-state.gz", "/.pnpm/lock.yaml")


@dataclass
class Contents:
    """The rows that some files add to an Environment. `Inventory.tree` gives their digest too."""

    packages: list[Package] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)
    """What no package owns, such as a loose module that Python could import."""
    local: list[str] = field(default_factory=list)
    """What counts only on this machine, such as a copied file's mode if its owner's is not `rw-`."""
    sha256: str = ""

    def add(self, more: "Contents") -> None:
        if more is not self:
            self.packages += more.packages
            self.components += more.components
            self.local += more.local


class Inventory:
    """Lists the packages in folders and digests them, each once. Make a new one when files may have changed.

    `committed` are the commit's paths below `top`: a link or an editable install that leads to those is
    not followed, as the commit fixes them. Nor is an editable install of the repository's other
    `worktrees`, which steps load from the snapshot. Without `contents`, copied files are not hashed.
    Nor are the npm packages that a step installed: they are in no digest, and may be a gigabyte.
    """

    def __init__(
        self, top: str, committed: Collection[str], worktrees: Sequence[Path] = (), *, contents: bool = True
    ) -> None:
        self.top, self._committed, self._contents = top, committed, contents
        self._worktrees = worktrees
        # Both by path and origin. An entry is made before it is filled, so that a loop of links ends.
        self._trees: dict[tuple[str, str], Contents] = {}
        self._sites: dict[tuple[str, str], Contents] = {}

    @cached_property
    def _committed_folders(self) -> set[str]:
        folders = {""}
        for path in self._committed:
            while (path := path.rpartition("/")[0]) not in folders:
                folders.add(path)
        return folders

    def is_committed(self, path: str) -> bool:
        """Whether this absolute path is a committed file, or a folder that holds one."""
        if not f"{path}/".startswith(f"{self.top}/"):
            return False
        name = path[len(self.top) + 1 :]
        return name in self._committed or name in self._committed_folders

    def _is_own_source(self, folder: str) -> bool:
        """Tell whether the commit has this folder, which may lie in any of the worktrees."""
        tops = (top for top in self._worktrees if Path(folder).is_relative_to(top))
        twins = (str(self.top / Path(folder).relative_to(top)) for top in tops)
        return any(map(self.is_committed, (folder, *twins)))

    def tree(self, path: str, origin: str) -> Contents:
        """Digest a file or folder, and list the npm packages and virtual environments in it."""
        path = os.path.realpath(path)
        if (path, origin) not in self._trees:
            found = self._trees[path, origin] = Contents()
            found.sha256 = self._digest(path, os.path.isdir(path), origin, found)
        return self._trees[path, origin]

    def site(self, folder: str, origin: str) -> Contents:
        """List what Python can import from one entry of `sys.path`: a folder, or a zip archive."""
        folder = os.path.realpath(folder)
        if (folder, origin) in self._sites:
            return self._sites[folder, origin]
        found = self._sites[folder, origin] = Contents()
        site = read_site_folder(folder)
        found.packages += (self._python_row(each, origin) for each in site.distributions)
        for path in [folder] if os.path.isfile(folder) else site.unowned:
            found.components += self._unowned_rows(path)
        for path in site.path_files:
            for target in _folders_added_by(path):
                # A package's own subfolder is in its RECORD.
                is_listed = path not in site.unowned and target.startswith(f"{folder}/")
                if not (is_listed or self._is_own_source(target)):
                    found.add(self.site(target, origin))
        return found

    def _python_row(self, package: Distribution, origin: str) -> Package:
        version, digest = package.version, package.sha256
        if package.editable and self._is_own_source(package.editable):
            version = ""  # It is the commit's code, whatever version was once installed.
        elif package.editable:
            digest = digest_of([digest, self._source_digest(package.editable)])
        return Package.of("pypi", package.name, version, digest, origin)

    def _source_digest(self, project: str) -> str:
        """Digest another project's folder, without its environments and tools' folders."""
        return digest_of(
            f"{entry.name} {self.tree(entry.path, '').sha256}"
            for entry in entries_of(project)
            if not entry.name.startswith(".")
            and entry.name not in ("node_modules", "target", "build", "dist", "__pycache__")
            and not os.path.exists(f"{entry.path}/pyvenv.cfg")
            and entry.path != self.top
        )

    def _unowned_rows(self, path: str) -> list[Component]:
        """Describe a file or folder that no package owns, leaving out the paths that it holds."""
        name = os.path.basename(path)
        if name.endswith(".egg-link"):
            return []  # easy-install.pth has the same path.
        if name.endswith(".pth"):
            lines = os.fsdecode(read_small(path)).splitlines()
            return [Component.of("file", name, content=line) for line in lines if line.startswith(_PTH_CODE)]
        return [Component.of("file", name, content=self.tree(path, "").sha256)]

    def _digest(self, path: str, is_folder: bool, origin: str, found: Contents) -> str:
        """Return the digest of a file or folder, and add the packages in it to `found`."""
        hashes = self._contents if origin == COPY else origin != STEP
        if not is_folder:
            with suppress(OSError):
                if origin == COPY and (mode := os.stat(path).st_mode & 0o700) != 0o600:
                    found.local.append(f"{mode:o} {path.removeprefix(self.top)}")
            if path.endswith(PLUG_AND_PLAY_FILES):
                for each in plug_and_play_packages(path):
                    digest = "" if origin == STEP else self.tree(each.path, "").sha256
                    found.packages.append(_npm_row(each, digest, origin))
            return file_digest(path) if hashes else ""
        package = package_at(path)
        lines = self._walk(f"{path}/node_modules" if package and origin == STEP else path, origin, found)
        digest = digest_of(lines) if hashes else ""
        if package:
            own = (line for line in lines if not line.startswith("node_modules/"))
            found.packages.append(_npm_row(package, digest and digest_of(own), origin))
        return digest

    def _walk(self, top: str, origin: str, found: Contents) -> list[str]:
        """Return a line for each file below `top`. A package inside it is one line."""
        lines, pending = [], [top]
        while pending:
            folder = pending.pop()
            entries = entries_of(folder)
            if any(entry.name == "pyvenv.cfg" for entry in entries) and (sites := site_folders(folder)):
                for site in sites:
                    found.add(self.site(site, origin))
                continue
            for entry in entries:
                if _is_left_out(folder, entry):
                    continue
                name = entry.path[len(top) + 1 :]
                if folder.endswith("/node_modules/.bin"):
                    lines.append(name)  # pnpm writes absolute paths into these.
                elif entry.is_symlink():
                    lines.append(f"{name} {self._link(entry.path, origin, found)}")
                elif (is_folder := entry.is_dir()) and not _starts_package(folder, entry.name):
                    pending.append(entry.path)
                else:
                    lines.append(f"{name} {self._digest(entry.path, is_folder, origin, found)}")
        return lines

    def _link(self, path: str, origin: str, found: Contents) -> str:
        """Describe a link by where it leads in the commit or in pnpm's folder, or else by what is there."""
        if origin == STEP and _stays_in_pnpm_folder(path):
            return ""  # It needs no digest, and the walk comes to its package anyway.
        target = os.path.realpath(path)
        if self.is_committed(target):
            return "-> " + os.path.relpath(target, self.top)
        store, is_pnpm, package = target.partition("/node_modules/.pnpm/")
        if is_pnpm and path.startswith(f"{store}/node_modules/"):
            return "-> " + package
        if f"{path}/".startswith(target.rstrip("/") + "/"):
            return "-> above"
        found.add(linked := self.tree(target, origin))
        return linked.sha256


def _folders_added_by(pth_file: str) -> list[str]:
    """Return the real paths that a `.pth` file puts on `sys.path`."""
    return [
        os.path.realpath(os.path.join(os.path.dirname(pth_file), line.rstrip()))
        for line in os.fsdecode(read_small(pth_file)).splitlines()
        if line.strip() and not line.startswith(("#", *_PTH_CODE)) and "\0" not in line
    ]


def _is_left_out(folder: str, entry: os.DirEntry[str]) -> bool:
    if entry.name in _NEVER_LOADED or entry.path.endswith(_YARN_NOTES):
        return True
    return folder.endswith("/node_modules") and _NODE_MODULES_NOTES.fullmatch(entry.name) is not None


def _stays_in_pnpm_folder(link: str) -> bool:
    """Tell by a link's text alone, as pnpm makes thousands and resolving each is slow."""
    top, is_pnpm, _ = link.partition("/node_modules/.pnpm/")
    named = os.path.join(os.path.dirname(link), os.readlink(link))
    return bool(is_pnpm) and os.path.normpath(named).startswith(top + is_pnpm)


def _starts_package(folder: str, name: str) -> bool:
    above, _, last = folder.rpartition("/")
    if last == "node_modules":
        return not name.startswith((".", "@"))
    return last.startswith("@") and above.endswith("/node_modules")


def _npm_row(package: NpmPackage, digest: str, origin: str) -> Package:
    return Package.of(
        "npm",
        package.name,
        package.version,
        UNKNOWN if package.version == UNKNOWN or origin == STEP else digest,
        origin,
    )
