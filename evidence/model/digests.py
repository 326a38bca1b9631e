"""The digests of values. They are frozen for schema version 1."""

import hashlib
import json
import os
from collections.abc import Mapping
from datetime import date, time

from evidence.model.layout import CONFIG_FILE, OwnOutputs


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def iso_text(value: date | time) -> str:
    """Write a TOML date or time as text, which is how JSON holds it."""
    return value.isoformat()


def json_sha256(value: object) -> str:
    """Return the digest of compact, key-sorted UTF-8 JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=iso_text)
    return sha256(text.encode())


def input_records(tree: Mapping[str, tuple[str, str]], own: OwnOutputs, project_dir: str) -> dict[str, bytes]:
    """Return what each possible input adds to inputs_sha256, in order. `tree` gives modes and object ids."""
    config = project_dir + CONFIG_FILE
    return {
        path: os.fsencode(f"{tree[path][0]} {tree[path][1]}\t{path}\0")
        for path in sorted(tree, key=os.fsencode)
        if path not in own and path != config
    }
