"""The text of a first evidence.toml."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w

from evidence.scaffold.detection import JUNIT, Proposal

_HEADER = """\
# Commit this file, then:
#   evidence run --scenario test    record the tests, run from a snapshot of the commit
#   evidence pin tests              make that run the baseline
#   evidence gate                   decide whether HEAD may be released
"""

_COMMENTS = {
    "command": "A list runs with no shell, a string under bash. {out} is an empty folder for reports.",
    "result": "How tests are counted. A run in which no test passed is never PASS.",
    "runtime": "Prints the version that the bundle records.",
    "venv": "Goes first on PATH, where it exists.",
    "copy": "Ignored files that the tests need. The snapshot holds only what is committed.",
    "setup": "If this step fails, the result is ERROR rather than FAIL.",
}

_SCENARIO_OPTIONS = """\
# timeout = 900                    # seconds
# pass_env = ["DATABASE_URL"]      # steps get only a short list of variables, and these
# inputs = [":/", ":!docs"]        # only changes to these files make a pin stale
"""

_CAPABILITY_OPTIONS = """\
# min_passed = 100                 # refuse a run that has lost tests
# max_skipped = 5
"""

_OTHER_READERS = """\
# Replace `command` with the one that runs your tests, and choose a `result` that counts them:
#   { format = "tap" }, or "go-json", "jest-json" or "cargo", read from the output or from a `path`
#   { format = "summary", pattern = '(?P<passed>\\d+) passed, (?P<failed>\\d+) failed' }
#   { format = "exit-code" }, which counts the whole command as one test
"""

# Status 127 is "could not start", so this stays ERROR whichever reader is chosen.
UNKNOWN = Proposal(
    "unknown",
    {
        "command": "echo 'Put your test command in evidence.toml.' >&2; exit 127",
        "result": {"format": "junit", "path": JUNIT},
    },
    ["No known test runner was found: fill in `command` and `result`."],
)


def render(proposal: Proposal, paths: Mapping[str, str]) -> str:
    scenario = dict(proposal.scenario)
    steps = scenario.pop("steps", [])
    comments = dict(_COMMENTS)
    sections = [
        _HEADER + tomli_w.dumps({"schema_version": 1}),
        *(
            [_section("# The usual folder holds the project's own files.\n[paths]", paths, {})]
            if paths
            else []
        ),
        (_OTHER_READERS if proposal is UNKNOWN else "")
        + _section("[scenarios.test]", scenario, comments)
        + _options_beside(scenario),
        *(_section("[[scenarios.test.steps]]", step, comments) for step in steps),
        "# What a release needs. `gate` opens only if each capability has a fresh, passing pin.\n"
        + _section("[capabilities.tests]", {"scenario": "test", "title": "The tests pass"}, comments)
        + _CAPABILITY_OPTIONS,
    ]
    return "\n".join(sections)


def _options_beside(scenario: Mapping[str, Any]) -> str:
    return "".join(line for line in _SCENARIO_OPTIONS.splitlines(True) if line.split()[1] not in scenario)


def _section(header: str, keys: Mapping[str, Any], unused_comments: dict[str, str]) -> str:
    return "\n".join([header, *_lines(keys, unused_comments), ""])


def _lines(keys: Mapping[str, Any], unused_comments: dict[str, str]) -> Iterator[str]:
    for key, value in keys.items():
        if comment := unused_comments.pop(key, ""):
            yield f"# {comment}"
        yield f"{key} = {_inline(value)}"


def _inline(value: Any) -> str:
    """tomli-w would give each word of a command its own line, and each small table its own header."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_inline(inner)}' for key, inner in value.items())} }}"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").rstrip("\n")
