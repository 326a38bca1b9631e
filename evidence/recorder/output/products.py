"""Notes which steps open a run's products, to tell a file that was tested from one that was only built."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.files import open_regular
from evidence.bundle.streams import chunks_of
from evidence.model.limits import LIMITS
from evidence.recorder.context import ScenarioContext
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.watch import FileWatch
from evidence.rules.products import ProductUse
from evidence.source.files import FileVersion, version_of


class _Content(NamedTuple):
    version: FileVersion | None
    changed_at: int
    """Unlike the time of modification, no program can set it."""
    sha256: str


@dataclass
class ProductWatch:
    """Watches the files that may become products of these scenarios, one step at a time.

    `unwritten` are the files as they were before the first step, which are no products.
    """

    contexts: Sequence[ScenarioContext] = ()
    unwritten: Collection[FileVersion | None] = ()
    uses: list[ProductUse] = field(default_factory=list)
    _known: dict[Path, _Content] = field(default_factory=dict)

    def during(self, scenario: str, step: str) -> ExitStack:
        """Note which of the files that exist now are opened, and not written, until the result is closed.

        Close it as soon as the step has ended, since the recorder's own reads would count.
        """
        stack = ExitStack()
        stack.enter_context(self._watching(scenario, step))
        return stack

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
        for context in self.contexts:
            for path in context.matches(context.scenario.products)[: LIMITS.files]:
                is_inside = path.parent.resolve().is_relative_to(context.run_context.workdir)
                if is_inside and version_of(path) not in self.unwritten:
                    with suppress(OSError):  # `keep_products` reports a file that cannot be read.
                        found[path] = self._content(path, context.run_context.interrupt)
        self._known = found
        return found

    def _content(self, path: Path, interrupt: Interrupt) -> _Content:
        state = version_of(path), path.lstat().st_ctime_ns
        if (known := self._known.get(path)) and known[:2] == state:
            return known
        digest = sha256()
        with open_regular(path) as file:
            for chunk in chunks_of(file):
                if interrupt.name:
                    raise InterruptedError
                digest.update(chunk)
        return _Content(*state, digest.hexdigest())
