"""A static analyser's SARIF 2.1 log: its results, and their number at each level."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

from evidence.model.lines import SUPPRESSED, Result, Scan
from evidence.model.tally import Metric
from evidence.readers.cases import printable
from evidence.readers.json_stream import JsonStream, Shape, array, table
from evidence.readers.streams import BadReportError

_LEVELS = ("error", "warning", "note", "none")
_LONGEST_TEXT = 500
_MOST_BASES = 20


class _Listed(NamedTuple):
    """A result as the log lists it. It refers to parts of its run, which may come later in the log."""

    level: str
    """The result's own level. It is empty where the level of its rule applies."""
    rule_id: str
    rule_index: int
    message: str
    uri: str | int
    """Or else its index among the run's artifacts."""
    base: str
    line: int


def totals(scans: Sequence[Scan], _tree: object) -> Iterator[Metric]:
    """Add up the results of all runs, and yield a metric for each level."""
    found = Counter(result.level for scan in scans for result in scan.results)
    found["total"] = sum(found[level] for level in _LEVELS)
    for name in (*_LEVELS, "total", SUPPRESSED):
        yield Metric(f"findings.{name}", float(found[name]), "")


def read(stream: BinaryIO) -> Iterator[Scan]:
    """Yield the results of each run."""
    json = JsonStream(stream)
    shape: Shape = {"runs": lambda: [Scan(list(_read_run(json))) for _ in json.items()]}
    for log in json.documents(r'\n\{\s*"', shape):
        yield from log["runs"]


def _read_run(json: JsonStream) -> Iterator[Result]:
    def listing(read: Callable[[Any], object]) -> Callable[[], object]:
        return lambda: list(map(read, json.values())) if json.peek() == "[" else json.skip()

    whole = dict.fromkeys(("tool", "invocations", "originalUriBaseIds", "externalPropertyFileReferences"))
    places = listing(lambda artifact: _place(table(artifact).get("location")))
    facts = json.select({"results": listing(_listed), "artifacts": places, **whole})
    listed = facts.get("results")
    artifacts: dict[str | int, tuple[str | int, str]] = dict(enumerate(facts.get("artifacts") or ()))
    invocations = [table(each) for each in array(facts.get("invocations"))]
    for invocation in invocations:
        _refuse_failed_analysis(invocation)
    if table(facts.get("externalPropertyFileReferences")).get("results"):
        raise BadReportError("keeps results in other files, which are not read; write them into the log")
    # Go's encoder leaves an empty list out. SARIF itself gives `null` the meaning that the tool failed.
    has_succeeded = invocations and all(each.get("executionSuccessful") is True for each in invocations)
    if listed is None and ("results" in facts or not has_succeeded):
        raise BadReportError("has a run without `results`, so the analysis did not finish")
    rules, bases = _rules(table(facts.get("tool")), invocations), table(facts.get("originalUriBaseIds"))
    for each in filter(None, listed or ()):
        # Rules may share an id, so the index comes first. A result may extend the id, as in `CA5350/md5`.
        keys: list[str | int] = [each.rule_index, each.rule_id, each.rule_id.rpartition("/")[0]]
        rule_id, usual = next((rules[key] for key in keys if key in rules), ("", "warning"))
        if (level := each.level or usual) not in (*_LEVELS, SUPPRESSED):
            raise BadReportError(f"has a finding of the unknown level {level[:100]!r}")
        uri, base = artifacts.get(each.uri, (each.uri, each.base))
        path = _path(uri, base, bases)
        yield Result(sys.intern(path), each.line, level, each.rule_id or rule_id, each.message)


def _refuse_failed_analysis(invocation: dict[str, Any]) -> None:
    """Raise BadReportError if the results may be incomplete, as when a source file could not be parsed."""
    for key in ("toolExecutionNotifications", "toolConfigurationNotifications"):
        for notification in map(table, array(invocation.get(key))):
            if str(notification.get("level")).lower() == "error":
                text = printable(str(table(notification.get("message")).get("text", "")))[:200]
                raise BadReportError(f"says that the analysis failed: the tool reports the error {text!r}")
    if invocation.get("executionSuccessful") is False:
        raise BadReportError("says that the analysis failed: `executionSuccessful` is false")


def _listed(result: object) -> _Listed | None:
    """Read one result. None for a result that reports a passed check, or a finding that has gone."""
    if not isinstance(result, dict):
        raise BadReportError("has a result that is not an object")
    kind = result.get("kind", "fail")
    if kind in ("pass", "notApplicable") or result.get("baselineState") == "absent":
        return None
    level = _text(result.get("level") or ("" if kind == "fail" else "none")).lower()
    states = [table(each).get("status", "accepted") for each in array(result.get("suppressions"))]
    rule, message = table(result.get("rule")), table(result.get("message"))
    index = result.get("ruleIndex", rule.get("index"))
    words = [
        message.get("text") or message.get("markdown") or message.get("id"),
        *array(message.get("arguments")),
    ]
    location = table(table(next(iter(array(result.get("locations"))), None)).get("physicalLocation"))
    line = table(location.get("region")).get("startLine")
    return _Listed(
        SUPPRESSED if states and all(state == "accepted" for state in states) else sys.intern(level),
        _text(result.get("ruleId") or rule.get("id")),
        index if isinstance(index, int) and "toolComponent" not in rule else -1,
        _text(" ".join(map(_text, words))),
        *_place(location.get("artifactLocation")),
        line if type(line) is int and line > 0 else 0,
    )


def _text(value: object) -> str:
    return sys.intern(printable(str(value or "")[:_LONGEST_TEXT]))


def _place(location: object) -> tuple[str | int, str]:
    """Return an artifact's URI or else its index, and the name of the URI that it starts from."""
    uri, index = table(location).get("uri"), table(location).get("index")
    is_index = not uri and isinstance(index, int)
    return index if is_index and index is not None else _text(uri), _text(table(location).get("uriBaseId"))


def _path(uri: str | int, base: str, bases: Mapping[str, Any]) -> str:
    """Return the path that a URI names, with the bases that the run defines put before it."""
    if isinstance(uri, int) or not uri:
        return ""
    for _ in range(_MOST_BASES):
        if base not in bases or uri.startswith(("/", "$", "file:")):
            break
        folder, base = _place(bases[base])
        uri = f"{str(folder).removesuffix('/')}/{uri}" if folder else uri
    return printable(unquote(uri.removeprefix("file:").removeprefix("//")))


def _rules(tool: dict[str, Any], invocations: list[dict[str, Any]]) -> dict[str | int, tuple[str, str]]:
    """Return each rule's id and level: by its id, and for the driver's rules by their index too."""
    rules: dict[str | int, tuple[str, str]] = {}
    indexes: dict[str, list[int]] = {}
    for component in [*array(tool.get("extensions")), driver := tool.get("driver")]:
        for index, rule in enumerate(map(table, array(table(component).get("rules")))):
            name = _text(rule.get("id") or f"#{index}")
            rules[name] = name, str(table(rule.get("defaultConfiguration")).get("level", "warning"))
            if component is driver:
                rules[index] = rules[name]
                indexes.setdefault(name, []).append(index)
    for invocation in invocations:
        for override in map(table, array(invocation.get("ruleConfigurationOverrides"))):
            rule, level = table(override.get("descriptor")), table(override.get("configuration")).get("level")
            at = rule.get("index") if "toolComponent" not in rule else None
            if isinstance(at, int) and at in rules:
                name, changed = rules[at][0], [at]
            else:
                changed = indexes.get(name := _text(rule.get("id")), [])
            if level:
                rules.update(dict.fromkeys([name, *changed], (name, str(level))))
    return rules
