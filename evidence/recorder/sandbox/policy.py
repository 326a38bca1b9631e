"""Decides what a scenario's sandbox shows, hides and lets its steps write."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.scenario import SandboxSpec
from evidence.model.startup import dataclass
from evidence.recorder.environment import CERTIFICATE_VARIABLES
from evidence.recorder.sandbox.mounts import MountTable
from evidence.recorder.sandbox.toolchains import ToolchainFinder, search_path
from evidence.source.dependencies.venv import is_environment
from evidence.source.files import is_executable
from evidence.store.project import Project
from evidence.store.shared.location import folder_of, store_url

# Not all of `/`: a read-only mount does not stop a connection to a socket in /run or /var.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew"),
    *("/var/cache/fontconfig", "/var/lib/ca-certificates"),
)


@dataclass(frozen=True)
class StepNeeds:
    """What a scenario's steps use, besides the system."""

    writable: Sequence[Path]
    readable: Sequence[Path]
    environments: Sequence[Mapping[str, str]]
    programs: Sequence[Path]


def plan_mounts(
    spec: SandboxSpec, project: Project, workdir: Path, private: Path, needs: StepNeeds
) -> MountTable:
    """Build a sandbox's file system. Call it before any step has run, as it follows links in the snapshot.

    `private` is an empty folder in `workdir`, for the steps' home and temporary folders.
    Raises UsageError for a `read` or `write` path that cannot be opened.
    """
    mounts, repository = MountTable(), project.repository
    home = Path(os.path.realpath(os.path.expanduser("~")))
    for name in _SYSTEM:
        mounts.show(Path(name))
    replaced = _make_private(mounts, private)
    paths = project.parsed.config.paths
    own = [project.root / paths.artifacts, project.root / paths.baselines, repository.common_dir]
    if (url := store_url(project.parsed.config)) and (shared := folder_of(url, project.root)):
        own.append(shared)
    hidden = [Path(os.path.realpath(folder)) for folder in (*repository.worktrees(), *own, workdir)]
    for folder in hidden:
        mounts.hide(folder)
    _add_openings(mounts, spec, project.root, hidden)
    for path in (*needs.readable, *_object_folders(repository.common_dir)):
        mounts.show(path)
    for path in needs.writable:
        mounts.show(path, writable=True)
    for path in dict.fromkeys(_toolchains(needs, home, network=spec.network)):
        real = mounts.follow(path)
        if os.path.exists(real) and not mounts.shows(real) and _may_show(path, replaced, hidden):
            mounts.show(real)
    return mounts


def _make_private(mounts: MountTable, private: Path) -> list[Path]:
    """Replace the home and temporary folders by empty ones. Returns their real paths."""
    names = ["/tmp", "/var/tmp", os.environ.get("TMPDIR", ""), os.path.expanduser("~")]
    folders = {Path(os.path.realpath(name)): Path(name) for name in names if os.path.isabs(name)}
    for number, (real, folder) in enumerate(folders.items()):
        if str(real) not in ("/", *_SYSTEM):  # A service account's home may be one of these.
            (source := private / str(number)).mkdir()
            mounts.replace(folder, source, writable=True)
    return list(folders)


def _add_openings(mounts: MountTable, spec: SandboxSpec, root: Path, hidden: Sequence[Path]) -> None:
    for key, written in [*(("read", path) for path in spec.read), *(("write", path) for path in spec.write)]:
        path = root / os.path.expanduser(written)
        if key == "write" and any(map(Path(os.path.realpath(path)).is_relative_to, hidden)):
            message = f"`sandbox.write` path `{written}` is in the checkout, or among its bundles"
            hint = "Have the steps write to the snapshot or {out}, or name a folder outside the repository."
            raise UsageError.of("bad_config", message, CONFIG_FILE, hint)
        if key == "write" and not os.path.lexists(path):
            path.mkdir(parents=True, exist_ok=True)  # A cache is absent on a new machine.
        if not os.path.exists(path):
            message = f"`sandbox.{key}` path `{written}` does not exist"
            raise UsageError.of("bad_config", message, CONFIG_FILE, f"Make it, or take it out of `{key}`.")
        mounts.show(path, writable=key == "write")


def _object_folders(git_folder: Path) -> Iterator[Path]:
    """What the snapshot's `.git` borrows: the objects of the repository, its submodules and alternates."""
    pending = [git_folder / "objects"]
    for modules in (git_folder / "modules", *git_folder.glob("worktrees/*/modules")):
        for folder, children, files in os.walk(modules):
            if "HEAD" in files and "objects" in children:
                pending.append(Path(folder, "objects"))
                children[:] = {"modules"}.intersection(children)
    seen = set()
    while pending:
        if (real := os.path.realpath(objects := pending.pop())) not in seen:
            seen.add(real)
            yield objects
            if (alternates := objects / "info/alternates").is_file():
                pending += [
                    objects / os.fsdecode(line) for line in alternates.read_bytes().splitlines() if line
                ]


def _in_system(path: str) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in _SYSTEM))


def _toolchains(needs: StepNeeds, home: Path, *, network: bool) -> Iterable[Path]:
    finder = ToolchainFinder(home, _in_system)
    for program in needs.programs:
        yield from finder.of_program(program)
    for env in needs.environments:
        yield from finder.of_environment(env)
        for name in CERTIFICATE_VARIABLES:
            yield from search_path(env, name)
    if network:
        yield Path("/etc/resolv.conf")  # often a link into /run


def _may_show(path: Path, replaced: Sequence[Path], hidden: Sequence[Path]) -> bool:
    """Whether a toolchain's file or folder may be shown, though nobody asked for it."""
    real = Path(os.path.realpath(path))
    if real in hidden or any(folder.is_relative_to(real) for folder in replaced):
        return False
    if inside := [folder for folder in real.parents if any(map(folder.is_relative_to, hidden))]:
        # Of the checkout, only a Python environment.
        tops = (folder for folder in inside if folder not in hidden)
        return any(is_environment(top) for top in tops)
    # A link in the commit must open nothing but a program.
    return not any(map(path.is_relative_to, hidden)) or is_executable(real)
