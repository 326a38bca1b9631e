"""Finds this project among the distributions installed in a folder."""

from __future__ import annotations

import os

from .paths import RunPaths, below, join, names_in, read

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
NOT_SOURCE = {"build", "dist", "doc", "docs", "example", "examples", "test", "tests", "testing"}
COMPILED = (".so", ".pyd", ".dylib")
_PATHS = ("/", "../")
# A published release in here serves a build backend or a tool. It is not what is being tested.
_TOOL_FOLDERS = ("/pip-build-env-", "/build-env-", "/builds-v0/")
TOOL_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")  # at the top of a tool's own environment


def canonical(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").replace(".", " ").replace("_", " ").split())


def same_text(first: str, second: str) -> bool:
    return os.path.isfile(second) and read(first) == read(second)


def is_written_by_a_build(path: str) -> bool:
    """Whether an installed file is one that holds the version, and so may differ from its source."""
    name = os.path.basename(path)
    if name in ("version.py", "__version__.py"):  # unless it is a module like any other
        return not any(line.startswith(("def ", "class ")) for line in read(path).splitlines())
    return name == "_version.py"


def path_entries(file: str) -> list[str]:
    """The folders that a .pth or .egg-link file puts on `sys.path`."""
    lines = read(file).splitlines()[: None if file.endswith(".pth") else 1]
    return [os.path.realpath(join(file + "/..", line.rstrip())) for line in lines if line.startswith(_PATHS)]


class Install:
    """One installed distribution of this project, or a .pth file that leads to a worktree."""

    def __init__(self, places: RunPaths, metadata: str, project: str, origin: str, editable: bool) -> None:
        self.places = places
        self.metadata = metadata
        self.site = os.path.dirname(metadata)
        self.name = os.path.splitext(os.path.basename(metadata))[0].split("-")[0]
        self.project = join(places.snapshot, project)
        self.origin = origin  # the folder or archive that it was installed from, if known
        self.files = _listed_files(metadata)
        path_files = [join(self.site, name) for name in self.files if name.endswith(".pth")]
        path_files += [metadata] if metadata.endswith((".pth", ".egg-link")) else []
        self.path_entries = [entry for file in path_files for entry in path_entries(file)]
        if metadata.endswith(".pth"):  # easy-install.pth also names other projects
            self.path_entries = [entry for entry in self.path_entries if places.in_snapshot(entry)]
        self.editable = editable or bool(self.path_entries)
        if self.path_entries and not editable:
            source = self.path_entries[0]
            self.origin = source if _is_project(source) else os.path.dirname(source)
        self.fresh = places.made_by_a_step(metadata)
        self.compiled = any(name.endswith(COMPILED) for name in self.files)
        self.top_level = set() if self.files else {self.name, *read(metadata + "/top_level.txt").split()}

    def __str__(self) -> str:
        place = self.metadata if self.metadata.endswith(".pth") else self.site
        return f"{self.name} in {self.places.shown(place)}"

    @property
    def from_snapshot(self) -> bool:
        """Whether a step of this run installed it, from the snapshot or from what it built."""
        if not self.fresh or not self.origin:
            return False
        if os.path.isfile(self.origin):
            return self.places.made_by_a_step(self.origin)
        homes = (self.places.snapshot, os.path.realpath(os.environ.get("EVIDENCE_OUT") or "/dev/null"))
        return any(below(self.origin, home) is not None for home in homes)

    @property
    def rebuilds(self) -> bool:
        """Whether it is an editable install by meson-python or scikit-build-core."""
        hooks = ("_editable_loader.py", "_editable.py")
        return any(name.startswith("_") and name.endswith(hooks) and "/" not in name for name in self.files)

    def mapped_modules(self) -> dict[str, str]:
        """The names and paths that an editable's finder holds, as in `'demo': '/src/demo'`."""
        finders = (name for name in self.files if name.endswith(".py") and "/" not in name)
        quoted = "".join(read(join(self.site, name)) for name in finders).split("'")
        return {quoted[place - 2]: text for place, text in enumerate(quoted) if text[:1] == "/" and place > 1}

    def owns(self, path: str) -> bool:
        relative = os.path.relpath(path, self.site) if below(path, self.site) else ""
        return relative in self.files or relative.split("/")[0].split(".")[0] in self.top_level

    def source_of(self, path: str) -> str | None:
        """The snapshot's file that the installed file `path` would be made from."""
        relative = os.path.relpath(path, self.site)
        package = relative[:-3] + "/__init__.py"  # a module may have become a package, or the reverse
        module = os.path.dirname(relative) + ".py" if relative.endswith("/__init__.py") else relative
        others = [name for name in names_in(self.project) if name not in NOT_SOURCE and name[0] != "."]
        for root in ("src", "", *others):
            folder = join(self.project, root)
            if folder == self.site:
                continue
            if root not in ("src", "") and os.path.exists(folder + "/__init__.py"):
                continue  # a package, whose modules have other names
            for spelling in (relative, package, module):
                if os.path.isfile(join(folder, spelling)):
                    return join(folder, spelling)
        return None

    def files_below(self, folder: str) -> list[str]:
        start = os.path.relpath(folder, self.site) + "/"
        return sorted(name[len(start) :] for name in self.files if name.startswith(start))

    def source_folder_of(self, folder: str) -> str | None:
        """The snapshot's folder that the installed `folder` would be made from."""
        for name in self.files_below(folder):
            source = self.source_of(join(folder, name)) or ""
            if source.endswith("/" + name):
                return source[: -len(name) - 1]
        return None

    def matches_snapshot(self, path: str) -> bool:
        """Whether an installed file has the snapshot's bytes or, if it is compiled, was built from them."""
        if not path.endswith(COMPILED):
            return is_written_by_a_build(path) or same_text(path, self.source_of(path) or "")
        # `setup.py install` names no origin. Nor does `--find-links`, whose archive is then in the run.
        if self.origin or (self.metadata.endswith(".dist-info") and not self.built_archives()):
            return False
        modules = (name for name in self.files if name.endswith(".py") and not name.startswith(".."))
        return all(self.matches_snapshot(join(self.site, name)) for name in modules)

    def built_archives(self) -> list[str]:
        """List the wheels and source archives of this distribution that a step made."""
        start = canonical(self.name) + "_"
        return [
            folder + "/" + name
            for folder, _, names in os.walk(os.path.dirname(self.places.snapshot))
            for name in names
            if name.endswith((".whl", ".tar.gz")) and canonical(name).startswith(start)
            if self.places.made_by_a_step(folder + "/" + name)
        ]

    def leak(self, what: str) -> str:
        if self.rebuilds:
            cure = "its import hook builds the checkout, so install the snapshot into a new environment"
        elif self.compiled or self.editable:
            cure = "build and install the snapshot in a step"
        else:
            cure = "uninstall it, or install the snapshot in a step"
        return f"{what} comes from the installed copy of {self}; {cure}"


def installs_in(places: RunPaths, site: str) -> list[Install]:
    """The distributions in `site` that are this project."""
    found, in_snapshot = [], below(site, places.snapshot) is not None
    for entry in names_in(site):
        if not entry.endswith((".dist-info", ".egg-info", ".egg-link")) and entry != "EGG-INFO":
            continue
        metadata = os.path.join(site, entry)
        if entry.endswith(".egg-info") and "-packages" not in site and in_snapshot:
            continue  # a build leaves this among the sources
        origin, editable = _origin(metadata)
        stem = os.path.basename(site) if entry == "EGG-INFO" else os.path.splitext(entry)[0]
        name = stem if entry.endswith(".egg-link") else stem.split("-")[0]
        twin = places.in_snapshot(origin) if origin else None
        if twin and _is_project(twin):
            project: str | None = os.path.relpath(twin, places.snapshot)
        else:
            project = places.projects.get(canonical(name))
        if project is not None and (origin or not _serves_a_tool(site)):
            found.append(Install(places, metadata, project, origin, editable))
    return found


def _serves_a_tool(site: str) -> bool:
    environment = site.rsplit("/", 3)[0]
    has_receipt = any(os.path.exists(f"{environment}/{name}") for name in TOOL_RECEIPTS)
    return has_receipt or any(mark in site for mark in _TOOL_FOLDERS)


def _origin(metadata: str) -> tuple[str, bool]:
    """The local path in direct_url.json, and whether the install is editable."""
    if metadata.endswith(".egg-link"):
        return os.path.realpath(os.path.join(*read(metadata).splitlines()[:2] or ["/"])), True
    # Importing json would more than double what every Python of the run pays for the hook.
    text = read(metadata + "/direct_url.json")
    path = text.partition('"file://')[2].partition('"')[0]
    if not path:
        return "", False
    if "%" in path:
        from urllib.parse import unquote

        path = unquote(path)
    subfolder = text.partition('"subdirectory"')[2].split('"')[1:2]
    return os.path.realpath(os.path.join(path, *subfolder)), '"editable":true' in text.replace(" ", "")


def _listed_files(metadata: str) -> set[str]:
    """The installed files, relative to the folder that holds the metadata."""
    files = {line.rsplit(",", 2)[0].strip('"') for line in read(metadata + "/RECORD").splitlines()}
    folder = os.path.basename(metadata)
    return files | {join(folder, line) for line in read(metadata + "/installed-files.txt").splitlines()}


def _is_project(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in MANIFESTS)
