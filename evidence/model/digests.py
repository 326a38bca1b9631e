"""The digests of values. They are frozen for schema version 1."""

import hashlib
import json
from datetime import date, time


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def iso_text(value: date | time) -> str:
    """TOML has dates and times; JSON holds them as text."""
    return value.isoformat()


def json_sha256(value: object) -> str:
    """The digest of compact, key-sorted UTF-8 JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=iso_text)
    return sha256(text.encode())
