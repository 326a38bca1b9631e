"""Streams of chunks: bounded decompression, and work moved to another thread."""

import io
import queue
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO

from evidence.model.limits import CHUNK, MIB

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_MAX_WINDOW = 32 * MIB
# Zero bytes read as empty blocks, so a sparse file would take hours to yield nothing.
_MAX_EMPTY_BLOCKS = 1000


class CorruptStreamError(ValueError):
    """The bytes are not one whole zstd frame."""


class TooLong(ValueError):
    """The stream went on past its limit."""


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def _frame_pieces(stream: BinaryIO) -> Iterator[bytes]:
    """Yield a frame's header, blocks and checksum. One block expands to at most 128 KiB."""
    import zstandard

    start = stream.read(5)
    if start[:4] != zstandard.FRAME_HEADER:
        raise CorruptStreamError("it is not zstd data")
    yield start + stream.read(zstandard.frame_header_size(start) - 5)
    last, empty = False, 0
    while not last and len(header := stream.read(3)) == 3:
        fields = int.from_bytes(header, "little")
        last, is_repeated_byte, size = bool(fields & 1), (fields >> 1) & 3 == 1, fields >> 3
        if (empty := empty + (not size)) > _MAX_EMPTY_BLOCKS:
            raise TooLong(f"it has more than {_MAX_EMPTY_BLOCKS} empty blocks")
        yield header + stream.read(1 if is_repeated_byte else size)
    if rest := stream.read(5):
        yield rest


def decompress(stream: BinaryIO, limit: int) -> Iterator[bytes]:
    """Yield the content of exactly one whole zstd frame.

    Raises CorruptStreamError for anything else, and TooLong past `limit` bytes. zstandard's own readers
    accept cut-off input or expand without bound, so it is fed block by block.
    """
    import zstandard

    decoder = zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW).decompressobj()
    parts: list[bytes] = []
    total = held = 0
    try:
        for piece in _frame_pieces(stream):
            if decoder.eof:
                raise CorruptStreamError("data follows its end")
            parts.append(decoder.decompress(piece))
            total += len(parts[-1])
            held += len(parts[-1])
            if total > limit:
                raise TooLong(f"it expands past {limit} bytes")
            if held >= CHUNK or len(parts) > 1000:
                yield b"".join(parts)
                parts, held = [], 0
    except zstandard.ZstdError as error:
        raise CorruptStreamError(f"its compressed data is damaged ({error})") from None
    yield b"".join(parts)
    if not decoder.eof or decoder.unused_data:
        raise CorruptStreamError("data follows its end" if decoder.eof else "it is cut off")


def prefetched(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the same chunks, each made on another thread while the last is being used."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        target = memoryview(buffer)
        size = min(len(target), len(self._rest))
        target[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size


def as_stream(chunks: Iterator[bytes]) -> BinaryIO:
    """Wrap chunks as a file to read."""
    return io.BufferedReader(_ChunkReader(chunks), 64 * 1024)


class Worker:
    """Consumes chunks on its own thread. A failure there is raised by a later `put` or by `finish`."""

    def __init__(self, consume: Callable[[bytes], object]) -> None:
        self._queue: queue.Queue[bytes | None] = queue.Queue(4)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._work, args=(consume,), daemon=True)
        self._thread.start()

    def _work(self, consume: Callable[[bytes], object]) -> None:
        while (chunk := self._queue.get()) is not None:
            try:
                if self._error is None:
                    consume(chunk)
            except Exception as error:
                self._error = error

    def put(self, chunk: bytes) -> None:
        if self._error:
            raise self._error
        self._queue.put(chunk)

    def finish(self) -> None:
        self._queue.put(None)
        self._thread.join()
        if self._error:
            raise self._error
