"""Says which store a project uses. It is apart, so that `check` loads no store code without one."""

import os
import re
from pathlib import Path

from evidence.model.config import Config

STORE_VARIABLE = "EVIDENCE_STORE"


def store_url(config: Config) -> str | None:
    return os.environ.get(STORE_VARIABLE, "").strip() or config.store.url


def folder_of(url: str, root: Path) -> Path | None:
    """Return the folder that a URL names, or None for any other kind of URL."""
    path = url.removeprefix("file://")
    return None if re.match(r"[\w.@+-]{2,}:", path) or "\0" in path else root / os.path.expanduser(path)
