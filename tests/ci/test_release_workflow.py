"""The release workflow's own commands, played job by job."""

import copy
from dataclasses import replace
from pathlib import Path

import pytest

from tests.ci.player import Pipeline, extract
from tests.ci.traps import traps
from tests.commands.batch_support import FAIL, SCRIPT, cue, seeded_project
from tests.support import Repo

BUILD = 'mkdir -p dist; echo "seed $EVIDENCE_SEED" > "dist/my app.bin"; echo "$PWD" > dist/where.bin\n'
COUNT = 'echo "$EVIDENCE_SEED" >> "$CUES/ran"\n'


def key_pair(repo, name):
    made = repo.ask("keygen", f"../{name}").json
    private, public = ((repo.path / made[half]).read_text().strip() for half in ("private_key", "public_key"))
    return {"secrets.EVIDENCE_SIGNING_KEY": private, "vars.EVIDENCE_PUBLIC_KEY": public}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Played once, on a checkout full of traps. Seed 1 fails, which `min_pass_rate` allows."""
    folder = tmp_path_factory.mktemp("release")
    origin = Repo(folder / "origin")
    origin.commit({"README": "so that depth 1 loses a commit"})
    files = seeded_project("seeds = [1, 2, 3]\nmin_pass_rate = 0.6", 'products = ["dist/*.bin"]')
    origin.commit(files | {"test.sh": COUNT + BUILD + SCRIPT} | traps(folder / "trapped"))
    pipeline = Pipeline("release", origin, folder / "jobs", key_pair(origin, "key"), cue(folder, {1: FAIL}))
    assert pipeline.play() == {"record": [0, 0], "merge": [0], "sign": [0], "gate": [0]}, pipeline.log
    return pipeline


@pytest.fixture
def again(released, tmp_path):
    """The same pipeline, to play some jobs again. It has only the artifacts that begin with these names."""

    def with_artifacts(*names, **changes):
        kept = {name: files for name, files in released.artifacts.items() if name.startswith(names)}
        return replace(released, folder=tmp_path / "jobs", artifacts=copy.deepcopy(kept), jobs={}, **changes)

    return with_artifacts


def test_what_ships_was_built_by_a_passing_run(released):
    shipped = released.artifacts["release"]
    assert (shipped[Path("dist/my app.bin")], len(shipped)) == (b"seed 2\n", 2)
    assert "Gate OPEN" in released.jobs["gate"][0].log


def test_only_the_recording_jobs_ran_the_project(released):
    folder = released.folder.parent
    assert sorted((folder / "cues/ran").read_text().split()) == ["1", "2", "3"]
    assert not (folder / "trapped").exists()


def test_the_checkouts_stay_clean_and_the_key_goes_nowhere(released):
    changes = {
        name: [job.checkout.git("status", "-s") for job in jobs] for name, jobs in released.jobs.items()
    }
    assert changes == {"record": ["", ""], "merge": [""], "sign": [""], "gate": ["?? baselines/"]}
    key = released.context["secrets.EVIDENCE_SIGNING_KEY"].splitlines()[1]
    assert key not in released.log
    assert not any(key.encode() in file.read_bytes() for file in released.folder.rglob("*") if file.is_file())


def test_the_uploaded_pins_can_be_committed_and_gated_at_depth_one(released, tmp_path):
    maintainer = released.origin.clone(tmp_path / "maintainer")
    extract(released.artifacts["baselines-1"], maintainer.path / "baselines")
    maintainer.commit()
    done = maintainer.clone(tmp_path / "user", "--depth", "1").ask(
        "gate", "--trust", released.folder.with_name("key.pub")
    )
    assert (done.status, done.warnings) == (0, set())


def assert_nothing_ships(pipeline, cause):
    assert pipeline.play("gate")["gate"] != [0]
    assert cause in pipeline.log and "release" not in pipeline.artifacts
    assert "baselines-1" in pipeline.artifacts


def test_a_rebuilt_product_closes_the_gate(again):
    pipeline = again("signed", "products")
    products = pipeline.artifacts["products-2"]
    products.update({name: b"rebuilt" for name in products if name.name == "where.bin"})
    assert_nothing_ships(pipeline, "product_mismatch")


def test_a_lost_product_stops_the_release(again):
    pipeline = again("signed", "products")
    products = pipeline.artifacts["products-2"]
    pipeline.artifacts["products-2"] = {
        name: data for name, data in products.items() if name.name != "where.bin"
    }
    assert_nothing_ships(pipeline, "dist/where.bin: FAILED")


def test_an_unsigned_batch_closes_the_gate(again):
    pipeline = again("merged", "products")
    pipeline.artifacts["signed"] = pipeline.artifacts["merged"]
    assert_nothing_ships(pipeline, "signature_missing")


def test_an_unset_public_key_closes_the_gate(again, released):
    pipeline = again("signed", "products", context=released.context | {"vars.EVIDENCE_PUBLIC_KEY": ""})
    assert_nothing_ships(pipeline, "bad_key")


def test_no_signature_leaves_the_job_for_evidence_of_other_code(again, released, tmp_path):
    later = released.origin.clone(tmp_path / "later")
    later.commit({"test.sh": "exit 1\n"})
    pipeline = again("merged", origin=later)
    assert pipeline.play("sign") == {"sign": [1]}
    assert "stale" in pipeline.log and list(pipeline.artifacts) == ["merged"]


def test_a_batch_below_its_pass_rate_is_uploaded_and_goes_no_further(again, released, tmp_path):
    stricter = released.origin.clone(tmp_path / "stricter")
    stricter.commit(seeded_project("seeds = [1, 2, 3]"))
    pipeline = again("shard", origin=stricter)
    assert pipeline.play("merge") == {"merge": [1]}
    assert "pass_rate_too_low" in pipeline.log and "merged" not in pipeline.artifacts
    [batch] = extract(pipeline.artifacts["failed-merge-1"], tmp_path / "got").glob("evidence-batches/*")
    assert stricter.ask("validate", batch).status == 0


def test_a_crashed_shard_is_uploaded_and_stops_the_pipeline(again, tmp_path):
    pipeline = again(env=cue(tmp_path, dict.fromkeys([1, 2], "kill -9 $$")))
    assert pipeline.play() == {"record": [1, 1]}
    assert list(pipeline.artifacts) == ["failed-shard-1-1", "failed-shard-2-1"]
