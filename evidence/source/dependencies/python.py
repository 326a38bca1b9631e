"""Reads the Python packages in a folder of `sys.path`, from their `.dist-info` and `.egg-info`."""

import base64
import csv
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from evidence.model.environment import UNKNOWN
from evidence.source.files import digest_of, entries_of, file_digest, read_json, read_small, table

_METADATA_SUFFIXES = (".dist-info", ".egg-info")
# What an installer, and not a package, puts there.
_INSTALLER_FILES = {"__pycache__", "_virtualenv.pth", "_virtualenv.py", "README.txt", ".lock", "bin"}


class Distribution(NamedTuple):
    """One installed Python package, with a digest of its files."""

    name: str
    version: str
    sha256: str
    editable: str | None = None
    """The source folder of an editable install. The digest does not cover it."""
    top_level: Collection[str] = ()
    """The names in the site folder that its RECORD lists."""


class Metadata(NamedTuple):
    """The name and version in a `.dist-info` or `.egg-info`, and its path."""

    name: str
    version: str
    path: str


class SiteFolder(NamedTuple):
    """What one folder of `sys.path` holds."""

    distributions: list[Distribution]
    unowned: list[str]
    """The paths of the files and folders that no RECORD lists."""
    path_files: list[str]
    """The `.pth` files, less those of editable installs."""


def read_site_folder(folder: str) -> SiteFolder:
    """Read every package of one folder. Damaged metadata gives `unknown`, and never an error."""
    names = {entry.name for entry in entries_of(folder)} - _INSTALLER_FILES
    infos = sorted(name for name in names if name.endswith(_METADATA_SUFFIXES))
    distributions = [_distribution(folder, f"{folder}/{name}") for name in infos]
    unowned = names.difference(infos, *(each.top_level for each in distributions))
    not_editable = names.difference(*(each.top_level for each in distributions if each.editable))
    return SiteFolder(
        distributions,
        [f"{folder}/{name}" for name in sorted(unowned)],
        [f"{folder}/{name}" for name in sorted(not_editable) if name.endswith(".pth")],
    )


def canonical(name: str) -> str:
    """Return a package's name as PyPI compares it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def metadata_in(folder: str) -> dict[str, Metadata]:
    """List the packages of one folder by name, without reading their files. Of two, the newer counts."""
    infos = (entry for entry in entries_of(folder) if entry.name.endswith(_METADATA_SUFFIXES))
    found = (
        _metadata(entry.path)
        for entry in sorted(infos, key=lambda entry: entry.stat(follow_symlinks=False).st_mtime_ns)
    )
    return {canonical(each.name): each for each in found if each.name and each.version}


def _metadata(info: str) -> Metadata:
    text = read_small(f"{info}/METADATA") or read_small(f"{info}/PKG-INFO") or read_small(info)
    name, version = (
        found[1].decode(errors="replace") if (found := re.search(field, text)) else ""
        for field in (rb"(?im)^Name: *(\S+)", rb"(?im)^Version: *(\S+)")
    )
    return Metadata(name, version, info)


def _distribution(folder: str, info: str) -> Distribution:
    """Read the package whose metadata is at `info`."""
    name, version, _ = _metadata(info)
    is_whole = bool(name and version)
    name = canonical(name or os.path.basename(info).rpartition(".")[0].partition("-")[0])
    rows = _record(info) if is_whole else None
    if rows is None:
        # Its files stay unowned, and so are hashed. Eggs and Debian's packages never have a RECORD.
        is_whole = is_whole and not os.path.lexists(f"{info}/RECORD") and _may_lack_record(info)
        return Distribution(name, version or UNKNOWN, digest_of([name, version]) if is_whole else UNKNOWN)
    editable = editable_source(info)
    # An editable install's own files hold nothing but the path of its source.
    lines = [] if editable else list(_installed_files(folder, info, rows))
    lines.append(" ".join(os.fsdecode(read_small(f"{info}/entry_points.txt")).split()))
    return Distribution(name, version, digest_of(lines), editable, {row[0].partition("/")[0] for row in rows})


def _may_lack_record(info: str) -> bool:
    return info.endswith(".egg-info") or "/dist-packages/" in info


def _record(info: str) -> list[list[str]] | None:
    """Parse RECORD into rows of path, digest and size. None if it is absent or damaged."""
    try:
        lines = read_small(f"{info}/RECORD").decode().splitlines()
        rows = [row for row in csv.reader(line for line in lines if not _is_cache(line)) if row]
    except (ValueError, csv.Error):
        return None
    return rows if rows and all(len(row) == 3 for row in rows) else None


def _is_cache(record_line: str) -> bool:
    """Tell whether a line of RECORD is of bytecode that the installer compiled, not of a shipped module."""
    return ".pyc," in record_line and ("__pycache__/" in record_line or ".pyc,," in record_line)


def _installed_files(folder: str, info: str, rows: list[list[str]]) -> Iterator[str]:
    """Yield each file with its digest. RECORD is believed, unless the file was touched after it."""
    try:
        installed = os.stat(f"{info}/RECORD").st_mtime_ns
    except OSError:
        installed = 0
    # Scripts and the installer's notes differ from one environment to the next.
    left_out = ("../", "/", os.path.basename(info) + "/")
    for name, digest, size in rows:
        if name.startswith(left_out):
            continue
        path = f"{folder}/{name}"
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            continue
        if status.st_mtime_ns > installed or str(status.st_size) != size or not digest.startswith("sha256="):
            digest = _as_in_record(file_digest(path))
        yield f"{name} {digest}"


def _as_in_record(digest: str) -> str:
    if digest == UNKNOWN:
        return digest
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(digest)).decode().rstrip("=")


def editable_source(info: str) -> str | None:
    """Return the source folder of the package whose metadata is at `info`, if it is editable."""
    origin = read_json(f"{info}/direct_url.json")
    if table(origin, "dir_info").get("editable") and isinstance(url := origin.get("url"), str):
        with suppress(ValueError):
            return os.path.realpath(unquote(urlsplit(url).path))
    return None
