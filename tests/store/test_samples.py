"""What releases wrote. If one of these fails, an upgrade would break users' pins: fix the code."""

import shutil

import pytest

from evidence.bundle.open import inspected, opened
from evidence.readers.coverage import read_jacoco
from tests.support import ROOT, Repo, cli

SAMPLES = ROOT / "tests/samples/v1"
PROJECT = SAMPLES / "project"
SIGNED = ["--trust", PROJECT / "signer.pub", "--require-verified", "--require-pass", "--no-repo"]
COMMIT = "5bd29bccbdf4f98a16147b44d04f682509d5e376"


def validate(*args, cwd):
    return cli("validate", *args, "--json", cwd=cwd, env={"PATH": ""})


@pytest.fixture
def sample(tmp_path):
    """The sample project at the very commit that was recorded, then with its pins committed."""
    repo = Repo(shutil.copytree(PROJECT, tmp_path / "sample", copy_function=shutil.copyfile))
    repo.git("add", "--", ".", ":!baselines", ":!MATRIX.md")
    who = "Sample <sample@example.invalid> 1767225600 +0000"
    text = f"tree {repo.git('write-tree')}\nauthor {who}\ncommitter {who}\n\nsample\n"
    (tmp_path / "commit").write_text(text)
    assert repo.git("hash-object", "-w", "-t", "commit", tmp_path / "commit") == COMMIT
    repo.git("update-ref", "HEAD", COMMIT)
    repo.commit(message="pin")
    return repo


def test_every_stored_bundle_is_valid_verified_and_signed_with_no_git(tmp_path):
    bundles = [*(lock.parent for lock in PROJECT.rglob("LOCKED")), SAMPLES / "batch.tar.zst"]
    done = validate(*bundles, *SIGNED, cwd=tmp_path)
    assert done.status == 0, done.stdout
    assert sorted(bundle["summary"]["kind"] for bundle in done.json["bundles"]) == ["batch"] * 2 + ["run"] * 4


def test_a_stored_unverified_failure_keeps_its_verdicts(tmp_path):
    done = validate(SAMPLES / "unverified", cwd=tmp_path)
    summary = done.json["bundles"][0]["summary"]
    assert (done.status, summary["result"], summary["reasons"]) == (
        0,
        "FAIL",
        ["dirty_at_start", "dirty_at_end"],
    )


def test_the_stored_pins_open_the_gate(sample, tmp_path):
    (tmp_path / "app").write_text("app\n")
    done = sample.ask("gate", "--product", tmp_path / "app")
    assert (done.status, done.codes) == (0, set())
    assert [row["capability"] for row in done.json["capabilities"] if row["ok"]] == ["unit", "world", "both"]
    sample.commit({"unit.sh": "exit 0\n"})
    assert sample.ask("gate").codes == {"stale"}


def test_the_stored_matrix_is_up_to_date(sample):
    assert sample.ask("matrix", "--check", "MATRIX.md").codes == set()


def test_the_stored_pack_unpacks_and_its_log_reads_back(sample):
    unpacked = sample.ask("unpack", SAMPLES / "batch.tar.zst")
    assert sample.ask("validate", unpacked.path, "--require-verified", "--require-fresh").status == 0
    assert sample.cli("log", "unit").stdout.count("a line of a long log\n") == 60000


def test_a_stored_release_that_was_compared_with_a_base_keeps_its_facts(tmp_path):
    file = SAMPLES.parent / "v3/compared.tar.zst"
    done = validate(file, cwd=tmp_path)
    assert done.status == 0 and done.warnings >= {"quarantined", "other_run_failed", "tests_removed"}
    with opened(file) as release:
        [bundle] = (each for each in release.bundles.values() if each.record.manifest.result == "FAIL")
        with bundle.files.open("reports/jacoco.xml") as stream:
            [report] = read_jacoco(stream)
    run = bundle.require_valid()
    assert [(row.full_name, row.uncovered) for row in run.metrics] == [
        ("shop/cart::BenchmarkGet", ""),
        ("", "3"),
        ("", "1"),
    ]
    assert (run.steps[-1].whole, run.config.steps[2].measured.format) == ("yes", "jacoco")
    assert report.files["shop/Cart.java"].lines == {2: True, 4: True, 5: False, 7: True}


def test_a_stored_release_keeps_the_cure_of_a_warning(tmp_path):
    done = validate(SAMPLES.parent / "v3/hinted.tar.zst", cwd=tmp_path)
    [hint] = [each["hint"] for each in done.json["warnings"] if each["code"] == "not_compared"]
    assert (done.status, hint) == (0, "Name a --base that does not hold this change yet.")


def test_a_stored_run_keeps_what_it_lacked_and_what_reuse_compares():
    with inspected(SAMPLES.parent / "v3/unfit.tar.zst") as bundle:
        manifest = bundle.require_valid().manifest
    assert (manifest.result, manifest.verified, manifest.withheld_variables) == (
        "PASS",
        True,
        "DATABASE_HOST",
    )
    assert manifest.outdated_installs.startswith("dep 1.0.0 is installed")
    assert (manifest.history_sha256[:8], manifest.local_sha256[:8]) == ("cfd53b88", "4be6f4d5")
