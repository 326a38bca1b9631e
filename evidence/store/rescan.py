"""The validator's search for secrets, under the rules that the bundle was sealed with."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from evidence.model import layout
from evidence.model.config import Redaction
from evidence.model.errors import Refusal, UsageError
from evidence.model.limits import LIMITS, MIB
from evidence.model.records import EffectiveConfig
from evidence.model.rows import StepRow
from evidence.model.trees import strings
from evidence.redact.redactor import Hit, Redactor
from evidence.redact.rules import KNOWN_VERSIONS
from evidence.store.logs import log_chunks, log_names
from evidence.store.seal import SealedFiles
from evidence.store.streams import Damaged, TooLong, chunks_of

# These are parsed, and their free text is scanned value by value.
_PARSED = {
    layout.MANIFEST,
    layout.RESULTS,
    layout.TESTS,
    layout.METRICS,
    layout.PRODUCTS,
    layout.EFFECTIVE_CONFIG,
    layout.CHECKSUMS,
    layout.LOCK,
}
# A log may expand this far past its stated size before it is taken for a bomb.
_EXPANSION_SLACK = 64 * MIB


@lru_cache(maxsize=16)
def _scanner(table: str, version: str) -> Redactor:
    return Redactor(Redaction.model_validate_json(table), version=version)


def free_text(config: dict[str, Any]) -> list[str]:
    """What the effective configuration holds besides ids, digests and the patterns themselves."""
    unknown = {key: value for key, value in config.items() if key not in EffectiveConfig.model_fields}
    steps = [
        [list(step.get("commands", {}).values()), step.get("environment")]
        + [executable["path"] for executable in step.get("executables", {}).values()]
        for step in config["steps"]
    ]
    return strings([steps, list(config["scenarios"].values()), unknown])


class Rescan:
    def __init__(self, sealed: SealedFiles, table: Redaction, version: str) -> None:
        if version not in KNOWN_VERSIONS:
            raise Refusal.of("unknown_schema", f"this release does not know redaction_rules `{version[:20]}`")
        try:
            self._scanner = _scanner(table.model_dump_json(), version)
        except UsageError as error:
            raise Refusal.of("malformed", f"its [redaction] table cannot be used: {error}") from None
        self._sealed = sealed

    def _report(self, name: str, hits: Iterable[Hit], with_line: bool) -> None:
        for hit in hits:
            where = f", first on line {hit.line}" if with_line else ""
            self._sealed.report("secret_in_bundle", name, f"rule `{hit.rule}` found a secret{where}")

    def values(self, name: str, values: Sequence[str]) -> None:
        self._report(name, self._scanner.texts(values)[1], with_line=False)

    def files(self, steps: Sequence[StepRow], clean: Iterable[str] = ()) -> None:
        """Scan the logs and all other unparsed files, but not those known to be `clean`."""
        sealed = self._sealed
        logs = {name: step.log_bytes for step in steps for name in log_names(step.step, sealed.digests)}
        if max(logs.values(), default=0) > LIMITS.log_bytes or sum(logs.values()) > LIMITS.bundle_bytes:
            sealed.report("limit_exceeded", layout.RESULTS, "the logs' stated sizes are past the limit")
            return
        slack = _EXPANSION_SLACK // max(len(logs), 1)
        for name in sorted(sealed.digests.keys() - _PARSED - set(clean)):
            try:
                if name in logs:
                    hits = self._scanner.scan(log_chunks(sealed.files, name, logs[name] + slack))
                else:
                    with sealed.files.open(name) as stream:
                        hits = self._scanner.scan(chunks_of(stream))
                self._report(name, hits, with_line=True)
            except TooLong:
                sealed.report("limit_exceeded", name, f"it expands past its stated {logs[name]} bytes")
            except Damaged as error:
                sealed.report("malformed", name, str(error))
