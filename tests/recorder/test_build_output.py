"""Old build output passes neither for the commit's code nor for its product."""

import io
import zipfile

import pytest

from tests.recorder.isolation_support import Run
from tests.support import Repo, read_table

ELF = b"\x7fELF\0old"


def jar(member):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(member, "")
    return data.getvalue()


OWN = {
    **dict.fromkeys(("pkg/fast.cpython-311.so", "pkg/a.pyd", "pkg/a.node", "obj/a.o", "obj/liba.a"), ELF),
    **dict.fromkeys(("obj/App.class", "pkg/sourceless.pyc", "pkg/tool", "target/debug/app"), ELF),
    **dict.fromkeys(("dist/bundle.js", "pkg/index.js", "build/lib/pkg/mod.py"), b"old"),
    "third_party/zlib/libz.a": ELF,
    "obj/app.jar": jar("org/App.class"),
}
OTHERS = {
    **dict.fromkeys(("node_modules/x/build/x.node", "env/lib/x.so", "vendor/x.a", ".tools/lint"), ELF),
    **dict.fromkeys(("pkg/__pycache__/a.pyc", "target/debug/deps/libserde.rlib"), ELF),
    **dict.fromkeys(
        ("env/pyvenv.cfg", "target/debug/.fingerprint/x", "pkg/_version.py", "obj/cube.obj"), b"x"
    ),
    "third_party/bundle/x.so": ELF,
    "obj/junit.jar": jar("org/junit/Test.class"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("built") / "repo")
    repo.commit(
        {
            "src/App.java": "",
            "src/index.ts": "",
            "committed.so": ELF,
            "third_party/zlib/z.c": "",
            "vendor/README": "",
            "third_party/a.js": "",
        }
    )
    return repo


def copying(repo, *names):
    """A run whose snapshot has these files of the checkout."""
    repo.git("clean", "-qfdx")
    repo.write({name: (OWN | OTHERS)[name] for name in names})
    return Run(repo, copy=sorted({name.partition("/")[0] for name in names}))


@pytest.mark.parametrize("name", OWN)
def test_own_compiled_code_that_no_step_rebuilt_is_a_leak(built, name):
    copying(built, name).assert_leak("`copy` brought in " + name)


def test_dependencies_and_data_are_fine(built):
    assert copying(built, *OTHERS).leaks == []


@pytest.mark.parametrize(
    ("steps", "is_leak"),
    [
        (["echo new > obj/a.o", "cat obj/a.o"], False),
        (["rm obj/a.o"], False),
        (["cp obj/a.o same; mv same obj/a.o"], False),
        (["chmod +x obj/a.o"], True),
        (["mv obj/a.o b.o"], True),
        (["cat obj/a.o", "echo new > obj/a.o"], True),
        (["cat obj/a.o", "rm obj/a.o"], True),
    ],
)
@pytest.mark.usefixtures("each_watch")
def test_what_counts_as_rebuilding(built, steps, is_leak):
    run = copying(built, "obj/a.o")
    for step in steps:
        run.step(step)
    assert bool(run.leaks) == is_leak


def record(repo, command, files):
    config = f'[scenarios.test]\ncommand = "{command}"\ncopy = ["build"]\nproducts = ["build/*.tar"]\n'
    repo.commit({".gitignore": "build", "evidence.toml": config})
    repo.write(files)
    return repo.run()


def test_a_copied_extension_makes_the_run_unverified(repo):
    done = record(repo, "touch build/new.tar", {"build/fast.so": ELF})
    assert done.verdicts == ("PASS", "UNVERIFIED")
    assert done.manifest["verification_reason"] == "live_worktree_used"


def test_only_what_a_step_wrote_is_a_product(repo):
    old = dict.fromkeys(("build/old.tar", "build/again.tar", "build/moved"), "same\n")
    done = record(repo, "cd build; echo same > again.tar; echo 2 > new.tar; mv moved moved.tar", old)
    assert done.verdicts == ("PASS", "VERIFIED")
    assert [row["name"] for row in read_table(done.path / "products.tsv")] == [
        "build/again.tar",
        "build/new.tar",
    ]


def test_a_pattern_that_matches_only_old_files_is_an_error(repo):
    done = record(repo, "true", {"build/old.tar": "old"})
    assert done.verdicts[0] == "ERROR"
    assert "no step wrote build/old.tar" in done.manifest["run_error"]
