"""Tells one machine from another, so that timings are compared only with those of the same one."""

import platform
from functools import cache
from pathlib import Path

from evidence.model.digests import json_sha256

# CI machines that start from one image share their host name, but never this.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


@cache
def machine_id() -> str:
    """Return a digest of the host's name and, on Linux, of this boot."""
    return json_sha256([platform.node(), _BOOT_ID.read_text() if _BOOT_ID.exists() else ""])[:16]
