"""`init --package`: what it adds to evidence.toml. tests/ecosystems builds real packages with it."""

import json
import tomllib

import pytest

from evidence.commands.init.command import init
from evidence.model.errors import UsageError

WHEEL = {"pyproject.toml": "project.name = 'shop'", "shop/__init__.py": "", "tests/test_a.py": ""}
OWN = b'\xef\xbb\xbf# Mine.\r\n[scenarios.test]\r\ncommand = "true"\r\nvenv = "env"\r\n'
OWN += b'ports = ["db"]\r\nenv = { "A.B" = "1", PYTHONPATH = ".", DB = "{port.db}" }'


def written(repo):
    return tomllib.loads((repo.path / "evidence.toml").read_text("utf-8-sig"))


def test_a_new_file_gets_the_tests_and_the_package(repo):
    repo.write(WHEEL)
    assert repo.ask("init", "--package").status == 0
    assert list(written(repo)["capabilities"]) == ["tests", "package"]
    assert written(repo)["scenarios"]["package"]["products"] == ["{out}/*.whl"]


def test_an_existing_file_keeps_its_bytes_and_lends_its_environment(repo):
    repo.write(WHEEL | {"evidence.toml": OWN})
    assert init(repo.path, package=True).scenarios == {"package": "wheel"}
    data = (repo.path / "evidence.toml").read_bytes()
    assert data.startswith(OWN) and data.count(b"\n") == data.count(b"\r\n")
    scenario = written(repo)["scenarios"]["package"]
    assert (scenario["venv"], scenario["env"]) == ("env", {"A.B": "1"})


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (WHEEL | {"evidence.toml": "[scenarios.package]\ncommand = 'true'"}, "already_exists"),
        (WHEEL | {"evidence.toml": "not toml ["}, "bad_config"),
        (WHEEL | {"evidence.toml": "scenarios = { test = { command = 'true' } }"}, "bad_config"),
        ({"go.mod": "", "evidence.toml": OWN}, "not_found"),
        (
            {"pyproject.toml": "project.name = 'a'\ntool.uv.package = false", "evidence.toml": OWN},
            "not_found",
        ),
    ],
)
def test_a_refusal_leaves_the_file_as_it_was(repo, files, code):
    repo.write(files)
    before = (repo.path / "evidence.toml").read_bytes()
    with pytest.raises(UsageError, match=code):
        init(repo.path, package=True)
    assert (repo.path / "evidence.toml").read_bytes() == before


def test_each_project_of_a_monorepo_gets_its_package(repo):
    web = {"web/package.json": json.dumps({"name": "web", "version": "1.0.0", "scripts": {"test": "jest"}})}
    repo.write({f"api/{name}": text for name, text in WHEEL.items()} | web)
    found = init(repo.path, package=True).scenarios
    assert (found["package-api"], found["package-web"]) == ("wheel", "npm package")


def test_ignored_settings_are_not_put_where_npm_could_pack_them(repo):
    manifest = json.dumps({"name": "web", "version": "1.0.0", "scripts": {"test": "node --test"}})
    repo.write({"package.json": manifest, ".gitignore": ".env", ".env": "A=1"})
    init(repo.path, package=True)
    assert [each.get("copy") for each in written(repo)["scenarios"].values()] == [[".env"], None]


def test_a_tox_projects_wheel_is_installed_with_what_tox_installs(repo):
    deps = "deps =\n  pint>=1  # Latest.\n  -r {toxinidir}/a.txt\n  py38: old\n  {[b]deps}\n"
    files = {".gitignore": ".venv", ".venv/pyvenv.cfg": "", ".venv/lib/python3/site-packages/tox/a": ""}
    repo.write(WHEEL | files | {"tox.ini": f"[testenv]\nextras = web\n{deps}commands = pytest\n"})
    notes = init(repo.path, package=True).notes
    [install] = [each for each in written(repo)["scenarios"]["package"]["steps"] if each["name"] == "install"]
    assert install["command"].strip().endswith("""*.whl)[web]" 'pint>=1' -r ./a.txt pytest""")
    assert not [note for note in notes if "pytest" in note]
