"""Makes a test file of `node --test` fail where Node's own report would hide what went wrong.

After `process.exit(0)` Node drops the tests that have not reported, and counts the file as passed. Its JUnit
leaves out a suite's failed hook, and Node 22 exits 0 then. So a script is preloaded into the test processes.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from evidence.dependencies.files import read_small
from evidence.model.scenario import words

_RUNS_NODE_TESTS = re.compile(r"--test-reporter|\b(?:node|tsx)\s[^\n;&|]{0,500}?--test(?![\w-])")
_RUNS_SCRIPTS = re.compile(r"\b(?:npm|pnpm|yarn)\b|\bnode --run\b")
_WRITES_JUNIT = re.compile(r"--test-reporter[= ]\S*junit")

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

# No public interface tells a file of its own results. The first `Test` is the root, which has their stream.
_FOR_JUNIT = """\
if (process.env.NODE_TEST_CONTEXT) {
  const { AsyncResource, createHook } = require("node:async_hooks");
  const topLevel = new AsyncResource("evidence");
  const onFailure = ({ name, todo, details: { type, error } }) => {
    if (type !== "suite" || todo || error?.failureType !== "hookFailed") return;
    process.exitCode = 1;
    const fail = () => { throw error.cause ?? error; };
    topLevel.runInAsyncScope(() => require("node:test").test(`a hook of ${name}`, fail));
  };
  const hook = createHook({
    init(id, type, trigger, test) {
      if (type !== "Test") return;
      hook.disable();
      process.nextTick(() => test.reporter?.on("test:fail", onFailure));
    },
  }).enable();
}
"""


def guard_options(
    env: Mapping[str, str], command: str | list[str], root: Path, folder: Path
) -> dict[str, str]:
    """NODE_OPTIONS with the guard added, if the step may start Node's test runner; otherwise nothing.

    The options, the command or the package.json in `root` show that. The script is written to `folder`.
    """
    options = env.get("NODE_OPTIONS", "")
    text = " ".join([options, *words(command)])
    if _RUNS_SCRIPTS.search(text):
        text += "\n" + os.fsdecode(read_small(f"{root}/package.json"))
    if not _RUNS_NODE_TESTS.search(text):
        return {}
    for_junit = _FOR_JUNIT if _WRITES_JUNIT.search(text) else ""
    script = folder / (".node-junit-guard.cjs" if for_junit else ".node-exit-guard.cjs")
    # Never through a link, which an earlier step in a sandbox may have left there.
    with suppress(FileExistsError), script.open("x") as file:
        file.write(_SCRIPT + for_junit)
    return {"NODE_OPTIONS": f"{options} --require {json.dumps(str(script), ensure_ascii=False)}".strip()}
