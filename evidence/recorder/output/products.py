"""Keeps a run's `products`, and tells a file that was tested from one that was only built."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.streams import chunks_of
from evidence.bundle.write.run import BundleWriter
from evidence.model.limits import LIMITS
from evidence.model.rows import ProductRow
from evidence.recorder.context import ScenarioContext
from evidence.recorder.output.attachments import NotKept, open_to_keep, until_interrupted
from evidence.recorder.watch import FileWatch
from evidence.rules.products import ProductUse
from evidence.source.files import FileVersion, version_of, versions_in


class _Content(NamedTuple):
    version: FileVersion | None
    changed_at: int
    """Unlike the time of modification, no program can set it."""
    sha256: str


class Products:
    """Notes which steps open the products of these scenarios, and copies the products to `writer`.

    Make it before the first step: a file that is there by then is no product until a step writes it.
    """

    def __init__(self, contexts: Sequence[ScenarioContext] = (), writer: BundleWriter | None = None) -> None:
        self._contexts, self._writer = contexts, writer
        self._unwritten = versions_in(str(contexts[0].run.workdir)) if writer else set()
        self._known: dict[Path, _Content] = {}
        self.rows: list[ProductRow] = []
        self.uses: list[ProductUse] = []

    def during(self, scenario: str, step: str) -> ExitStack:
        """Note which of the files that exist now are opened, and not written, until the result is closed.

        Close it as soon as the step has ended, since the recorder's own reads would count.
        """
        stack = ExitStack()
        stack.enter_context(self._watching(scenario, step))
        return stack

    def keep(self, context: ScenarioContext) -> Iterator[str]:
        """Copy a scenario's products, byte for byte. Yield each problem, which makes the run an ERROR."""
        if not (writer := self._writer):
            return
        for pattern in context.scenario.products:
            if not (matches := context.matches([pattern])):
                yield f"no product matches {pattern}"
            elif not any(map(self._is_written, matches)):
                yield f"no product matches {pattern}: no step wrote {context.label(matches[0])}"
        paths = self._written(context)
        if len(writer.names) + len(paths) > LIMITS.files:
            yield f"limit_exceeded: the run has more than {LIMITS.files} products"
            return
        for path in until_interrupted(context, paths):
            try:
                self._copy(context, path, writer)
            except NotKept as refusal:
                yield f"product {refusal}"

    def _is_written(self, path: Path) -> bool:
        return version_of(path) not in self._unwritten

    def _written(self, context: ScenarioContext) -> list[Path]:
        return list(filter(self._is_written, context.matches(context.scenario.products)))

    def _copy(self, context: ScenarioContext, path: Path, writer: BundleWriter) -> None:
        name = context.run.capture.text(context.label(path).replace("../", ""), "a product's name")
        # {out}, the snapshot and other scenarios may use one name, for a file or for a folder.
        while (writer.folder / name).exists() or any(str(up) in writer.names for up in Path(name).parents):
            name = f"{len(writer.names)}-{name}"
        with open_to_keep(context, path) as file:
            chunks = until_interrupted(context, chunks_of(file))
            digest = writer.write(name, chunks, executable=bool(path.stat().st_mode & 0o100))
            if context.run.interrupt.name:  # It may have been cut short.
                writer.discard(name)
            else:
                self.rows.append(ProductRow.model_construct(name=name, sha256=digest, bytes=file.tell()))

    @contextmanager
    def _watching(self, scenario: str, step: str) -> Iterator[None]:
        if not (before := self._contents()):
            self.uses.append(ProductUse(scenario, step, frozenset(), frozenset()))
            yield
            return
        with closing(FileWatch(map(str, before))) as watch:
            watched = watch.unopened()  # A file that cannot be watched is never shown to be tested.
            yield
            opened = [Path(name) for name in watched - watch.unopened()]
        read = frozenset(before[path].sha256 for path in opened if version_of(path) == before[path].version)
        present = frozenset(each.sha256 for each in before.values())
        self.uses.append(ProductUse(scenario, step, present, read))

    def _contents(self) -> dict[Path, _Content]:
        found = {}
        for context in self._contexts:
            for path in self._written(context)[: LIMITS.files]:
                with suppress(OSError, NotKept):  # `keep` reports a file that cannot be read.
                    found[path] = self._content(context, path)
        self._known = found
        return found

    def _content(self, context: ScenarioContext, path: Path) -> _Content:
        state = version_of(path), path.lstat().st_ctime_ns
        if (known := self._known.get(path)) and known[:2] == state:
            return known
        digest = sha256()
        with open_to_keep(context, path) as file:
            for chunk in until_interrupted(context, chunks_of(file)):
                digest.update(chunk)
        return _Content(*state, digest.hexdigest())
