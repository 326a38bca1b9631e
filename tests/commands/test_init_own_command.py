"""`init` keeps the project's own way of testing."""

import json
import os
import sys
import tomllib

import pytest

from evidence.commands.init.command import init
from evidence.model.config_file import parse_config
from tests.commands.test_init import commands

SITE = ".venv/lib/python3/site-packages"
PYTHON = {".gitignore": ".venv\n", "pyproject.toml": "", "tests/test_a.py": "def test_a(): pass"}
PYTHON |= dict.fromkeys(
    [".venv/pyvenv.cfg", f"{SITE}/pytest/a", f"{SITE}/coverage/a", f"{SITE}/django/a"], ""
)


def written(repo, files):
    repo.write(files)
    notes = init(repo.path).notes
    data = (repo.path / "evidence.toml").read_bytes()
    parse_config(data)
    return tomllib.loads(data.decode()) | {"notes": "\n".join(notes)}


def own_words(scenario):
    """The commands, less the options that make a runner report."""
    starts = (" --junitxml", " --continue-on", " --noinput", " --ci", " --run", " --tap", " --log-junit")
    texts = [text.replace(" '--", " --") for text in commands(scenario)]
    return [min((text.partition(start)[0] for start in starts), key=len) for text in texts]


def workflow(*steps, **job):
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"test": {"steps": steps, **job}}})}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Makefile": b"test:\n\tpytest --doctest-modules\n\tcoverage report\n"}, ["make test"]),
        ({"Makefile": b"\xef\xbb\xbfT = pytest\r\ntest: ## Run\r\n\t@$(T) $(ARGS)\r\n"}, ["make test"]),
        ({"Makefile": b"test:\n\tpoetry run pytest -x \\\n\t  tests\n"}, ["pytest -x tests"]),
        ({"Makefile": b"V = .venv\ntest: i\n\t$(V)/bin/pytest a\ni:\n\tpip install -e .\n"}, ["pytest a"]),
        ({"Makefile": b"test:\n\tcd tests && ../.venv/bin/pytest a\n"}, ["cd tests && pytest a"]),
        ({"Makefile": b"test:\n\tpython manage.py test shop\n"}, ["python manage.py test shop"]),
        ({"Makefile": b"test:\n\tdocker compose run web pytest\n"}, ["python -m pytest"]),
        ({"Makefile": b"test:\n\ttox\n"}, ["python -m pytest"]),
        ({"Makefile": b"test:\n\tmake test\n\tpytest\n"}, ["make test"]),
        ({"Makefile": b"test:\n\t./golden\n"}, ["python -m pytest", "make test"]),
        ({"scripts/test.sh": "set -e\nif true; then\n  pytest a\nfi\n"}, ["bash scripts/test.sh"]),
        ({"justfile": "test *args:\n    @pytest a {{ args }}\n"}, ["pytest a"]),
        ({"pyproject.toml": "tool.pdm.scripts.test.cmd = 'pytest {args:a}'"}, ["pytest a"]),
        (
            {
                "tox.ini": "[testenv]\ncommands = django-admin test {posargs:shop}",
                ".venv/bin/django-admin": "",
            },
            ["django-admin test shop"],
        ),
        (
            {
                "tox.ini": "[testenv]\ncommands =\n  coverage run -m pytest {posargs:a}\n"
                "  py27: b\n  coverage xml"
            },
            ["coverage run -m pytest a", "coverage xml"],
        ),
        (workflow({"run": "pip install pytest"}, {"run": "pip install .\npytest a  # all"}), ["pytest a"]),
        (workflow({"run": "pytest a", "working-directory": "./tests"}), ["cd tests && pytest a"]),
        (
            workflow({"run": "pytest a"}, defaults={"run": {"working-directory": "tests"}}),
            ["cd tests && pytest a"],
        ),
        (workflow({"run": "pytest b", "if": "runner.os == 'Windows'"}, {"run": "pytest a"}), ["pytest a"]),
        (workflow({"run": "pytest a | tee log"}), ["pytest a"]),
        (workflow({"run": "python -W error -m slipcover -m pytest"}), ["python -m pytest"]),
        ({"tox.ini": "[testenv]\ncommands =\n pytest a \\\n {posargs}\n pytest b"}, ["pytest a", "pytest b"]),
        (workflow({"run": "pytest $PART"}), ["python -m pytest"]),
        (workflow({"with": {"repository": "a/b"}}, {"run": "pytest a"}), ["python -m pytest"]),
        (
            {".github/workflows/a.yml": "on: [schedule]\njobs: {a: {steps: [run: pytest a]}}"},
            ["python -m pytest"],
        ),
        (workflow({"run": "pytest ${{ matrix.part }}"}), ["python -m pytest"]),
        (
            {".github/workflows/a.yml": "jobs: [", ".github/workflows/b.yml": "jobs: {a: 3}"},
            ["python -m pytest"],
        ),
    ],
)
def test_a_python_project_is_tested_as_its_own_scripts_say(repo, files, expected):
    found = own_words(written(repo, PYTHON | files)["scenarios"]["test"])
    assert found == expected


def test_a_command_whose_plugin_is_missing_is_not_followed_and_init_says_so(repo):
    config = written(repo, PYTHON | workflow({"run": "pytest --cov a"}))
    assert own_words(config["scenarios"]["test"]) == ["python -m pytest"]
    assert "ci.yml` is not followed" in config["notes"]


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": b"export MODE = a b\ntest:\n\tpoetry run pytest\n"},
        {"tox.ini": "[testenv]\nsetenv =\n  MODE = a b\n  X = {envtmpdir}\ncommands = pytest"},
        workflow({"run": "MODE='a b' DATABASE_URL=postgres://ci/${{ matrix.db }} pytest"}),
        workflow({"run": "pytest"}, env={"MODE": "a b", "DB_HOST": "db", "KEY": "${{ secrets.KEY }}"}),
    ],
)
def test_the_commands_variables_are_kept_but_not_those_of_cis_services(repo, files):
    assert written(repo, PYTHON | files)["scenarios"]["test"]["env"] == {"MODE": "a b"}


def test_make_runs_whole_reports_its_tests_and_its_linter_is_judged_apart(repo, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    files = {
        "Makefile": b"test: lint\n\tpython -m pytest --doctest-modules\nlint:\n\t! grep -r TODO app.py\n",
        "app.py": '"""\n>>> 6 * 7\n42\n"""\n',
        "test_a.py": "def test_a(): pass",
    }
    config = written(repo, files)
    assert [commands(each) for each in config["scenarios"].values()] == [["make -o lint test"], ["make lint"]]
    repo.commit({"app.py": files["app.py"] + "# TODO\n"})
    assert repo.run("test").manifest["passed"] == "2"
    assert repo.run("lint").verdicts == ("FAIL", "VERIFIED")


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        (
            {"test": "xo && ava && tsd"},
            {"test": ["npm exec --no -- ava"], "lint": ["npm exec --no -- xo", "npm exec --no -- tsd"]},
        ),
        (
            {"pretest": "npm run style", "style": "./a", "test": "jest", "posttest": "npm audit"},
            {
                "test": ["npm test --ignore-scripts --"],
                "lint": ["npm run pretest"],
                "online": ["npm run posttest"],
            },
        ),
        ({"pretest": "tsc", "test": "jest", "posttest": "rm a"}, {"test": ["npm test --"]}),
        (
            {"test": "run-s test:*", "test:lint": "./a", "test:unit": "jest"},
            {"test": ["npm run test:unit --"], "lint": ["npm run test:lint"]},
        ),
        ({"test": "npm run unit -- --coverage", "unit": "jest"}, {"test": ["npm run unit -- --coverage"]}),
        ({"test": "npm run unit", "unit": "npm test"}, {"test": ["npm test"]}),
    ],
)
def test_each_part_of_a_test_script_is_in_some_capability(repo, scripts, expected):
    manifest = {"scripts": scripts, "devDependencies": dict.fromkeys(["xo", "ava", "tsd", "jest"], "*")}
    config = written(repo, {"package.json": json.dumps(manifest)})
    assert {name: own_words(each)[1:] for name, each in config["scenarios"].items()} == expected
    optional = [name for name, each in config["capabilities"].items() if each.get("required") is False]
    assert optional == ["online"] * ("online" in expected)


def test_a_workspace_keeps_the_linter_that_stands_before_its_members_tests(repo):
    top = {"workspaces": ["a"], "scripts": {"test": "npm run lint && npm test -ws", "lint": "eslint ."}}
    files = {"package.json": json.dumps(top), "a/package.json": '{"scripts": {"test": "jest"}}'}
    found = written(repo, files)["scenarios"]
    assert [own_words(each)[1:] for each in found.values()] == [["cd a && npm test --"], ["npm run lint"]]


def test_install_scripts_run_again_unless_they_only_install_hooks(repo):
    scripts = {"postinstall": "node generate.js", "prepare": "husky", "test": "node --test"}
    found = written(repo, {"package.json": json.dumps({"scripts": scripts})})["scenarios"]["test"]
    assert commands(found) == ["npm run postinstall", "npm test"]


def test_composers_script_is_followed_and_its_autoloader_is_made_again(repo):
    scripts = {"test": ["Composer\\Config::disableProcessTimeout", "@cs", "phpunit -c a.xml"], "cs": "phpcs"}
    files = {"composer.json": json.dumps({"scripts": scripts}), "phpunit.xml": "", ".gitignore": "vendor/"}
    found = written(repo, files | {"vendor/bin/phpunit": ""})["scenarios"]
    assert own_words(found["test"]) == ["composer dump-autoload", "vendor/bin/phpunit -c a.xml"]
    assert (commands(found["lint"])[1], found["test"]["copy"]) == ("composer run-script cs", ["vendor"])


def test_cargos_options_go_before_those_of_the_test_binary(repo):
    files = {"Cargo.toml": ""} | workflow({"run": "cargo test --all-features -- --include-ignored"})
    found = written(repo, files)["scenarios"]["test"]
    assert commands(found) == ["cargo test --all-features --no-fail-fast -- --include-ignored"]


@pytest.fixture(autouse=True)
def _toolchains(tmp_path_factory, monkeypatch):
    """`init` follows a command only if its program is installed. It does not start it."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("go", "cargo"):
        (folder / name).touch(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")


def test_go_reports_through_make(repo):
    found = written(repo, {"go.mod": "", "a_test.go": "", "Makefile": b"test:\n\tgo test -race ./...\n"})
    scenario = found["scenarios"]["test"]
    assert (commands(scenario), scenario["env"]) == (["make test"], {"GOFLAGS": "-count=1 -json"})


def test_uv_gets_the_python_and_the_extras_of_the_checkout(repo, tmp_path, monkeypatch):
    (tmp_path / "uv").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    extras = "[project.optional-dependencies]\ntest = ['pytest']\nweb = ['Flask-Login>1']\ngpu = ['torch']"
    files = {"uv.lock": "", "pyproject.toml": extras, ".venv/pyvenv.cfg": "uv = 1"}
    files |= {".venv/bin/python": "#!/bin/sh\necho 3.12", f"{SITE}/flask_login-2.dist-info/a": ""}
    scenario = written(repo, PYTHON | files)["scenarios"]["test"]
    assert own_words(scenario) == ["uv run --locked --extra web --extra test python -m pytest"]
    assert scenario["env"] == {"UV_PYTHON": "3.12"}


def test_ignored_settings_are_copied_but_an_environment_of_that_name_is_not(repo):
    files = {"go.mod": "", ".gitignore": ".env*", ".env.test": "A=1", ".env/pyvenv.cfg": ""}
    assert written(repo, files)["scenarios"]["test"]["copy"] == [".env.test"]


def test_a_command_with_no_reader_names_its_test_files(repo):
    config = written(repo, {"Makefile": b"test:\n\tfor t in t/*; do sh $$t; done\n", "t/a.sh": "", "a.c": ""})
    assert commands(config["scenarios"]["test"]) == ["make test"]
    assert config["capabilities"]["tests"]["test_files"] == ["t/"]


def test_the_test_commands_of_other_jobs_are_named(repo):
    jobs = {"integration": {"steps": [{"run": "pytest b"}]}, "unit": {"steps": [{"run": "pytest a"}]}}
    config = written(repo, PYTHON | {".github/workflows/ci.yml": json.dumps({"jobs": jobs})})
    assert own_words(config["scenarios"]["test"]) == ["pytest a"]
    assert "if you need it: pytest b" in config["notes"]


def test_a_make_target_whose_program_is_missing_is_not_run_and_init_says_so(repo):
    config = written(repo, PYTHON | {"Makefile": b"test:\n\tvenv/bin/retired-runner tests\n"})
    assert own_words(config["scenarios"]["test"]) == ["python -m pytest"]
    assert "`make test` is not followed" in config["notes"]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("SHOP_DATABASE", {"shop/settings.py": "NAME = os.environ['SHOP_DATABASE']"}),
        ("SHOP_DATABASE", {"shop/config.py": "class Settings:\n    SHOP_DATABASE: str"}),
        ("SHOP_DATABASE", {".env.example": "SHOP_DATABASE=x"}),
        ("PGHOST", {}),
    ],
)
def test_a_variable_that_only_the_settings_read_is_passed(repo, monkeypatch, name, files):
    monkeypatch.setenv(name, "shop")
    repo.commit(PYTHON | files)
    assert name in written(repo, {})["scenarios"]["test"]["pass_env"]


def test_a_runner_that_is_only_outside_the_environment_is_not_used(repo, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    files = {".gitignore": ".venv", ".venv/pyvenv.cfg": "", "test_a.py": "import unittest"}
    found = written(repo, files | workflow({"run": "pytest"}))["scenarios"]["test"]
    assert commands(found) == ["python -m unittest discover -v"]


@pytest.mark.parametrize("call", ["cd web && npm test", "npm --prefix web test"])
def test_the_part_of_a_command_that_tests_another_project_is_left_to_its_scenario(repo, call):
    files = {"Makefile": f"test:\n\t{call}\n\tpytest a\n".encode()}
    found = written(repo, PYTHON | files | {"web/package.json": '{"scripts": {"test": "jest"}}'})["scenarios"]
    assert (own_words(found["test"]), own_words(found["test-web"])) == (
        ["pytest a"],
        ["cd web && npm test --"],
    )


def test_a_project_below_gets_a_scenario_where_the_tops_command_may_not_reach_it(repo):
    files = {"Makefile": b"test:\n\tpytest tests\n", "api/setup.py": "", "api/test_b.py": ""}
    assert {"test", "test-api"} <= written(repo, PYTHON | files)["scenarios"].keys()


def test_each_member_of_a_uv_workspace_is_tested_as_its_job_does(repo):
    jobs = {name: {"steps": [{"run": "uv run pytest", "working-directory": name}]} for name in "ab"}
    files = {f"{name}/{file}": "" for name in "ab" for file in ("pyproject.toml", "test_a.py")}
    files |= {"pyproject.toml": "[tool.uv.workspace]", "uv.lock": 'name = "pytest"'}
    config = written(repo, files | {".github/workflows/ci.yml": json.dumps({"jobs": jobs})})
    assert [text[:4] for text in commands(config["scenarios"]["test"])] == ["cd a", "cd b"]


def test_make_reports_under_uv(repo, tmp_path, monkeypatch):
    (tmp_path / "uv").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    files = {"uv.lock": "", "pyproject.toml": "", "test_a.py": "", "Makefile": b"test:\n\tuv run pytest\n"}
    scenario = written(repo, files)["scenarios"]["test"]
    assert scenario["command"][-2:] == ["make", "test"] and "junit" in scenario["env"]["PYTEST_ADDOPTS"]


def test_a_test_script_that_only_lints_is_not_passed_off_as_counted(repo):
    config = written(repo, {"package.json": '{"scripts": {"test": "eslint ."}}'})
    assert "result" not in config["scenarios"]["test"] and "runs no tests" in config["notes"]


def test_prismas_client_is_made_from_the_snapshots_schema(repo):
    manifest = json.dumps({"scripts": {"test": "jest"}, "devDependencies": {"prisma": "*"}})
    found = written(repo, {"package.json": manifest, "prisma/schema.prisma": ""})["scenarios"]["test"]
    assert commands(found)[:2] == ["npm ls", "npm exec --no -- prisma generate"]


def test_go_gets_its_options_directly_where_another_go_command_would_read_the_variable(repo):
    makefile = b"ALL = $(shell go list ./...)\ntest:\n\tgo test $(ALL)\n"
    found = written(repo, {"go.mod": "", "a_test.go": "", "Makefile": makefile})["scenarios"]["test"]
    assert commands(found) == ["go test $(go list ./...) -count=1 -json"]


def test_a_script_that_cannot_be_taken_apart_is_counted_from_what_bats_prints(repo):
    files = {"test/a.bats": "", "test/run": "#!/bin/sh\nif true; then :; fi\nexec bats test\n"}
    scenario = written(repo, files)["scenarios"]["test"]
    assert (commands(scenario), scenario["result"]) == (["./test/run"], {"format": "tap"})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (workflow({"run": "pytest a\ntwine upload dist/*"}), ["pytest a"]),
        (workflow({"run": "python manage.py flush && pytest a && git push && ./deploy"}), ["pytest a"]),
        (workflow({"run": "rm -rf ~/.cache\nmkdir r\npytest a"}), ["mkdir r", "pytest a"]),
        (workflow({"run": "make ci"}) | {"Makefile": b"ci:\n\tpytest a\n\tscp a b:\n"}, ["pytest a"]),
        (workflow({"run": "pytest a\nif true; then\n git push\nfi"}), ["python -m pytest"]),
        (workflow({"run": "pytest a || git push"}), ["python -m pytest"]),
        (workflow({"run": "env a install pytest"}, {"run": "pytest a"}), ["pytest a"]),
        (workflow({"run": "ssh staging pytest a"}), ["python -m pytest"]),
        ({"justfile": "test-publish:\n    pytest a\n    git push\n"}, ["python -m pytest"]),
    ],
)
def test_nothing_is_taken_over_that_could_act_outside_the_snapshot(repo, files, expected):
    assert own_words(written(repo, PYTHON | files)["scenarios"]["test"]) == expected


def test_a_command_of_a_workflow_that_is_left_out_is_named(repo):
    config = written(repo, {"Cargo.toml": ""} | workflow({"run": "cargo test && cargo publish"}))
    assert commands(config["scenarios"]["test"]) == ["cargo test --no-fail-fast"]
    assert "`cargo publish` is left out" in config["notes"]


MAVEN = {"pom.xml": "", "mvnw": "#!/bin/sh\nif true; then exec java; fi", "src/test/A.java": ""}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (MAVEN | {"Makefile": b"test:\n\t./mvnw -P slow verify\n"}, "./mvnw -P slow verify -B"),
        (MAVEN | workflow({"run": "./mvnw -B package --file pom.xml"}), "./mvnw -B package --file pom.xml"),
        (MAVEN | workflow({"run": "./mvnw verify deploy"}), "./mvnw -B test"),
        (MAVEN | workflow({"run": "./mvnw package -DskipTests"}), "./mvnw -B test"),
        (
            {"build.gradle": "", "gradlew": "#!/bin/sh"} | workflow({"run": "./gradlew check"}),
            "./gradlew check --no-daemon --no-build-cache --console=plain --continue"
            " --init-script={out}/guard.gradle",
        ),
        ({"t/a.t": "", "Makefile": b"test:\n\tprove -l t xt\n"}, "prove -l t xt -v --merge"),
        ({"test/a_test.rb": "", "Makefile": b"test:\n\tbin/rake test SLOW=1\n"}, "make test"),
    ],
)
def test_java_perl_and_minitest_projects_are_tested_as_their_own_scripts_say(repo, files, expected):
    scenario = written(repo, files)["scenarios"]["test"]
    [test] = [step for step in scenario.get("steps", [scenario]) if "setup" not in step]
    assert commands(test) == [expected] and "result" in test


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (workflow({"run": "go test -run 'A|B' ./..."}), "go test -run A|B ./..."),
        ({"Makefile": b"test:\n\tgo test `go list ./... | grep a`\n"}, "go test `go list ./... | grep a`"),
    ],
)
def test_a_bar_inside_an_argument_is_no_pipe(repo, files, expected):
    scenario = written(repo, {"go.mod": "", "a_test.go": ""} | files)["scenarios"]["test"]
    assert commands(scenario) == [f"{expected} -count=1 -json"]


@pytest.mark.parametrize("ending", ["&& echo done", "&& cd ..", "# all of them"])
def test_a_runners_options_do_not_go_to_what_follows_it_in_a_script(repo, ending):
    manifest = json.dumps({"scripts": {"test": f"mocha {ending}"}})
    assert (
        "mocha --reporter=xunit"
        in commands(written(repo, {"package.json": manifest})["scenarios"]["test"])[-1]
    )


def test_rubys_tests_are_listed_by_name_without_a_rakefile(repo):
    assert written(repo, {"test/a_test.rb": ""})["scenarios"]["test"]["command"][-2:] == ["--", "-v"]


CMAKE, MESON = {"CMakeLists.txt": "enable_testing()"}, {"meson.build": "test('a', a)"}


@pytest.mark.parametrize(
    ("files", "makefile", "format"),
    [
        (CMAKE, b"test: all\n\tcd b && ctest\nall:\n\tcmake -B b -DA=1\n\tcmake --build b\n", "ctest"),
        (MESON, b"test:\n\tmeson setup b -Da=1\n\tninja -C b test\n", "meson"),
        (
            {"configure.ac": "", "Makefile.am": "TESTS = a"},
            b"test:\n\tautoreconf -i\n\tcd b && ../configure --enable-a\n\t$(MAKE) -C b check\n",
            "automake",
        ),
    ],
)
def test_a_makefile_that_wraps_the_build_is_run_whole(repo, files, makefile, format):
    found = written(repo, files | {"Makefile": makefile})["scenarios"]["test"]
    assert (commands(found), found["result"]) == (["make test"], {"format": format})


@pytest.mark.parametrize("recipe", [b"cmake --build b && ctest", b"cmake . && sudo make install && ctest"])
def test_a_wrapper_that_needs_a_build_folder_or_the_machine_is_not_followed(repo, recipe):
    found = written(repo, CMAKE | {"Makefile": b"test:\n\t" + recipe})["scenarios"]["test"]
    assert commands(found)[0] == "cmake -S . -B build"


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("npm ci\nnpm test", "npm test --"),
        ("npm run test -- --forceExit", "npm test -- --forceExit"),
        ("npm test --if-present", "npm test --"),
        ("npm test -- --shard=1/2", "npm test --"),
        ("npm test -- --project=${{ matrix.part }}", "npm test --"),
    ],
)
def test_a_node_script_gets_the_variables_and_options_of_its_workflow(repo, run, expected):
    files = workflow({"run": run, "env": {"TZ": "UTC", "DB_HOST": "db"}})
    found = written(repo, files | {"package.json": '{"scripts": {"test": "jest"}}'})["scenarios"]["test"]
    assert (own_words(found), found["env"]) == ([expected], {"TZ": "UTC"})


def test_nodes_reporters_join_the_workflows_node_options(repo):
    files = workflow({"run": "NODE_OPTIONS=--expose-gc npm test"})
    found = written(repo, files | {"package.json": '{"scripts": {"test": "node --test"}}'})["scenarios"]
    assert found["test"]["env"]["NODE_OPTIONS"].startswith("--expose-gc --test-reporter=tap")


@pytest.mark.parametrize(
    ("script", "step"),
    [
        ("TZ=UTC npm test -ws", {}),
        ("npm test -ws", {"run": "npm test", "env": {"TZ": "UTC"}}),
        ("", {"run": "TZ=UTC npm run test --workspaces"}),
        ("", {"run": "TZ=UTC npm test", "working-directory": "a"}),
    ],
)
def test_a_workspaces_members_get_the_variables_of_what_calls_them(repo, script, step):
    top = json.dumps({"workspaces": ["a"], "scripts": {"test": script}})
    files = {"package.json": top, "a/package.json": '{"scripts": {"test": "jest"}}'}
    found = written(repo, files | workflow(step))["scenarios"]["test"]
    assert (own_words(found)[1:], found["steps"][1]["env"]) == (["cd a && npm test --"], {"TZ": "UTC"})


@pytest.mark.parametrize(
    ("test", "run", "expected"),
    [
        ("jest", "npm ci\nnpm run test-unit", "npm run test-unit --"),
        ("jest", "npm run test-unit\nnpm run test-db", "npm test --"),
        ("jest", "npm run test-unit\nnpm test", "npm test --"),
        ("npm run test-unit && jest db", "npm run test-unit", "npm exec --no -- jest db"),
    ],
)
def test_the_unit_script_is_taken_only_where_ci_runs_it_in_place_of_test(repo, test, run, expected):
    scripts = {"test": test, "test-unit": "jest unit", "test-db": "jest db"}
    manifest = json.dumps({"scripts": scripts, "devDependencies": {"jest": "*"}})
    found = written(repo, workflow({"run": run}) | {"package.json": manifest})["scenarios"]["test"]
    assert own_words(found)[-1] == expected


@pytest.mark.parametrize("is_own", [False, True])
def test_a_password_is_passed_only_if_the_project_publishes_it(repo, monkeypatch, is_own):
    monkeypatch.setenv("SHOP_URL", f"postgres://shop:{'Zr4' * is_own}shopword@localhost:5455/shop")
    repo.commit(PYTHON | {".envrc.example": "export SHOP_URL=postgres://shop:shopword@localhost/shop"})
    assert ("SHOP_URL" in written(repo, {})["scenarios"]["test"].get("pass_env", [])) != is_own
