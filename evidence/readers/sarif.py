"""A static analyser's SARIF 2.1 log, as the number of findings at each level."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from evidence.model.tally import Metric
from evidence.readers.cases import printable
from evidence.readers.json_stream import JsonStream, array, table
from evidence.readers.streams import BadReportError

_LEVELS = ("error", "warning", "note", "none")


class _Finding(NamedTuple):
    level: str
    """Empty where its rule decides."""
    rule_id: str = ""
    rule_index: int = -1


def totals(runs: Iterable[Counter[str]]) -> Iterator[Metric]:
    """Add up the findings of all runs, and yield a metric for each level."""
    found = sum(runs, Counter[str]())
    found["total"] = sum(found[level] for level in _LEVELS)
    for name in (*_LEVELS, "total", "suppressed"):
        yield Metric(f"findings.{name}", float(found[name]), "")


def read(stream: BinaryIO) -> Iterator[Counter[str]]:
    """Yield the findings of each run, by level."""
    json = JsonStream(stream)
    while json.find(r'\n\{\s*"'):
        for _ in json.only("runs"):
            for _ in json.items():
                yield _read_run(json)


def _read_run(json: JsonStream) -> Counter[str]:
    findings: Counter[_Finding] | None = None
    facts: dict[str, Any] = {}
    for key in json.members():
        if key == "results" and json.peek() == "[":
            findings = Counter(filter(None, (_finding(json.value()) for _ in json.items())))
        elif key in ("tool", "invocations", "externalPropertyFileReferences"):
            facts[key] = json.value()
        else:
            json.skip()
    invocations = [table(each) for each in array(facts.get("invocations"))]
    for invocation in invocations:
        _refuse_failed_analysis(invocation)
    if table(facts.get("externalPropertyFileReferences")).get("results"):
        raise BadReportError("keeps results in other files, which are not read; write them into the log")
    if findings is None:
        raise BadReportError("has a run without `results`, so the analysis did not finish")
    defaults = _default_levels(table(facts.get("tool")), invocations)
    levels: Counter[str] = Counter()
    for each, number in findings.items():
        # A result may extend its rule's id, as in `CA5350/md5`.
        rules: list[str | int] = [each.rule_id, each.rule_index, each.rule_id.rpartition("/")[0]]
        level = each.level or next((defaults[rule] for rule in rules if rule in defaults), "warning")
        if level not in (*_LEVELS, "suppressed"):
            raise BadReportError(f"has a finding of the unknown level {level[:100]!r}")
        levels[level] += number
    return levels


def _refuse_failed_analysis(invocation: dict[str, Any]) -> None:
    """Raise BadReportError if the results may be incomplete, as when a source file could not be parsed."""
    for key in ("toolExecutionNotifications", "toolConfigurationNotifications"):
        for notification in map(table, array(invocation.get(key))):
            if str(notification.get("level")).lower() == "error":
                text = printable(str(table(notification.get("message")).get("text", "")))[:200]
                raise BadReportError(f"says that the analysis failed: the tool reports the error {text!r}")
    if invocation.get("executionSuccessful") is False:
        raise BadReportError("says that the analysis failed: `executionSuccessful` is false")


def _finding(result: object) -> _Finding | None:
    """Read one result. None for a result that reports a passed check, or a finding that has gone."""
    if not isinstance(result, dict):
        raise BadReportError("has a result that is not an object")
    kind = result.get("kind", "fail")
    if kind in ("pass", "notApplicable") or result.get("baselineState") == "absent":
        return None
    states = [table(each).get("status", "accepted") for each in array(result.get("suppressions"))]
    if states and all(state == "accepted" for state in states):
        return _Finding("suppressed")
    if level := result.get("level") or ("" if kind == "fail" else "none"):
        return _Finding(str(level).lower())
    rule = table(result.get("rule"))
    index = result.get("ruleIndex", rule.get("index"))
    if not isinstance(index, int) or "toolComponent" in rule:
        index = -1
    return _Finding("", str(result.get("ruleId") or rule.get("id") or ""), index)


def _default_levels(tool: dict[str, Any], invocations: list[dict[str, Any]]) -> dict[str | int, str]:
    """Return each rule's level by its id, and for the driver's rules by their index too."""
    levels: dict[str | int, str] = {}
    ids: dict[int, str] = {}
    for component in [*array(tool.get("extensions")), tool.get("driver")]:
        rules = [table(rule) for rule in array(table(component).get("rules"))]
        ids = {index: str(rule.get("id", index)) for index, rule in enumerate(rules)}
        for name, rule in zip(ids.values(), rules, strict=True):
            levels[name] = str(table(rule.get("defaultConfiguration")).get("level", "warning"))
    for invocation in invocations:
        for override in map(table, array(invocation.get("ruleConfigurationOverrides"))):
            rule, index = table(override.get("descriptor")), table(override.get("descriptor")).get("index")
            name = str(rule.get("id") or (ids.get(index) if isinstance(index, int) else ""))
            if level := table(override.get("configuration")).get("level"):
                levels[name] = str(level)
    return levels | {index: levels[name] for index, name in ids.items()}
