"""One small project for each test runner.

Each has the tests `adds`, `later` (skipped) and `moody`. `adds` prints without ending its line. By the word
that replaces MOOD, `moody` passes, fails with "bad mood", ends the process with status 0 (`exit`), or
kills it (`crash`).
"""

import json
from typing import NamedTuple


class Project(NamedTuple):
    needs: str
    """A program on PATH."""
    files: dict
    """The first holds `moody`."""
    broken: dict = {}
    """A further test file, which does not load for want of `nope`."""
    goes_on: bool = True
    """Whether the runner runs the other files then."""
    shows: str = "file line"
    """What the runner gives of a test's place."""
    scenario: dict = {}
    """The scenario, for a way of running that `init` does not choose."""


PYTHON = """\
import os, sys, unittest

class Sums(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        print("Applying...", end="", file=sys.stderr, flush=True)

    def test_adds(self):
        '''A docstring takes a line of its own.'''
        print("some output", end="", flush=True)

    @unittest.skip("not yet")
    def test_later(self): ...

    def test_moody(self):
        if "MOOD" == "exit": os._exit(0)
        if "MOOD" == "crash": os.abort()
        for size in (1, 2):
            with self.subTest(size=size):
                self.assertEqual("MOOD", "pass", "bad mood")
"""
DJANGO = {
    "test_sums.py": PYTHON.replace("unittest.TestCase", "__import__('django.test').test.SimpleTestCase"),
    "settings.py": "SECRET_KEY = 'none'\n",
    "requirements.txt": "django\n",
    "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line\n"
    "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')\nexecute_from_command_line(sys.argv)\n",
}
PYTEST = """\
import os, pytest

def test_adds(): print("some output", end="")

@pytest.mark.skip(reason="not yet")
def test_later(): ...

def test_moody():
    if "MOOD" == "exit": os._exit(0)
    if "MOOD" == "crash": os.abort()
    assert "MOOD" == "pass", "bad mood"
"""
BROKEN_PYTHON = {"test_broken.py": "import nope\n"}

MOODY_JS = """\
const moody = () => {
  if ("MOOD" === "exit") process.exit(0);
  if ("MOOD" === "crash") process.kill(process.pid, "SIGKILL");
  return "MOOD" === "pass";
};
"""
DESCRIBE = f"""{MOODY_JS}
describe("sums", () => {{
  it("adds", () => {{ process.stderr.write("some output"); }});
  it.skip("later", () => {{}});
  it("moody", () => {{ if (!moody()) throw new Error("bad mood"); }});
}});
"""
NODE = 'const { describe, it } = require("node:test");\n' + DESCRIBE
AVA = f"""import test from "ava";\n{MOODY_JS}
test.serial("adds", (t) => t.pass());
test.serial.skip("later", (t) => t.pass());
test.serial("moody", (t) => {{ if (!moody()) throw new Error("bad mood"); t.pass(); }});
"""
TAP = f"""const t = require("RUNNER");\n{MOODY_JS}
t.test("sums", async (t) => {{
  t.pass("adds");
  t.pass("later", {{ skip: true }});
  t.equal(moody() ? "" : "bad mood", "", "moody");
}});
"""
BROKEN_JS = {"test/broken.test.js": 'require("nope");\n'}


def javascript(script, source, file="test/sums.test.js", broken=BROKEN_JS, **more):
    manifest = json.dumps({"name": "sums", "scripts": {"test": script}})
    return Project(script.split()[0], {file: source, "package.json": manifest}, broken, **more)


MOODY_RUBY = """\
def moody
  exit!(0) if "MOOD" == "exit"
  Process.kill("KILL", Process.pid) if "MOOD" == "crash"
  "MOOD" == "pass"
end
"""
RUBY = f"""{MOODY_RUBY}
require "%s"
class SumsTest < %s
  def test_adds; print "some output"; assert true; end
  def test_later; %s "not yet"; end
  def test_moody; assert moody, "bad mood"; end
end
"""
PARALLEL_RUBY = f"""{MOODY_RUBY}
require "minitest/autorun"
module Shop
  class SumsTest < Minitest::Test
    parallelize_me!
    def test_adds; print "some output"; sleep 0.1; end
    def test_later; sleep 0.2; skip "not yet"; end
    def test_moody; sleep 0.15; assert moody, "bad mood"; end
  end
end
"""
RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\n'
RSPEC = f"""{MOODY_RUBY.replace("exit!", "exit")}
RSpec.describe "sums" do
  it("adds") {{ print "some output" }}
  xit("later") {{}}
  it("moody") {{ expect(moody).to eq(true), "bad mood" }}
end
"""
BROKEN_RUBY = {"test/broken_test.rb": 'require "nope"\n'}
PERL = {
    "t/b.t": 'use Test::More tests => 1;\nexit 0 if "MOOD" eq "exit";\n'
    'kill "KILL", $$ if "MOOD" eq "crash";\n'
    'is "MOOD" eq "pass" ? "" : "bad mood", "", "moody";\n',
    "t/a.t": 'use Test::More;\nsubtest adds => sub { ok 1; ok 1; done_testing };\nwarn "some output";\n'
    'SKIP: { skip "later", 1 }\ndone_testing;\n',
    "t/none.t": 'use Test::More skip_all => "not here";\n',
}
GO = {
    "sums/sums_test.go": """
        package sums
        import ("fmt"; "os"; "syscall"; "testing")
        func TestSums(t *testing.T) {
            t.Run("adds", func(t *testing.T) { fmt.Print("some output") })
            t.Run("later", func(t *testing.T) { t.Skip() })
        }
        func Test_moody(t *testing.T) {
            if "MOOD" == "exit" { os.Exit(0) }
            if "MOOD" == "crash" { syscall.Kill(os.Getpid(), 9); select {} }
            t.Log("some output")
            if "MOOD" != "pass" { t.Fatal("bad mood") }
        }
        """,
    "go.mod": "module example.com/app\ngo 1.21\n",
}
RUST = {
    "src/sums.rs": """
        use std::io::Write;
        #[test] fn adds() { std::io::stdout().write_all(b"some output").unwrap(); }
        #[test] #[ignore] fn later() {}
        #[test] fn moody() {
            if "MOOD" == "exit" { std::process::exit(0) }
            if "MOOD" == "crash" { std::process::abort() }
            assert!("MOOD" == "pass", "bad mood");
        }
        """,
    "src/lib.rs": "#[cfg(test)] mod sums;\n",
    "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
}
PHP = """\
<?php class SumsTest extends PHPUnit\\Framework\\TestCase {
  function test_adds() { echo "some output"; }
  function test_later() { $this->markTestSkipped("not yet"); }
  function test_moody() {
    if ("MOOD" == "exit") exit(0);
    if ("MOOD" == "crash") exec("kill -9 " . getmypid());
    $this->assertTrue("MOOD" == "pass", "bad mood");
  }
}
"""
PHPUNIT = "<phpunit><testsuite name='all'><directory>tests</directory></testsuite></phpunit>"
BATS = """\
@test "adds" {
  printf "some output"
}
@test "later" {
  skip "not yet"
}
@test "moody" {
  if [ MOOD = exit ]; then exit 0; fi
  if [ MOOD = crash ]; then kill -9 $$; fi
  [ MOOD = pass ] || { echo "bad mood"; false; }
}
"""
JAVA = {
    "src/test/java/shop/SumsTest.java": """
        package shop;
        import org.junit.*;
        public class SumsTest {
            @Test public void adds() { System.out.print("some output"); }
            @Ignore @Test public void later() {}
            @Test public void moody() {
                if ("MOOD" == "exit") System.exit(0);
                if ("MOOD" == "crash") Runtime.getRuntime().halt(137);
                Assert.assertTrue("bad mood", "MOOD" == "pass");
            }
        }
        """
}
BROKEN_JAVA = {"src/test/java/shop/BrokenTest.java": "package shop;\nimport nope.A;\nclass BrokenTest {}\n"}
MAVEN = {
    "pom.xml": """
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
          </properties>
          <dependencies>
            <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
          </dependencies>
        </project>
        """,
    ".mvn/maven.config": "-o\n-Dmaven.repo.local=JARS\n",
}
GRADLE = {
    "build.gradle": """
        plugins { id 'java' }
        repositories { maven { url = 'file://JARS' } }
        dependencies { testImplementation 'junit:junit:4.x' }
        """,
    "settings.gradle": "rootProject.name = 'shop'\n",
}

# These runners take a whole program for a test, so one that exits 0 has passed.
SCRIPTS = {
    "moody.sh": '[ MOOD = crash ] && kill -9 $$\n[ MOOD = pass ] || { echo "bad mood"; exit 1; }\n',
    "adds.sh": "printf some-output\n",
    "later.sh": "exit 77\n",
}
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(sums NONE)
enable_testing()
foreach(name adds later moody)
  add_test(NAME ${name} COMMAND sh ${CMAKE_SOURCE_DIR}/${name}.sh)
endforeach()
set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)
"""
MESON = """\
project('sums')
foreach name : ['adds', 'later', 'moody']
  test(name, find_program('sh'), args: files(name + '.sh'), suite: 'quick')
endforeach
"""
AUTOMAKE = {
    "configure.ac": "AC_INIT([sums], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
    "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    "Makefile.am": "LOG_COMPILER = sh\nTESTS = adds.sh later.sh moody.sh\n",
}


def log(format):
    return {"format": format}


def report(format):
    return {"format": format, "path": "{out}/report"}


def written(command, result):
    return {"command": command, "result": result}


PROJECTS = {
    "pytest": Project(
        "pytest", {"tests/test_sums.py": PYTEST, "pytest.ini": "[pytest]\naddopts = -x\n"}, BROKEN_PYTHON
    ),
    "unittest": Project(
        "python3", {"test_sums.py": PYTHON, "Makefile": b"test:\n\tpython3 -m unittest -v\n"}, BROKEN_PYTHON
    ),
    "django": Project("django-admin", DJANGO, BROKEN_PYTHON),
    "jest": javascript("jest", DESCRIBE),
    "vitest": javascript("vitest --globals", DESCRIBE),
    "node": javascript("node --test", NODE),
    "mocha": javascript("mocha", DESCRIBE, goes_on=False),
    "bun": javascript("bun test", DESCRIBE),
    "ava": javascript("ava", AVA, "test/sums.mjs", shows="line"),
    "tap": javascript(
        "tap --disable-coverage --allow-empty-coverage", TAP.replace("RUNNER", "tap"), broken={}
    ),
    "tape": javascript("tape test/*.js", TAP.replace("RUNNER", "tape"), shows="line", goes_on=False),
    "go": Project("go", GO, {"broken/broken_test.go": "package broken\nvar _ = nope\n"}),
    "cargo": Project("cargo", RUST, {"tests/broken.rs": "#[test] fn a() { nope() }\n"}, goes_on=False),
    "minitest": Project(
        "rake",
        {"test/sums_test.rb": RUBY % ("minitest/autorun", "Minitest::Test", "skip"), "Rakefile": RAKEFILE},
        BROKEN_RUBY,
        goes_on=False,
    ),
    "minitest, in parallel": Project("rake", {"test/sums_test.rb": PARALLEL_RUBY, "Rakefile": RAKEFILE}),
    "test-unit": Project(
        "ruby",
        {"test/sums_test.rb": RUBY % ("test/unit", "Test::Unit::TestCase", "omit")},
        BROKEN_RUBY,
        goes_on=False,
    ),
    "rspec": Project(
        "rspec", {"spec/sums_spec.rb": RSPEC}, {"spec/broken_spec.rb": 'require "nope"\n'}, goes_on=False
    ),
    "prove": Project("prove", PERL, {"t/broken.t": "use nope;\n"}),
    "phpunit": Project(
        "phpunit",
        {"tests/SumsTest.php": PHP, "phpunit.xml": PHPUNIT},
        {"tests/BrokenTest.php": "<?php class BrokenTest extends nope {}"},
        goes_on=False,
    ),
    "bats": Project(
        "bats", {"test/sums.bats": BATS}, {"test/broken.bats": 'load nope\n@test "a" {\n  true\n}\n'}
    ),
    "maven": Project("mvn", JAVA | MAVEN, BROKEN_JAVA, goes_on=False),
    "gradle": Project("gradle", JAVA | GRADLE, BROKEN_JAVA, goes_on=False),
    "ctest": Project("ctest", SCRIPTS | {"CMakeLists.txt": CMAKE}, shows=""),
    "meson": Project("meson", SCRIPTS | {"meson.build": MESON}, shows=""),
    "automake": Project("automake", SCRIPTS | AUTOMAKE, shows="file"),
    "pytest, printed": Project(
        "pytest",
        {"test_sums.py": PYTEST},
        BROKEN_PYTHON,
        shows="file",
        scenario=written("pytest -vs --continue-on-collection-errors", log("pytest")),
    ),
    "pytest, CTRF": Project(
        "pytest", {"test_sums.py": PYTEST}, scenario=written("pytest --ctrf {out}/report", report("ctrf"))
    ),
    "jest, printed": javascript("jest", DESCRIBE, scenario=written("jest --verbose", log("jest"))),
    "vitest, printed": javascript(
        "vitest", DESCRIBE, scenario=written("vitest --run --globals --reporter=verbose", log("vitest"))
    ),
    "mocha, printed": javascript(
        "mocha",
        DESCRIBE.replace("process.stderr.write", "console.log"),
        goes_on=False,
        shows="line",
        scenario=written("mocha", log("mocha")),
    ),
}
