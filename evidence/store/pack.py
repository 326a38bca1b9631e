"""Writes a bundle, its children and their signatures as one deterministic .tar.zst."""

import tarfile
from collections.abc import Iterator
from typing import BinaryIO

from evidence.bundle.check import BundleCheck
from evidence.bundle.pack import expansion_limit
from evidence.bundle.streams import chunks_of
from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS

_BLOCK = tarfile.BLOCKSIZE


def _header(name: str, size: int) -> bytes:
    info = tarfile.TarInfo(name)
    info.size, info.mode = size, 0o444
    return info.tobuf(tarfile.GNU_FORMAT, "utf-8")


def _tar_of(bundle: BundleCheck) -> Iterator[bytes]:
    for member in reversed(bundle.with_children()):
        run_id = member.require_valid().manifest.run_id
        for name, entry in member.files.entries().items():
            yield _header(f"{run_id}/{name}", entry.size)
            with member.files.open(name) as stream:
                yield from chunks_of(stream)
            yield bytes(-entry.size % _BLOCK)
        if envelopes := member.files.signatures():
            yield _header(run_id + layout.SIGNATURE_SUFFIX, len(envelopes))
            yield envelopes + bytes(-len(envelopes) % _BLOCK)
    yield bytes(2 * _BLOCK)


def write_pack(bundle: BundleCheck, output: BinaryIO) -> None:
    """Write a sound bundle's pack. Raises a Refusal if no reader would accept one of its size."""
    import zstandard

    encoder = zstandard.ZstdCompressor(level=3, write_checksum=True).compressobj()
    expanded = 0
    for chunk in _tar_of(bundle):
        expanded += len(chunk)
        output.write(encoder.compress(chunk))
    output.write(encoder.flush())
    names = [name for member in bundle.with_children() for name in ("", *member.digests)]
    if (
        expanded > expansion_limit(output.tell())
        or len(names) > LIMITS.pack_members
        or sum(len(name.encode()) for name in names) > LIMITS.pack_names_bytes
    ):
        hint = "Copy the folder instead, or attach less."
        raise Refusal.of("limit_exceeded", "its pack would be past the limits", bundle.files.label, hint)
