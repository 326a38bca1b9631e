"""Tells the project's code in the checkout from the runtime that happens to live beside it."""

from __future__ import annotations

import os

BUILD_FOLDERS = {"build", "_build", "dist", "out", "target", ".build", ".next", ".output", ".stack-work"}
_PACKAGE_FOLDERS = {"site-packages", "dist-packages", "__pypackages__", "node_modules"}
_TOOL_FOLDERS = {
    *("venv", ".venv", ".tox", ".nox", ".eggs", ".pyenv", ".pixi", ".direnv", ".devbox", ".hermit", ".asdf"),
    *(".git", ".cache", ".tools", ".cargo", ".rustup", ".go", ".gradle", ".m2", ".sdkman", ".bundle"),
    *(".nvm", ".npm", ".yarn", ".pnpm-store", ".bun", ".deno"),
}
_TOOLCHAIN_MARKS = (".git", "bin/python3", "bin/node", "bin/java", "bin/go", "bin/rustc", "bin/ruby")
_BRING_IN = "commit it, build it in a step or list it under `copy`"


def below(path: str, folder: str) -> str | None:
    """`path` relative to `folder`: "" for the folder itself, None for what is outside."""
    if path == folder:
        return ""
    folder = folder.rstrip("/") + "/"
    return path[len(folder) :] if path.startswith(folder) else None


def join(folder: str, relative: str) -> str:
    return os.path.normpath(os.path.join(folder, relative))


def read(path: str, limit: int = -1) -> str:
    """A file's text, or nothing where there is no such file."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read(limit))
    except OSError:
        return ""


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _has(folder: str, marks: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in marks)


def is_executable(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def is_environment(folder: str) -> bool:
    """Whether `folder` is a virtual or conda environment."""
    return _has(folder, ("pyvenv.cfg", "conda-meta"))


def _is_installation(folder: str) -> bool:
    if os.path.basename(folder) in _PACKAGE_FOLDERS or _has(folder, _TOOLCHAIN_MARKS):
        return True
    return any(name.endswith(".dist-info") for name in names_in(folder))  # `pip install --target`


def is_third_party(folder: str) -> bool:
    """Whether an untracked `folder` is an environment, a toolchain, a tool's cache or installed packages."""
    name = os.path.basename(folder)
    if is_environment(folder):
        return True
    return name not in BUILD_FOLDERS and (name in _TOOL_FOLDERS or _is_installation(folder))


class RunPaths:
    """The folders of one run. Every path given to a method has its links resolved."""

    def __init__(
        self, tops: list[str], snapshot: str, prefix: str, scratch: str, home: str, projects: dict[str, str]
    ) -> None:
        self.arguments = tops, snapshot, prefix, scratch, home, projects
        self.worktrees, self.checkout = tops, tops[0]  # the one that is being recorded comes first
        self.snapshot, self.prefix, self.scratch, self.home = snapshot, prefix, scratch, home
        self.projects = projects  # a Python distribution's name: its folder, relative to the top
        self.hook_folder = scratch + "/python"
        self.notes_file = scratch + "/leaks"
        """The leaks that steps ran into, one a line. Each Python that runs the hook adds an empty line."""

    def note(self, *leaks: str) -> None:
        try:
            with open(self.notes_file, "ab") as file:
                file.write(b"".join(os.fsencode(leak.replace("\n", " ")) + b"\n" for leak in leaks))
        except FileNotFoundError:
            return  # this process has outlived the run

    def made_by_a_step(self, path: str) -> bool:
        """Whether `path` is newer than the run, by its change time, which a copy cannot carry over."""
        try:
            return os.stat(path).st_ctime_ns > os.stat(self.hook_folder + "/sitecustomize.py").st_mtime_ns
        except OSError:
            return False

    def worktree_of(self, path: str) -> str:
        """The innermost worktree that holds `path`, or ""."""
        return max((top for top in self.worktrees if below(path, top) is not None), key=len, default="")

    def in_snapshot(self, path: str) -> str | None:
        """Where the snapshot would have `path`, if that is a worktree's project code or build output."""
        top = self.worktree_of(path)
        if not top or below(path, self.snapshot) is not None or below(path, self.scratch) is not None:
            return None
        relative = below(path, top) or ""
        return None if self._is_runtime(top, relative) else join(self.snapshot, relative)

    def shown(self, path: str) -> str:
        """`path` as evidence.toml would spell it."""
        top = self.snapshot if below(path, self.snapshot) is not None else self.worktree_of(path)
        is_ours = top in (self.snapshot, self.checkout)
        return os.path.relpath(path, join(top, self.prefix)) if is_ours else path

    def checkout_leak(self, what: str, path: str) -> str:
        """The sentence for `what`, which leads to `path` in the checkout."""
        is_there = os.path.exists(self.in_snapshot(path) or "")
        cure = "name it by a relative path" if is_there else _BRING_IN
        return f"{what} leads to {self.shown(path)} in the checkout; {cure}"

    def _is_runtime(self, top: str, relative: str) -> bool:
        parts = relative.split("/") if relative else []
        ignored = False
        for depth, name in enumerate(parts, 1):
            so_far = "/".join(parts[:depth])
            folder = os.path.join(top, so_far)
            if is_environment(folder):
                return True
            if not ignored and not os.path.lexists(os.path.join(self.snapshot, so_far)):
                ignored = True
                if name not in BUILD_FOLDERS and self._holds_tools(top, parts[:depth]):
                    return True
            if ignored and name not in BUILD_FOLDERS and _is_installation(folder):
                return True
        return False

    def _holds_tools(self, top: str, parts: list[str]) -> bool:
        """Whether the place of an ignored entry says that the project did not build it."""
        if _TOOL_FOLDERS.intersection(parts):
            return True
        if below(self.home, top) is not None and (len(parts) == 1 or parts[0].startswith(".")):
            return True  # a home folder holds everything its owner ever installed
        return parts[0] in ("bin", "lib") and is_environment(top)  # `python -m venv .`
