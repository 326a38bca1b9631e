"""Makes a test file of `node --test` fail where Node's own report would hide what went wrong.

After `process.exit(0)` Node drops the tests that have not reported, and counts the file as passed. Only
its TAP shows a suite's failed hook, and Node 22 exits 0 then. So a script is preloaded into the tests.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from evidence.model.scenario import Step

# Node's runner has reporters for these. Any other reader shows that the step starts another runner.
_READERS = ("tap", "junit", "ctrf", "summary", "exit-code")

# `beforeExit` comes only when a process runs out of work, and never after process.exit().
# With --test-force-exit Node itself calls process.exit(), from its own code, once all tests have reported.
_ON_EXIT = """\
if (process.env.NODE_TEST_CONTEXT) {
  let finished = false;
  process.on("beforeExit", () => { finished = true; });
  process.on("exit", (status) => {
    const hasTests = process.moduleLoadList.includes("NativeModule internal/test_runner/harness");
    if (finished || !hasTests) return;
    Error.stackTraceLimit = 30;
    Error.prepareStackTrace = undefined;
    const caller = /at process\\.exit .*\\n *at (.*)/.exec(new Error().stack)?.[1] ?? "";
    if (caller.includes("node:internal/test_runner/") || (status && !caller)) return;
    process._rawDebug(`evidence: process.exit(${status}) ended this file before its tests did, at ${caller}`);
    process.exitCode = status || 1;
  });
}
"""

# No public interface tells a file of its own results. The first `Test` is the root, which has their stream.
_ON_FAILED_HOOK = """\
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

# Node's TAP names no files. The runner's own process knows them, and says each before its tests.
_NAME_FILES = """\
if (!process.env.NODE_TEST_CONTEXT && process.execArgv.includes("--test")) {
  // After a failed test, Node says nothing of a crash in the same file.
  require("node:diagnostics_channel").subscribe?.("child_process", ({ process: child }) => {
    child.on("exit", (status, signal) => {
      if (signal || status > 1) process._rawDebug("evidence: a crash ended a file before its tests did");
    });
  });
  let said;
  const hook = require("node:async_hooks").createHook({
    init(id, type, trigger, root) {
      if (type !== "Test") return;
      hook.disable();
      process.nextTick(() => root.reporter?.on("test:start", ({ file, nesting }) => {
        if (nesting || !file || file === said) return;
        said = file;
        root.reporter.diagnostic(0, {}, `evidence: tests of ${file}`);
      }));
    },
  }).enable();
}
"""

# Every Node process of a step loads this, so it must parse in the oldest.
_LOADER = """\
if (process.env.NODE_TEST_CONTEXT || process.execArgv.indexOf("--test") >= 0) require("./in-tests-%s");
"""


class NodeGuard:
    """Writes the scripts to `folder`, and gives one to each step that may start Node's test runner.

    No command's text shows whether it does, so only the step's reader rules that out. Outside a test
    file the scripts do nothing.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        for name, text in (("exit.cjs", _NAME_FILES), ("exit-and-hooks.cjs", _ON_FAILED_HOOK)):
            (folder / name).write_text(_LOADER % name)
            (folder / f"in-tests-{name}").write_text(_ON_EXIT + text)

    def variables(self, step: Step, env: Mapping[str, str]) -> dict[str, str]:
        """Return NODE_OPTIONS with the script that a step needs, or nothing."""
        if step.role != "test" or step.reader not in _READERS:
            return {}
        script = self.folder / ("exit.cjs" if step.reader == "tap" else "exit-and-hooks.cjs")
        option = f"--require {json.dumps(str(script), ensure_ascii=False)}"
        return {"NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} {option}".strip()}
