"""Finds Python environments, and tells their kinds apart, without starting them."""

import glob
import os
from pathlib import Path

from evidence.source.files import read_small


def venv_folder(root: Path, venv: str | None) -> Path | None:
    """Return the environment's folder, or None if the scenario names none or it is not there."""
    folder = root / os.path.expanduser(venv) if venv else None
    return folder if folder and os.path.isdir(folder / "bin") else None


def is_environment(folder: Path) -> bool:
    """Whether a folder is a virtual or conda environment."""
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def serves_a_tool(environment: Path) -> bool:
    """Whether pipx or `uv tool` made an environment, so that it is no project's."""
    return any(os.path.exists(environment / mark) for mark in ("pipx_metadata.json", "uv-receipt.toml"))


def venv_settings(venv: str) -> dict[str, str]:
    """Parse a virtual environment's pyvenv.cfg. Any other folder has no settings."""
    lines = os.fsdecode(read_small(f"{venv}/pyvenv.cfg")).splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}


def site_folders(prefix: str) -> list[str]:
    """Find the site-packages of a virtual or conda environment without starting its Python."""
    found = glob.glob(f"{glob.escape(prefix)}/lib*/p*/site-packages")
    return sorted({os.path.realpath(folder) for folder in found})
