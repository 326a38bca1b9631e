"""Makes a test file of `node --test` fail if it calls `process.exit(0)` while its tests run.

Node then drops the tests that have not reported, and counts the file as passed. No report shows this, so a
script is preloaded into the test processes.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from evidence.model.scenario import words

_RUNS_NODE_TESTS = re.compile(r"--test-reporter|\b(?:node|tsx)\s[^\n;&|]{0,500}?--test(?![\w-])")

# `beforeExit` comes only when a process runs out of work, and never after process.exit().
# With --test-force-exit Node itself calls process.exit(), from its own code, once all tests have reported.
_SCRIPT = """\
if (process.env.NODE_TEST_CONTEXT) {
  let finished = false;
  process.on("beforeExit", () => { finished = true; });
  process.on("exit", (status) => {
    const hasTests = process.moduleLoadList.includes("NativeModule internal/test_runner/harness");
    if (finished || status || !hasTests) return;
    Error.stackTraceLimit = 30;
    Error.prepareStackTrace = undefined;
    const caller = /at process\\.exit .*\\n *at (.*)/.exec(new Error().stack)?.[1] ?? "";
    if (caller.includes("node:internal/test_runner/")) return;
    process._rawDebug(`evidence: process.exit(0) ended this file before its tests did, at ${caller}`);
    process.exitCode = 1;
  });
}
"""


def guard_options(env: Mapping[str, str], command: str | list[str], folder: Path) -> dict[str, str]:
    """NODE_OPTIONS with the guard added, if they or the command show Node's test runner; otherwise nothing.

    The script is written to `folder`.
    """
    options = env.get("NODE_OPTIONS", "")
    if not _RUNS_NODE_TESTS.search(" ".join([options, *words(command)])):
        return {}
    script = folder / ".node-exit-guard.cjs"
    if not script.exists():
        script.write_text(_SCRIPT)
    return {"NODE_OPTIONS": f"{options} --require {json.dumps(str(script), ensure_ascii=False)}".strip()}
