"""One small project for each test runner.

Each has the tests `adds`, `later` (skipped) and `moody`. By $MOOD, `moody` passes, fails, ends the
process with status 0 (`exit`), or kills it (`crash`).
"""

from typing import NamedTuple


class Project(NamedTuple):
    needs: str
    """A program on PATH."""
    command: str
    result: dict
    files: dict


PYTHON = """\
import os, unittest

class Sums(unittest.TestCase):
    def test_adds(self):
        '''A docstring takes a line of its own.'''
        print("some output", flush=True)

    @unittest.skip("not yet")
    def test_later(self): ...

    def test_moody(self):
        mood = os.environ["MOOD"]
        if mood == "exit": os._exit(0)
        if mood == "crash": os.abort()
        for size in (1, 2):
            with self.subTest(size=size):
                self.assertEqual(mood, "pass")
"""
DJANGO = {
    "settings.py": "SECRET_KEY = 'none'\n"
    "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}\n",
    "test_sums.py": PYTHON.replace("unittest.TestCase", "__import__('django.test').test.TestCase"),
}
PYTEST = """\
import os, pytest

def test_adds(): print("some output")

@pytest.mark.skip(reason="not yet")
def test_later(): ...

def test_moody():
    mood = os.environ["MOOD"]
    if mood == "exit": os._exit(0)
    if mood == "crash": os.abort()
    assert mood == "pass"
"""
TOX = "[testenv]\nskip_install = true\npass_env = MOOD\ncommands = python -m unittest -v\n"
NOX = "import nox\n@nox.session(python=False)\ndef tests(session): session.run('pytest', '-v')\n"

MOODY_JS = """\
const moody = () => {
  const mood = process.env.MOOD;
  if (mood === "exit") process.exit(0);
  if (mood === "crash") process.kill(process.pid, "SIGKILL");
  return mood === "pass";
};
"""
DESCRIBE = (
    MOODY_JS
    + """\
describe("sums", () => {
  it("adds", () => { console.log("some output"); });
  it.skip("later", () => {});
  it("moody", () => { if (!moody()) throw new Error("bad mood"); });
});
"""
)
NODE = 'const { describe, it } = require("node:test");\n' + DESCRIBE
AVA = f"""import test from "ava";\n{MOODY_JS}
test.serial("adds", (t) => t.pass());
test.serial.skip("later", (t) => t.pass());
test.serial("moody", (t) => t.true(moody()));
"""
TAP = f"""const t = require("tap");\n{MOODY_JS}
t.test("sums", async (t) => {{
  t.pass("adds");
  t.test("later", {{ skip: true }}, async () => {{}});
  await t.test("inner", async (t) => t.ok(moody(), "moody"));
}});
"""

MOODY_RUBY = """\
def moody
  exit!(0) if ENV["MOOD"] == "exit"
  Process.kill("KILL", Process.pid) if ENV["MOOD"] == "crash"
  ENV["MOOD"]
end
"""
RUBY = (
    MOODY_RUBY
    + """\
require "%s"
class SumsTest < %s
  def test_adds; puts "some output"; assert true; end
  def test_later; %s "not yet"; end
  def test_moody; assert_equal "pass", moody; end
end
"""
)
RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\n'
RSPEC = (
    MOODY_RUBY.replace("exit!", "exit")
    + """\
RSpec.describe "sums" do
  it("adds") { puts "some output" }
  xit("later") {}
  it("moody") { expect(moody).to eq "pass" }
end
"""
)
PERL = {
    "t/a.t": 'use Test::More;\nsubtest adds => sub { ok 1; ok 1; done_testing };\nwarn "some output";\n'
    'SKIP: { skip "later", 1 }\ndone_testing;\n',
    "t/b.t": 'use Test::More tests => 1;\nexit 0 if $ENV{MOOD} eq "exit";\n'
    'kill "KILL", $$ if $ENV{MOOD} eq "crash";\nis $ENV{MOOD}, "pass", "moody";\n',
    "t/none.t": 'use Test::More skip_all => "not here";\n',
}

# These runners take a whole program for a test, so one that exits 0 has passed.
SCRIPTS = {
    "adds.sh": "#!/bin/sh\necho some output\n",
    "later.sh": "#!/bin/sh\nexit 77\n",
    "moody.sh": '#!/bin/sh\n[ "$MOOD" = crash ] && kill -9 $$\n[ "$MOOD" != fail ]\n',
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


PROJECTS = {
    "unittest": Project("python3", "python3 -m unittest -v", log("unittest"), {"test_sums.py": PYTHON}),
    "django": Project(
        "django-admin", "django-admin test -v 2 --settings settings --pythonpath .", log("unittest"), DJANGO
    ),
    "tox": Project("tox", "tox -e py", log("unittest"), {"tox.ini": TOX, "test_sums.py": PYTHON}),
    "nox": Project("nox", "nox", log("pytest"), {"noxfile.py": NOX, "test_sums.py": PYTEST}),
    "pytest-ctrf": Project("pytest", "pytest --ctrf {out}/report", report("ctrf"), {"test_sums.py": PYTEST}),
    "node": Project("node", "node --test --test-reporter=tap", log("tap"), {"sums.test.js": NODE}),
    "mocha": Project("mocha", "mocha", log("mocha"), {"test/sums.js": DESCRIBE}),
    "mocha-xunit": Project(
        "mocha",
        "mocha --reporter=xunit --reporter-option output={out}/report",
        report("junit"),
        {"test/sums.js": DESCRIBE},
    ),
    "vitest": Project(
        "vitest",
        "vitest --run --globals --reporter=json --outputFile.json={out}/report",
        report("jest-json"),
        {"sums.test.js": DESCRIBE, "package.json": "{}"},
    ),
    "ava": Project("ava", "ava --tap", log("tap"), {"test.mjs": AVA, "package.json": "{}"}),
    "tap": Project(
        "tap",
        "tap --reporter=tap --disable-coverage --allow-empty-coverage",
        log("tap"),
        {"test/sums.js": TAP, "package.json": "{}"},
    ),
    "minitest": Project(
        "rake",
        "rake test TESTOPTS=-v",
        log("minitest"),
        {"Rakefile": RAKEFILE, "test/sums_test.rb": RUBY % ("minitest/autorun", "Minitest::Test", "skip")},
    ),
    "test-unit": Project(
        "rake",
        "rake test TESTOPTS=-v",
        log("test-unit"),
        {"Rakefile": RAKEFILE, "test/sums_test.rb": RUBY % ("test/unit", "Test::Unit::TestCase", "omit")},
    ),
    "rspec": Project(
        "rspec",
        "rspec --format progress --format json --out {out}/report",
        report("rspec-json"),
        {"spec/sums_spec.rb": RSPEC},
    ),
    "prove": Project("prove", "prove -v t", log("tap"), PERL),
    "ctest": Project(
        "ctest",
        "cmake -B build && ctest --test-dir build --output-on-failure",
        log("ctest"),
        SCRIPTS | {"CMakeLists.txt": CMAKE},
    ),
    "meson": Project(
        "meson",
        "meson setup build && meson test -C build --print-errorlogs",
        log("meson"),
        SCRIPTS | {"meson.build": MESON},
    ),
    "automake": Project(
        "automake", "autoreconf -i && ./configure && make check", log("automake"), SCRIPTS | AUTOMAKE
    ),
}
