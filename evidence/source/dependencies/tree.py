"""Reads a commit's manifests and lock files as people save them, and notes those that are damaged."""

import codecs
import json
import posixpath
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import tomli

from evidence.model.startup import lazy_regex
from evidence.rules.installs import Mismatch
from evidence.source.files import table

_CONFLICT = lazy_regex(r"(?m)^<{7} ")


class Tree:
    """A commit's files, by their paths from the repository's top. `prefix` is the project root."""

    def __init__(self, paths: Collection[str], read: Callable[[str], bytes | None], prefix: str) -> None:
        self.paths, self._read, self._prefix = paths, read, prefix
        self.plain_text = cache(self._text)
        self._parse = cache(lambda text, is_toml: tomli.loads(text) if is_toml else json.loads(text))
        self._damaged: dict[str, str] = {}

    def _text(self, path: str) -> str:
        data = (path in self.paths and self._read(path)) or b""
        # pip reads UTF-16 too, which is what `pip freeze >` writes in PowerShell.
        encoding = "utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
        return data.decode(encoding, "replace").replace("\r\n", "\n")

    def text(self, path: str) -> str:
        """Return the text of a manifest or lock file, or nothing if it is absent or damaged."""
        text = self.plain_text(path)
        if "<<<<<<< " in text and _CONFLICT.search(text):
            self._damaged[path] = "has a merge conflict"
            return ""
        return text

    def document(self, path: str, *, is_toml: bool = False, start: int = 0) -> Mapping[str, Any]:
        """Parse a JSON or TOML file from an offset. One that is absent, blank or damaged is empty."""
        text = self.text(path)[start:]
        try:
            return table(self._parse(text, is_toml)) if text.strip() else {}
        except (ValueError, RecursionError):
            self._damaged[path] = f"is not valid {'TOML' if is_toml else 'JSON'}"
            return {}

    def take_damage(self) -> list[Mismatch]:
        """Return a mismatch for each damaged file that was read since the last call."""
        damaged, self._damaged = self._damaged, {}
        return [
            Mismatch(path, f"{path} {fault}, so what it asks for is unknown until you repair it", "")
            for path, fault in damaged.items()
        ]

    def has_any(self, endings: tuple[str, ...]) -> bool:
        return any(path.endswith(endings) for path in self.paths)

    def below(self, folder: str, endings: tuple[str, ...]) -> Iterator[str]:
        start = f"{folder}/" if folder else ""
        return (path for path in self.paths if path.endswith(endings) and path.startswith(start))

    def nearest(self, folder: str, names: Iterable[str]) -> list[str]:
        """Return the files of these names in a folder, or else in the nearest one above it that has any."""
        parts = [part for part in folder.split("/") if part not in ("", ".")]
        for depth in range(len(parts), -1, -1):
            if found := [path for name in names if (path := "/".join([*parts[:depth], name])) in self.paths]:
                return found
        return []

    def shown(self, path: str) -> str:
        """Spell a path for a shell that is in the project root."""
        return shlex.quote(posixpath.relpath(f"/{path}", f"/{self._prefix}"))

    def command_in(self, folder: str, command: str) -> str:
        return command if (shown := self.shown(folder)) == "." else f"cd {shown} && {command}"
