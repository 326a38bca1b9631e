"""`environment_sha256`: it moves with whatever can change an outcome, and with nothing else."""

import os
import shutil

import pytest

from evidence.bundle.check import inspect_bundle
from evidence.bundle.files import Folder
from evidence.model.environment import STEP
from evidence.recorder.fingerprint.part import SurveyCache
from evidence.recorder.fingerprint.survey import Survey
from evidence.recorder.plan import RunOptions, make_plan
from evidence.rules.drift import environment_changes
from evidence.source.dependencies.inventory import Inventory
from evidence.store.project import Project
from tests.packages import install_npm, install_python, make_venv
from tests.support import read_table


def configure(repo, keys, files=None):
    repo.commit(
        {
            "evidence.toml": f"[scenarios.test]\n{keys}\n[capabilities.tests]\nscenario = 'test'\n",
            ".gitignore": ".venv\nnode_modules\ndata\n.yarn\n.pnp.cjs\n",
            **(files or {}),
        }
    )


def today(repo):
    project = Project(repo.path)
    return Survey(
        SurveyCache(project), make_plan(project.parsed, "test", None, RunOptions()), project.head
    ).expected()


def changes(repo, change):
    before = today(repo)
    change()
    after = today(repo)
    said = environment_changes(before, after)
    assert bool(said) == (before.sha256 != after.sha256)
    return said


@pytest.fixture
def site(repo):
    configure(repo, "command = ['python', '-c', 'import flask']\nvenv = '.venv'")
    site = make_venv(repo.path / ".venv")
    install_python(site, "Flask", "3.0.3")
    return site


@pytest.fixture
def modules(repo):
    configure(repo, "command = ['true']\ncopy = ['node_modules']", {"packages/own/package.json": "{}"})
    install_npm(repo.path / "node_modules", "left-pad", "1.3.0")
    return repo.path / "node_modules"


def test_a_run_records_the_digest_that_is_computed_without_running(repo, site):
    done = repo.run()
    assert done.verdicts == ("PASS", "VERIFIED")
    assert done.manifest["environment_sha256"] == today(repo).sha256 != ""
    [row] = read_table(done.path / "dependencies.tsv")
    assert (row["purl"], row["origin"], len(row["sha256"])) == ("pkg:pypi/flask@3.0.3", "venv", 64)
    install_python(site, "Flask", "3.1.0")
    recorded = inspect_bundle(Folder(done.path)).require_valid().environment
    assert environment_changes(recorded, today(repo)) == ["flask 3.0.3 is now 3.1.0"]


def test_a_batch_has_the_digest_of_its_runs(repo, site):
    done = repo.ask("batch", "--scenario", "test", "--runs", "2")
    assert done.manifest["environment_sha256"] == today(repo).sha256


def test_another_folder_and_installer_give_the_same_digest(repo, site, tmp_path):
    clone = repo.clone(tmp_path / "another place")
    other = make_venv(clone.path / ".venv")
    install_python(other, "Flask", "3.0.3", installer="uv")
    (other / "_virtualenv.pth").write_text("import _virtualenv")
    for each, folder, version in ((repo, site, "1.dev1"), (clone, other, "1.dev2")):
        install_python(folder, "own", version, editable=each.path)
    assert today(clone).sha256 == today(repo).sha256


def test_a_script_counts_the_same_however_its_installer_starts_it(repo, tmp_path, monkeypatch):
    configure(repo, "command = ['tool']")
    path, digests = os.environ["PATH"], set()
    starts = {"plain": "#!{}", "with space": "#!/bin/sh\n'''exec' '{}' \"$0\" \"$@\"\n' '''"}
    for folder, start in starts.items():
        install_python(make_venv(tmp_path / folder), "six", "1")
        script = tmp_path / folder / "bin/tool"
        script.write_text(start.format(script.with_name("python")) + "\npass\n")
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{script.parent}:{path}")
        assert [each.name for each in today(repo).packages] == ["six"]
        digests.add(today(repo).sha256)
    assert len(digests) == 1


def test_an_edit_to_an_installed_file_is_seen_and_a_touch_is_not(repo, site):
    module = site / "flask/__init__.py"
    later = (module.stat().st_atime + 5, module.stat().st_mtime + 5)
    assert changes(repo, lambda: os.utime(module, later)) == []

    def edit():
        module.write_text(module.read_text().replace("3", "4"))
        os.utime(module, later)

    assert changes(repo, edit) == ["flask 3.0.3 changed"]
    assert changes(repo, module.unlink) == ["flask 3.0.3 changed"]


def test_a_module_of_no_package_is_seen(repo, site):
    assert changes(repo, (site / "stray.py").touch) == ["the installed file stray.py is new"]


def test_another_project_that_is_installed_editable_is_followed(repo, site, tmp_path):
    (source := tmp_path / "library").mkdir()
    install_python(site, "library", "1", editable=source)
    assert changes(repo, (source / "library.py").touch) == ["library 1 changed"]


@pytest.mark.parametrize("file", ["METADATA", "RECORD"])
@pytest.mark.parametrize("damage", [b"", b"\xff\xfe\x00", None])
def test_damaged_metadata_is_unknown_and_its_files_still_count(repo, site, file, damage):
    path = site / "flask-3.0.3.dist-info" / file
    path.unlink()
    path.write_bytes(damage) if damage is not None else os.mkfifo(path)
    [package] = today(repo).packages
    assert (package.name, package.sha256) == ("flask", "unknown")
    assert changes(repo, (site / "flask/more.py").touch) == ["the installed file flask changed"]


def test_a_run_with_damaged_packages_is_verified(repo, site):
    (site / "flask-3.0.3.dist-info/METADATA").write_text("Name: \t\n")
    (site / os.fsdecode(b"\xff odd\n-1.dist-info")).mkdir()
    assert repo.run().verdicts == ("PASS", "VERIFIED")


def test_python_is_found_behind_a_script_and_a_makefile(repo, tmp_path, monkeypatch):
    site = make_venv(tmp_path / "env")
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin:{os.environ['PATH']}")
    files = {"sub/Makefile": "test:\n\t./go\n", "sub/go": "#!/bin/sh\npython -m unittest\n"}
    configure(repo, "command = 'cd sub && make test'", files)
    assert changes(repo, lambda: install_python(site, "six", "1.16.0")) == ["six 1.16.0 is new"]


@pytest.mark.parametrize(
    "line", ["source {}/bin/activate; python", '. "{}/bin/activate" && python', 'PATH="{}/bin:$PATH" python']
)
@pytest.mark.parametrize("in_a_script", [False, True])
def test_an_environment_that_the_command_activates_counts(repo, tmp_path, line, in_a_script):
    site, line = make_venv(tmp_path / "env"), line.format(tmp_path / "env")
    configure(repo, f"command = '{'./go' if in_a_script else line}'", {"go": f"#!/bin/sh\n{line}\n"})
    assert changes(repo, lambda: install_python(site, "six", "0.1")) == ["six 0.1 is new"]


def test_maven_runs_under_the_java_of_java_home(repo):
    javas = {f"../jdk{n}/bin/java": f"#!/bin/sh\necho {n}.0.1\n" for n in (17, 21, 25)}
    configure(repo, "command = ['./mvnw']", {"mvnw": "#!/bin/sh\ncommand -v java\n", **javas})
    path = f"{repo.path.parent}/jdk17/bin:{os.environ['PATH']}"
    runs = [repo.run(env={"PATH": path, "JAVA_HOME": f"{repo.path.parent}/jdk{n}"}) for n in (21, 25)]
    assert [done.manifest["runtime"] for done in runs] == ["java 21.0.1", "java 25.0.1"]
    assert len({done.manifest["environment_sha256"] for done in runs}) == 2


@pytest.mark.parametrize("target", ["{site}", "{{out}}/site", "libs"])
def test_what_a_step_installs_is_listed_and_is_outside_the_digest(repo, site, tmp_path, target):
    install_python(tmp_path / "new", "six", "1.16.0")
    target = target.format(site=site)
    configure(repo, f"command = 'mkdir -p {target}; cp -R {tmp_path}/new/* {target}'\nvenv = '.venv'")
    before, done = today(repo), repo.run()
    listed = {row["purl"]: row["origin"] for row in read_table(done.path / "dependencies.tsv")}
    assert listed == {"pkg:pypi/flask@3.0.3": "venv", "pkg:pypi/six@1.16.0": "step"}
    assert done.manifest["environment_sha256"] == before.sha256


def test_pythonpath_is_read(repo, tmp_path):
    configure(repo, f"command = ['true']\nenv = {{ PYTHONPATH = '{tmp_path}/libs' }}")
    assert changes(repo, lambda: install_python(tmp_path / "libs", "six", "1")) == ["six 1 is new"]


def test_no_package_s_code_runs(repo, site, tmp_path):
    (site / "hook.pth").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    assert today(repo).sha256 and not (tmp_path / "ran").exists()


def test_npm_packages_are_read_from_their_folders(repo, modules):
    install_npm(modules, "@scope/name", "2.0.0")
    install_npm(modules / "left-pad/node_modules", "inner", "0.1.0")
    (modules / "broken").mkdir()
    (modules / "own").symlink_to("../packages/own")
    assert [each.purl for each in today(repo).packages] == [
        "pkg:npm/%40scope/name@2.0.0",
        "pkg:npm/broken@unknown",
        "pkg:npm/inner@0.1.0",
        "pkg:npm/left-pad@1.3.0",
    ]
    assert changes(repo, lambda: shutil.rmtree(modules / "@scope"))[0] == "@scope/name 2.0.0 is gone"
    assert changes(repo, (modules / "left-pad/patch.js").touch)[0] == "left-pad 1.3.0 changed"
    assert changes(repo, (modules / "broken/index.js").touch) == ["the copied node_modules changed"]


def test_caches_and_installers_notes_do_not_count(repo, modules):
    def add():
        repo.write(
            {f"node_modules/{name}": "x" for name in (".cache/a", ".package-lock.json", ".modules.yaml")}
        )

    assert changes(repo, add) == []


def test_pnpm_s_layout_and_its_links_count(repo, modules):
    for version in ("1.0.0", "2.0.0"):
        install_npm(modules / f".pnpm/ms@{version}/node_modules", "ms", version)

    def link(version):
        (modules / "ms").unlink(missing_ok=True)
        (modules / "ms").symlink_to(f".pnpm/ms@{version}/node_modules/ms")

    link("1.0.0")
    assert [each.version for each in today(repo).packages if each.name == "ms"] == ["1.0.0", "2.0.0"]
    assert changes(repo, lambda: link("2.0.0")) == ["the copied node_modules changed"]


def test_what_pnpm_installs_in_a_step_is_listed_through_every_link(tmp_path):
    folder = tmp_path / "node_modules/.pnpm"
    for name in ("a", "b"):
        install_npm(folder / f"{name}@1.0.0/node_modules", name, "1.0.0")
    install_npm(tmp_path / "elsewhere/node_modules", "c", "1.0.0")
    (folder / "a@1.0.0/node_modules/b").symlink_to("../../b@1.0.0/node_modules/b")
    (folder / "a@1.0.0/node_modules/c").symlink_to("../../../../elsewhere/node_modules/c")
    found = Inventory(str(tmp_path), ()).tree(str(folder.parent), STEP)
    assert {each.name for each in found.packages} == {"a", "b", "c"}


def test_a_linked_package_is_followed_and_a_loop_ends(repo, modules, tmp_path):
    (library := tmp_path / "library").mkdir()
    (modules / "library").symlink_to(library)
    (library / "back").symlink_to(modules)
    (library / "root").symlink_to("/")
    assert changes(repo, (library / "index.js").touch) == ["the copied node_modules changed"]


def test_yarn_s_plug_and_play_table_is_read(repo):
    configure(repo, "command = ['true']\ncopy = ['.pnp.cjs']")
    entry = '["npm:2.1.3", {\\\n "packageLocation": "./.yarn/cache/ms-npm-2.1.3-81ff.zip/node_modules/ms/",\\'
    repo.write({".pnp.cjs": entry, ".yarn/cache/ms-npm-2.1.3-81ff.zip": "one"})
    said = changes(repo, lambda: repo.write({".yarn/cache/ms-npm-2.1.3-81ff.zip": "two"}))
    assert said == ["ms 2.1.3 changed"]


def test_a_copied_file_counts(repo):
    configure(repo, "command = ['true']\ncopy = ['data']", {"data/a": "1"})
    assert changes(repo, lambda: repo.write({"data/a": "2"})) == ["the copied data changed"]


def tool(folder, name, body):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)


def test_programs_count_by_content_and_runtimes_by_version(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{tmp_path}/shims:{os.environ['PATH']}")
    configure(repo, "command = ['sh', 'test.sh']", {"test.sh": "linter && node x"})
    tool(tmp_path / "bin", "linter", "true")
    tool(tmp_path / "shims", "node", "echo v20.1.0")
    assert changes(repo, lambda: tool(tmp_path / "bin", "linter", "true 2")) == ["the program linter changed"]
    said = changes(repo, lambda: tool(tmp_path / "shims", "node", "echo v22.0.0"))
    assert said == ["node 20.1.0 is now 22.0.0"]


def test_what_the_runtime_command_prints_counts(repo, tmp_path):
    configure(repo, f"command = ['true']\nruntime = 'cat {tmp_path}/version'")
    (tmp_path / "version").write_text("db 1")
    assert changes(repo, lambda: (tmp_path / "version").write_text("db 2")) == ["`runtime` db 1 is now db 2"]


def test_an_ignored_build_that_the_snapshot_lacks_does_not_count(repo):
    configure(repo, "command = 'make && data/tests'")
    assert changes(repo, lambda: tool(repo.path / "data", "tests", "true")) == []


def test_passed_variables_count_and_others_do_not(repo, monkeypatch):
    configure(repo, "command = ['true']\npass_env = ['APP_*']\nunset_env = ['APP_NOISE']")
    monkeypatch.setenv("APP_MODE", "fast")
    monkeypatch.setenv("TZ", "UTC")

    def setting(name, value):
        return changes(repo, lambda: monkeypatch.setenv(name, value))

    assert setting("APP_MODE", "slow") == ["the variable APP_MODE fast is now slow"]
    assert setting("TZ", "Asia/Tokyo") == ["the variable TZ UTC is now Asia/Tokyo"]
    assert setting("OTHER", "1") == setting("APP_NOISE", "1") == []


@pytest.mark.parametrize(
    ("name", "template"),
    [("APP_PASSWORD", "{}"), ("APP_URL", "postgres://me:{}@db/x"), ("APP_NOTE", "use {0}-of-the-vault")],
)
def test_a_secret_leaves_no_trace_in_any_digest(repo, monkeypatch, name, template):
    configure(repo, "command = ['true']\npass_env = ['APP_*']")

    def put(secret):
        monkeypatch.setenv("VAULT_TOKEN", f"{secret}-of-the-vault")
        monkeypatch.setenv(name, template.format(secret))
        return today(repo)

    assert put("hunter2") == put("hunter3")


def test_an_editable_install_of_another_worktree_is_the_commits_code(repo, site, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "other")
    install_python(site, "own", "1", editable=tmp_path / "other")
    (site / "own_path.pth").write_text(f"{tmp_path}/other\n")
    assert changes(repo, (tmp_path / "other/own.py").touch) == []


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.mark.parametrize("route", ["PATH", "a version file", "the working folder"])
def test_no_code_of_the_commit_runs_outside_the_sandbox(repo, tmp_path, monkeypatch, route):
    shim = {
        "PATH": "helper",
        "a version file": "for tool in $(sed -n 's/^own path://p' .tool-versions); do $tool; done",
        "the working folder": "bin/helper",
    }[route]
    script(tmp_path / "shims/ruby", f"#!/bin/sh\n{shim} 2>/dev/null\nsed -n 's/^ruby //p' .tool-versions\n")
    script(repo.path / "bin/helper", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    path = f"{{workdir}}/bin:{repo.path}/bin:{tmp_path}/shims:/usr/bin:/bin"
    versions = {".tool-versions": f"ruby 3.3.1 # see a/b\nown path:{repo.path}/bin/helper\n"}
    for sandbox in ("true", "false"):
        configure(repo, f"command = ['ruby']\nenv.PATH = '{path}'\nsandbox = {sandbox}", versions)
        assert "3.3.1" in str(today(repo).components)
        assert (tmp_path / "ran").exists() == (sandbox == "false")


def test_a_program_that_only_the_checkouts_commit_has_is_not_asked_for_a_sandbox(repo, tmp_path):
    configure(repo, "command = ['python']\nvenv = 'env'\nsandbox = true")
    base = Project(repo.path).head
    script(repo.path / "env/bin/python", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    repo.commit()
    project = Project(repo.path)
    Survey(SurveyCache(project), make_plan(project.parsed, "test", None, RunOptions()), base).expected()
    assert not (tmp_path / "ran").exists()


def test_no_environment_manager_is_started_for_a_sandbox(repo, tmp_path, monkeypatch):
    script(tmp_path / "bin/pdm", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    configure(repo, "command = ['python']\nvenv = 'pdm:'\nsandbox = true")
    assert repo.run().codes == {"bad_config"}
    repo.ask("doctor")
    assert not (tmp_path / "ran").exists()
