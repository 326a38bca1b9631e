import pytest

from evidence.rules.inline_tests import joined, split_rust
from evidence.rules.manifest_changes import HOLDS_RUNNER_SETTINGS, changes_packages, changes_runner_settings
from evidence.rules.test_files import by_convention, conventional_pathspecs, moved_with

TESTS = """
    conftest.py pytest.ini tests/data/a.json tests/helpers.py pkg/core/tests/test_a.py
    pkg/core/tests/util.py web/test/a.js web/src/a.test.tsx web/index.test-d.ts web/vitest.config.mts
    web/.mocharc.yml web/src/__snapshots__/a.snap web/src/__mocks__/fs.js web/test/fixtures/p/package.json
    a_test.go testdata/in.txt internal/teststructs/s.go src/foo/tests.rs spec/a_spec.rb spec/spec_helper.rb
    lib/src/test/java/ATest.java lib/src/test/resources/a.xml t/a.sh App.Tests/Helper.cs phpunit.xml.dist
    fixtures/out.txt tests/expected/requirements.txt pkg/sum.approved.txt
    pkg/test_fixtures/a.txt Tests/a.txt test-d/a.ts specs/a_spec.rb specs/a.txt e2e/a.cy.js e2e/a.txt
    tests/requirements/notes.md
"""
CODE = """
    pyproject.toml setup.cfg tox.ini tests/requirements.txt web/package.json web/vite.config.ts README.md
    pkg/testing/util.py django/test/client.py api/spec/openapi.yaml src/contest.py src/latest.py
    shop/fixtures/taxes.json src/ABTest.java App.Tests/App.Tests.csproj src/lib.rs
    tests/requirements/dev.txt tests/requirements/dev.in
"""


def test_the_conventions_know_tests_from_what_ships():
    assert by_convention((TESTS + CODE).split()) == set(TESTS.split())


def test_a_change_cannot_turn_a_package_into_tests():
    before = ["django/test/client.py"]
    assert by_convention(before, [*before, "django/test/test_a.py"]) == {"django/test/test_a.py"}


def test_a_project_below_a_test_folder_is_not_all_tests():
    paths = ["tests/tool/app.py", "tests/tool/test_app.py"]
    assert by_convention(paths, root="tests/tool/") == {"tests/tool/test_app.py"}


def test_init_is_given_folders_and_single_files():
    paths = ["Makefile", "t/a.sh", "t/b.sh", "test_[x].c"]
    assert conventional_pathspecs(paths) == [":(literal)test_[x].c", "t/"]


def test_files_that_git_did_not_pair_follow_their_folder():
    moves = moved_with(["test/a/b.js", "test/data.json"], {"test/a/b.js": "spec/a/b.js"})
    assert moves == {"test/a/b.js": "spec/a/b.js", "test/data.json": "spec/data.json"}


@pytest.mark.parametrize(
    "tests",
    [
        "#[cfg(test)]\nmod tests {\n    fn a() {}\n}",
        "#[cfg(test)]\r\nmod tests {\r\n}",
        "/// Why.\n#[allow(unused)]\n#[cfg(all(test, unix))]\npub(crate) mod checks { }",
        '#[cfg(test)]\nmod tests {\n  const A: &str = r#"\n}"\n"#; '
        "const B: char = '}'; // }\n  fn f<'a>(_: &'a u8) {}\n}",
        "#[cfg(test)]\nmod tests;",
        "#[test]\n#[should_panic]\nfn adds() { if a { b } }",
        '#[cfg(unix)]\n#[tokio::test(flavor = "x")]\nasync fn adds() {}',
    ],
)
def test_a_rust_test_module_is_split_off_wherever_it_stands(tests):
    assert split_rust(f"fn a() {{}}\n\n{tests}\n".encode()) == (b"fn a() {}", tests.encode())
    assert split_rust(f"fn a() {{}}\n{tests}\nfn b() {{}}\n".encode()) == (
        b"fn a() {}\nfn b() {}",
        tests.encode(),
    )


@pytest.mark.parametrize(
    "code",
    [
        "#[cfg(not(test))]\nmod real { }",
        "#[cfg(test)]\nfn helper() {}",
        "#[cfg(test)]\nmod support;",
        "#[cfg(test)]\n#[macro_use]\nmod macros { }",
        'const A: &str = "\n#[cfg(test)]\nmod tests { }";',
        "/*\n#[cfg(test)]\nmod tests { }\n*/",
    ],
)
def test_other_rust_stays_code(code):
    assert split_rust(code.encode()) == (code.encode(), b"")


def test_the_projects_own_version_is_no_change_of_packages():
    manifest = b'[package]\nversion = "1.0.0"\n[dependencies.a]\nversion = "2.0"\n'
    lock = b'version = 4\n[[package]]\nname = "a"\nversion = "2.0.1"\n[[package]]\nversion = "1.0.0"\n'
    assert not changes_packages([(text, text.replace(b"1.0.0", b"1.1.0")) for text in (manifest, lock)])
    for text in (manifest, lock):
        assert changes_packages([(text, text.replace(b"2.0", b"2.1"))])
        assert changes_packages([(b"", text)]) and changes_packages([(text, b"")])
    assert not changes_packages([(b"six\n", b"six\r\n")])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("web/package.json", b'{"jest": {"roots": ["old"]}, "dependencies": {"a": "1"}}'),
        ("pyproject.toml", b'project.dependencies = ["a==1"]\ntool.pytest.ini_options.addopts = "-k old"'),
        ("setup.cfg", b"[tool:pytest]\naddopts = -k old\n[options]\ninstall_requires = a==1\n"),
    ],
)
def test_a_runners_settings_are_told_from_the_rest_of_a_manifest(path, text):
    assert changes_runner_settings(path, text, text.replace(b"old", b"new"))
    assert not changes_runner_settings(path, text, text.replace(b"1", b"2"))


def test_a_nested_test_module_stays_with_its_code_and_the_parts_join_again():
    code, tests = b"mod inner {\n#[cfg(test)]\nmod tests {}\n}", b"#[test]\nfn works() {}"
    assert split_rust(joined(code, tests)) == (code, tests)
    assert (joined(code, b""), joined(b"", tests)) == (code + b"\n", tests + b"\n")


@pytest.mark.parametrize(
    ("name", "before", "after", "expected"),
    [
        ("package.json", b'{"scripts": {"test": "a"}}', b'{"scripts": {"test": "b"}}', True),
        ("package.json", b'{"scripts": {"build": "a"}}', b'{"scripts": {"build": "b"}}', False),
        ("package.json", b"", b'{"jest": {}}', False),
        ("package.json", b'{"jest": {}}', b"", False),
        ("tox.ini", b"", b"[pytest]\naddopts = -k a", True),
        ("tox.ini", b"[tox]\nenvlist = a", b"[tox]\nenvlist = b", False),
        ("vite.config.js", b"a", b"b", True),
        *(
            ("package.json", b"{}", b'{"%s": {}}' % runner, True)
            for runner in (b"jest", b"mocha", b"ava", b"tap", b"vitest")
        ),
    ],
)
def test_which_edits_may_leave_out_a_test(name, before, after, expected):
    assert HOLDS_RUNNER_SETTINGS.search(name)
    assert changes_runner_settings(name, before, after) is expected


@pytest.mark.parametrize(
    ("renames", "expected"),
    [
        ({}, {}),
        ({"t/u/test_a.py": "s/test_b.py"}, {"t/u/test_a.py": "s/test_b.py"}),
        ({"t/u/data": "s/other"}, {}),
        ({"t/u/data": "x/y/t/u/data"}, {"t/u/data": "x/y/t/u/data", "t/u/test_a.py": "x/y/t/u/test_a.py"}),
        ({"t/u/data": "data"}, {"t/u/data": "data", "t/u/test_a.py": "test_a.py"}),
    ],
)
def test_a_test_follows_its_own_rename_and_any_other_file_only_a_move_of_its_folder(renames, expected):
    assert moved_with(["t/u/test_a.py", "t/u/data"], renames) == expected
