"""Writes packs and release files. Each is one deterministic .tar.zst of sealed folders and signatures."""

import io
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.bundle.disk import new_file
from evidence.bundle.pack import expansion_limit
from evidence.bundle.streams import chunks_of
from evidence.bundle.write.run import seal_files
from evidence.model import layout
from evidence.model.digests import sha256
from evidence.model.errors import Refusal
from evidence.model.layout import RELEASE_FOLDER
from evidence.model.limits import LIMITS

_BLOCK = tarfile.BLOCKSIZE


class _Member(NamedTuple):
    """One file of an archive."""

    name: str
    size: int
    open: Callable[[], BinaryIO]


class Carried(NamedTuple):
    """A valid bundle for a release file, with the signatures that are to stand beside it."""

    bundle: BundleCheck
    envelopes: bytes


def _header(name: str, size: int) -> bytes:
    info = tarfile.TarInfo(name)
    info.size, info.mode = size, 0o444
    return info.tobuf(tarfile.GNU_FORMAT, "utf-8")


def _members_of(bundle: BundleCheck) -> Iterator[_Member]:
    """Yield the files in a valid bundle's own folder."""
    run_id = bundle.require_valid().manifest.run_id
    for name, entry in bundle.files.entries().items():
        yield _Member(f"{run_id}/{name}", entry.size, partial(bundle.files.open, name))


def write_pack(bundle: BundleCheck, output: BinaryIO) -> None:
    """Write a valid bundle's pack. Raises a Refusal if no reader would accept one of its size."""

    def members() -> Iterator[_Member]:
        for each in reversed(bundle.with_children()):
            yield from _members_of(each)
            if envelopes := each.files.signatures():
                name = each.require_valid().manifest.run_id + layout.SIGNATURE_SUFFIX
                yield _Member(name, len(envelopes), partial(io.BytesIO, envelopes))

    _write_archive(members(), output, bundle.files.label)


def _write_archive(members: Iterable[_Member], output: BinaryIO, label: str) -> None:
    """Write these files as a .tar.zst. Raises a Refusal if no reader would accept one of its size."""
    import zstandard

    encoder = zstandard.ZstdCompressor(level=3, write_checksum=True).compressobj()
    expanded, count, names_bytes = 2 * _BLOCK, 0, 0
    for member in members:
        output.write(encoder.compress(header := _header(member.name, member.size)))
        with member.open() as stream:
            for chunk in chunks_of(stream):
                output.write(encoder.compress(chunk))
        output.write(encoder.compress(padding := bytes(-member.size % _BLOCK)))
        expanded += len(header) + member.size + len(padding)
        count, names_bytes = count + 1, names_bytes + len(member.name.partition("/")[2].encode())
    output.write(encoder.compress(bytes(2 * _BLOCK)) + encoder.flush())
    if (
        expanded > expansion_limit(output.tell())
        or count > LIMITS.pack_members
        or names_bytes > LIMITS.pack_names_bytes
    ):
        hint = "Copy the folder instead, or attach less."
        raise Refusal.of("limit_exceeded", "its pack would be past the limits", label, hint)


def seal(files: Mapping[str, bytes], sealed_at_utc: str) -> dict[str, bytes]:
    """Return these files with their checksums and LOCKED, as a bundle has them."""
    return {**files, **seal_files({name: sha256(data) for name, data in files.items()}, sealed_at_utc)}


def write_release(
    path: Path, sealed: Mapping[str, bytes], envelopes: bytes, bundles: Iterable[Carried]
) -> None:
    """Write and sync a release file. Raises a Refusal if no reader would accept one of its size."""
    with new_file(path) as file:
        _write_archive(_release_members(sealed, envelopes, bundles), file, "")


def _release_members(
    sealed: Mapping[str, bytes], envelopes: bytes, bundles: Iterable[Carried]
) -> Iterator[_Member]:
    small = {f"{RELEASE_FOLDER}/{name}": sealed[name] for name in sorted(sealed)}
    small[RELEASE_FOLDER + layout.SIGNATURE_SUFFIX] = envelopes
    folders: dict[str, BundleCheck] = {}  # A run may be both a pin and a batch's run.
    for bundle, signatures in bundles:
        folders |= {each.require_valid().manifest.run_id: each for each in bundle.with_children()}
        small[bundle.require_valid().manifest.run_id + layout.SIGNATURE_SUFFIX] = signatures
    for name, data in small.items():
        if data or not name.endswith(layout.SIGNATURE_SUFFIX):
            yield _Member(name, len(data), partial(io.BytesIO, data))
    for run_id in sorted(folders):
        yield from _members_of(folders[run_id])
