"""What `release` writes, and when it writes nothing."""

import json
import shutil

import pytest

import evidence
from tests.release.releasing import TRUST, members
from tests.support import ROOT, cli, overwrite

POLICY = """
    [scenarios.test]
    command = ["sh", "test.sh"]
    result = { format = "tap" }
    products = ["app.bin"]
    pass_env = ["CUES"]

    [capabilities.tests]
    scenario = "test"
    """
SCRIPT = 'echo app > app.bin; sed "s/^/ok - /" cases; echo "1..$(grep -c . cases)"; [ ! -e "$CUES/fail" ]\n'
SAMPLE = ROOT / "tests/samples/v2/release"


@pytest.fixture
def app(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CUES", str(tmp_path))
    repo.commit({"evidence.toml": POLICY, "test.sh": SCRIPT, "cases": "a\nb\n"})
    return repo


def release(repo, *options):
    return repo.ask("release", "--output", "../out/v2.tar.zst", "--products-to", "../out/dist", *options)


def pin(repo):
    done = repo.ask("check", "--pin")
    assert done.status == 0, done.stdout


def test_a_refusal_writes_nothing_and_overwrites_nothing(app, tmp_path):
    assert release(app).codes == {"not_pinned"}
    pin(app)
    assert release(app, "--product", "cases").codes == {"product_mismatch"}
    assert app.ask("release", "--output", "../out", "--products-to", "../out/dist").status == 2
    assert not (tmp_path / "out").exists()
    assert app.ask("release", "--output", "cases").codes == {"already_exists"}
    app.write({"../out/dist/app.bin": "mine"})
    assert release(app).codes == {"already_exists"}
    (tmp_path / "out/dist/app.bin").rename(tmp_path / "out/dist/old.bin")
    [product] = app.path.glob("artifacts/products/*/app.bin")
    overwrite(product, "rebuilt")
    assert release(app).codes == {"product_mismatch"}
    product.unlink()
    assert release(app).codes == {"missing_file"}
    assert sorted(path.name for path in (tmp_path / "out").rglob("*")) == ["dist", "old.bin"]
    overwrite(product, "app\n")
    assert release(app).warnings >= {"unexpected_file"}
    assert evidence.release(tmp_path / "out/v2.tar.zst", project=app.path).commit_sha == app.git(
        "rev-parse", "HEAD"
    )


def test_a_newer_failure_contradicts_the_pin_and_stays_in_the_file(app, tmp_path):
    pin(app)
    (tmp_path / "fail").touch()
    failure = app.run().json["run_id"]
    (tmp_path / "fail").unlink()
    assert app.ask("gate").codes == release(app).codes == {"contradicted"}
    pin(app)
    file = release(app).path
    assert [each["run_id"] for each in app.ask("show", file).json["known_failures"]] == [failure]
    assert app.ask("show", f"{file}:{failure}").json["result"] == "ERROR"


def test_only_a_pin_of_this_job_is_covered_by_the_files_signature(app, tmp_path):
    for name in ("key", "lab"):
        app.ask("keygen", tmp_path / name)
    keys = (tmp_path / "key.pub").read_bytes() + (tmp_path / "lab.pub").read_bytes()
    app.commit({"evidence.toml": POLICY + TRUST, "release.pub": keys})
    pin(app)
    assert not release(app, "--key", "../key").json["needs_signature"]
    other_job = app.ask("release", "--output", "../other", env={"CI_JOB_URL": "https://ci.example.test/2"})
    assert other_job.codes == {"signature_missing"}
    app.commit(message="pin")
    (tmp_path / "out/v2.tar.zst").unlink()
    assert release(app, "--key", "../key").codes == {"signature_missing"}
    app.ask("sign", "tests", "--key", "../lab")
    file = release(app, "--key", "../key").path
    assert cli("validate", file, "--trust", "key.pub", cwd=tmp_path).status == 0


def test_a_base_stops_a_release_that_lost_a_test_unless_that_is_allowed(app, tmp_path):
    app.git("tag", "v1")
    app.commit({"cases": "a\n"})
    pin(app)
    assert release(app, "--base", "v0").status == 2
    assert release(app, "--base", "v1").codes == {"tests_removed"}
    assert release(app, "--base", "v1", "--accept", "tests_removed=a").codes == {"tests_removed"}
    assert release(app, "--base", "v1", "--accept", "tests_removed=b").status == 0
    file = release(app, "--base", "v1", "--allow-weaker").path
    checked = cli("validate", file, "--json", cwd=tmp_path)
    assert (checked.status, "tests_removed" in checked.warnings) == (0, True)
    assert json.loads(members(file)["release/release.json"])["base"]["commit_sha"] == app.git(
        "rev-parse", "v1"
    )


def test_a_warning_of_the_comparison_keeps_its_own_cure(app, tmp_path):
    assert app.ask("check", "--pin").status == 0
    made = release(app, "--base", "HEAD")
    for done in (made, cli("show", made.path, "--json", cwd=tmp_path)):
        [hint] = [each["hint"] for each in done.json["warnings"] if each["code"] == "not_compared"]
        assert hint.startswith("Name a --base")


def test_products_from_before_the_tag_warn(app):
    pin(app)
    assert release(app).warnings == set()
    app.git("tag", "v2")
    assert release(app).warnings == {"built_before_tag"}
    pin(app)
    assert release(app).warnings == set()


def test_a_waiver_covers_a_scenario_whose_inputs_are_gone(app):
    waived = """
    [scenarios.gone]
    command = "true"
    inputs = ["gone"]
    [capabilities.gone]
    scenario = "gone"
    waiver = { reason = "r", owner = "qa", until = 2999-01-01 }
    """
    app.commit({"evidence.toml": POLICY + waived})
    pin(app)
    assert release(app).status == 0


def test_a_metric_that_cannot_be_measured_here_is_no_pass(app):
    bench = """
    [scenarios.test]
    command = 'cp speed.json {out}/m.json'
    metrics = { format = "json", path = "{out}/m.json" }
    copy = ["data"]
    [capabilities.tests]
    scenario = "test"
    checks = [{ metric = "seconds", max_increase = 0.1 }]
    """
    app.commit({"evidence.toml": bench, "speed.json": '{"seconds": 1}', ".gitignore": "data", "data": ""})
    app.commit({"speed.json": '{"seconds": 9}'})
    pin(app)
    (app.path / "data").unlink()
    assert release(app, "--base", "HEAD~").codes == {"base_unusable"}


def test_the_stored_sample_still_opens(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    options = ("--trust", "release.pub", "--product", "app.whl", "--json")
    done = cli("validate", "release.tar.zst", *options, cwd=tmp_path, env={"PATH": ""})
    assert (done.status, done.json["bundles"][0]["release"]["waived"]) == (0, ["device"])
    assert cli("report", "release.tar.zst", "--output", "page.html", cwd=tmp_path).status == 0
