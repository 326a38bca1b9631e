"""Coverage and SARIF, from their real producers. One that is not on PATH is skipped."""

import shutil
from pathlib import Path

import pytest

from tests.recorder.running import configure
from tests.support import read_table

pytestmark = pytest.mark.ecosystem

# Of five statements and two branches, one of each is never reached.
PYTHON = {"sign.py": "def sign(n):\n    if n < 0:\n        return -1\n    return 1\nsign(1)\n"}
COVERAGE = "coverage run --branch sign.py && coverage %s -o {out}/report"
JS = {"sign.js": "function sign(n) {\n  if (n < 0) {\n    return -1;\n  }\n}\nsign(1);\nsign(2);\nsign(3);\n"}
C8 = "c8 --reporter=%s -o {out} node sign.js"
GO = {
    "go.mod": "module m\ngo 1.20\n",
    "a/a.go": "package a\nfunc Sign(n int) int {\n\tn++\n\tif n < 0 {\n\t\treturn -1\n\t}\n\treturn 1\n}\n",
    "a/a_test.go": 'package a\nimport "testing"\nfunc TestSign(t *testing.T) { Sign(1) }\n',
    "b/b_test.go": 'package b\nimport ("testing"; _ "m/a")\nfunc TestNothing(t *testing.T) {}\n',
}
JAVA = {
    "Sign.java": "public class Sign {\npublic static void main(String[] all) {\nif (all.length > 0)\n"
    'System.out.println("some");\n} }\n',
}
# Debian has JaCoCo's library, and no agent that starts or command line.
JAVA["Report.java"] = """
import java.io.*;
import org.jacoco.core.analysis.*;
import org.jacoco.core.data.*;
import org.jacoco.core.runtime.*;
public class Report extends ClassLoader { public static void main(String[] to) throws Exception {
  byte[] plain = new FileInputStream("classes/Sign.class").readAllBytes();
  var runtime = new LoggerRuntime();
  var data = new RuntimeData();
  runtime.startup(data);
  byte[] probed = new org.jacoco.core.instr.Instrumenter(runtime).instrument(plain, "Sign");
  var sign = new Report().defineClass("Sign", probed, 0, probed.length);
  sign.getMethod("main", String[].class).invoke(null, (Object) new String[0]);
  var hits = new ExecutionDataStore();
  var sessions = new SessionInfoStore();
  data.collect(hits, sessions, false);
  var classes = new CoverageBuilder();
  new Analyzer(hits, classes).analyzeClass(plain, "Sign");
  var xml = new org.jacoco.report.xml.XMLFormatter().createVisitor(new FileOutputStream(to[0]));
  xml.visitInfo(sessions.getInfos(), hits.getContents());
  xml.visitBundle(classes.getBundle("sign"), null);
  xml.visitEnd();
} }
"""
JARS = Path("/usr/share/java")
CLASSES = ":".join(f"{JARS / jar}.jar" for jar in ("org.jacoco.core", "org.jacoco.report", "asm-all"))
JACOCO_RUN = f"javac --release 11 -d classes Sign.java && java -cp {CLASSES} Report.java {{out}}/report"
ESLINT = {
    "eslint.config.js": 'module.exports = [{ rules: { "no-debugger": "error", "no-var": "warn" } }];\n',
    "a.js": "var a = 1;\nvar b = 2;\ndebugger;\ndebugger; // eslint-disable-line\n",
}


def coverage(lines, branches=None):
    return {"coverage.lines": lines} | ({} if branches is None else {"coverage.branches": branches})


def findings(error=0, warning=0, suppressed=0):
    counts = {"error": error, "warning": warning, "note": 0, "none": 0, "suppressed": suppressed}
    return {f"findings.{name}": count for name, count in (counts | {"total": error + warning}).items()}


RUFF = "ruff check --isolated --select F401 --exit-zero --output-format sarif -o {out}/report"
PRODUCERS = [
    ("coverage", "cobertura", COVERAGE % "xml", PYTHON, "report", coverage(80, 50)),
    ("coverage", "lcov", COVERAGE % "lcov", PYTHON, "report", coverage(80, 50)),
    ("coverage", "coverage-json", COVERAGE % "json", PYTHON, "report", coverage(80, 50)),
    ("c8", "cobertura", C8 % "cobertura", JS, "cobertura-coverage.xml", coverage(75, 200 / 3)),
    ("c8", "lcov", C8 % "lcovonly", JS, "lcov.info", coverage(75, 200 / 3)),
    ("c8", "coverage-json", C8 % "json-summary", JS, "coverage-summary.json", coverage(75, 200 / 3)),
    (
        "go",
        "go-cover",
        "go test -coverpkg=./... -coverprofile={out}/report ./...",
        GO,
        "report",
        coverage(75),
    ),
    ("javac", "jacoco", JACOCO_RUN, JAVA, "report", coverage(50, 50)),
    ("ruff", "sarif", RUFF, {"a.py": "import os\nimport re\n"}, "report", findings(error=2)),
    ("ruff", "sarif", RUFF, {"a.py": "x = 1\n"}, "report", findings()),
    (
        "eslint",
        "sarif",
        'eslint -f "$(dirname $(which eslint))/../@microsoft/eslint-formatter-sarif/sarif.js"'
        " -o {out}/report || :",
        ESLINT,
        "report",
        findings(error=1, warning=2, suppressed=1),
    ),
]


@pytest.mark.parametrize(
    ("program", "format", "command", "files", "name", "expected"),
    PRODUCERS,
    ids=[f"{program}-{format}" for program, format, *_ in PRODUCERS],
)
def test_gives_the_producers_own_figures(repo, program, format, command, files, name, expected):
    if not shutil.which(program) or (format == "jacoco" and not (JARS / "org.jacoco.report.jar").exists()):
        pytest.skip(f"{program} or its tool for {format} is not installed")
    configure(repo, files, command=command, metrics={"format": format, "path": "{out}/" + name})
    done = repo.run()
    assert done.json["result"] == "PASS", done.stderr + done.stdout
    found = {row["name"]: float(row["value"]) for row in read_table(done.path / "metrics.tsv")}
    assert found == pytest.approx(expected)
