"""What ships is what was tested."""

import base64
import hashlib
import json
from pathlib import Path

from tests.commands.batch_support import FAIL, SCRIPT, cue, seeded_project
from tests.support import read_table

BUILD = 'mkdir -p dist; echo "built in $PWD" > dist/app.bin\n'  # No two builds are alike.


def building_project(capability="", rest=""):
    return seeded_project(capability, 'products = ["dist/*.bin"]', rest) | {"test.sh": BUILD + SCRIPT}


def product_of(repo, run):
    return repo.path / "artifacts/products" / run["run_id"] / "dist/app.bin"


def gate(repo, *products, named=()):
    done = repo.ask("gate", *named, *(f"--product={path}" for path in products))
    return done.status, done.codes


def test_a_rebuilt_product_closes_the_gate_and_the_recorded_one_opens_it(repo, tmp_path):
    repo.commit(building_project())
    pinned, again = repo.run(), repo.run()
    recorded, rebuilt = (product_of(repo, done.json) for done in (pinned, again))
    assert repo.ask("pin", "tests", pinned.path).status == 0

    [row] = read_table(pinned.path / "products.tsv")
    assert (row["name"], row["sha256"]) == ("dist/app.bin", hashlib.sha256(recorded.read_bytes()).hexdigest())
    assert not list(pinned.path.rglob("*.bin"))
    assert gate(repo, recorded.rename(tmp_path / "renamed")) == (0, set())
    assert gate(repo, rebuilt) == gate(repo, tmp_path / "renamed", rebuilt) == (1, {"product_mismatch"})
    assert gate(repo, tmp_path / "absent") == gate(repo, tmp_path) == gate(repo, "") == (2, {"not_found"})


def test_a_pattern_that_matches_nothing_is_an_error(repo):
    repo.commit(seeded_project("", 'products = ["dist/*.bin"]'))
    done = repo.run()
    assert (done.status, done.json["result"]) == (1, "ERROR")


def test_only_a_gated_pin_vouches_for_a_product(repo):
    repo.commit(building_project(rest='[capabilities.extra]\nscenario = "test"\nrequired = false'))
    required, optional = repo.run(), repo.run()
    assert (
        repo.ask("pin", "tests", required.path).status == repo.ask("pin", "extra", optional.path).status == 0
    )
    assert gate(repo, product_of(repo, optional.json)) == (1, {"product_mismatch"})
    assert gate(repo, product_of(repo, optional.json), named=["extra"]) == (0, set())


def test_a_batch_vouches_for_what_its_passing_runs_built(repo, tmp_path):
    repo.commit(building_project("seeds = [1, 2, 3]\nmin_pass_rate = 0.5"))
    batch = repo.ask("batch", "--capability", "tests", env=cue(tmp_path, {1: FAIL}))
    failed, *passed = (product_of(repo, run) for run in batch.json["runs"])
    assert repo.ask("pin", "tests", batch.path).status == 0
    assert gate(repo, *passed) == (0, set())
    assert gate(repo, failed) == (1, {"product_mismatch"})

    assert repo.ask("keygen", "../key").status == 0
    envelope = json.loads(Path(repo.ask("sign", "tests", "--key", "../key").json["signature"]).read_text())
    subjects = json.loads(base64.b64decode(envelope["payload"]))["subject"][1:-1]
    assert {subject["name"]: subject["digest"]["sha256"] for subject in subjects} == {
        "/".join(path.parts[-3:]): hashlib.sha256(path.read_bytes()).hexdigest() for path in passed
    }
