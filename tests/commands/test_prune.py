import shutil
from pathlib import Path

import pytest

from evidence.model.layout import is_run_id, new_run_id
from tests.faults.injection import Child, Paused, fill_disk_at
from tests.support import TAP_PROJECT, overwrite

BATCH = ("batch", "--scenario", "test", "--runs", 2)
BUILD = '[scenarios.build]\ncommand = "echo x > {out}/app"\nproducts = ["{out}/app"]\n'


@pytest.fixture
def project(repo):
    repo.commit(TAP_PROJECT | {"evidence.toml": TAP_PROJECT["evidence.toml"] + BUILD})
    return repo


def stored(project):
    return {path for path in project.path.glob("artifacts/*/*") if is_run_id(path.name)}


def family(batch):
    return {batch.path, *(Path(run["path"]) for run in batch.json["runs"])}


def prune(project, keep=0, *args):
    done = project.ask("prune", "--keep", keep, "--yes", *args)
    assert done.status == 0, done.stdout
    return done


def test_without_yes_it_only_says_what_would_go(project):
    old, _ = project.run().path, project.run().path
    (old.parent / f".staging-{'0' * 16}").mkdir()
    before = set(project.path.rglob("*"))
    dry = project.ask("prune", "--keep", 1).json
    assert (dry["dry_run"], dry["removed"], dry["kept"]) == (True, [str(old)], 1)
    assert set(project.path.rglob("*")) == before
    assert prune(project, 1).json == dry | {"dry_run": False}
    assert not old.exists() and not list(old.parent.glob(".staging*"))


def test_an_empty_store_is_left_unmade(project):
    assert prune(project).json["removed"] == []
    assert not (project.path / "artifacts").exists()


def test_each_scenario_keeps_its_newest_and_the_young(project):
    runs = [project.run(name).path for name in ("build", "build", "test", "test")]
    assert prune(project, 0, "--older-than", 1).json["removed"] == []
    prune(project, 1)
    assert stored(project) == {runs[1], runs[3], project.path / "artifacts/products" / runs[1].name}


def test_signatures_go_with_their_bundle(project):
    project.ask("keygen", "../key")
    assert project.ask("sign", project.run().path, "--key", "../key").status == 0
    prune(project)
    assert [path.name for path in project.path.glob("artifacts/*/*")] == [".gitignore"]


def test_products_of_a_run_that_was_never_published_go(project):
    shutil.rmtree(project.run("build").path)
    assert len(prune(project, 10).json["removed"]) == 1
    assert not stored(project)


def test_a_pin_and_its_local_copy_stay(project):
    batch, _ = project.ask(*BATCH), project.run()
    assert project.ask("pin", "tests", batch.path).status == 0
    prune(project)
    assert stored(project) == family(batch)
    assert project.ask("gate").status == 0


def test_the_local_copy_of_a_broken_pin_stays(pinned):
    before, index = stored(pinned), pinned.path / "baselines/index.tsv"
    overwrite(index, index.read_text().rstrip() + "\textra\n")
    prune(pinned)
    assert stored(pinned) == before
    overwrite(index, "<<<<<<< ours\n")
    assert pinned.ask("prune", "--keep", 0, "--yes").codes == {"malformed"}
    assert stored(pinned) == before


def test_a_kept_batch_keeps_its_runs(project):
    _, kept = project.ask(*BATCH), project.ask(*BATCH)
    prune(project, 1)
    assert stored(project) == family(kept)


def test_a_run_stays_while_any_kept_batch_needs_it(project):
    merged = project.ask("merge", *(project.ask(*BATCH, "--shard", f"{n}/2").path for n in (1, 2)))
    prune(project, 1)
    assert stored(project) == family(merged)


def test_a_kept_batch_that_cannot_name_its_runs_keeps_them(project):
    batch = project.ask(*BATCH)
    overwrite(batch.path / "runs.tsv", "damaged")
    overwrite(batch.path / "manifest.tsv", "damaged")
    prune(project)
    assert stored(project) == family(batch)


def test_a_link_is_never_followed(project):
    outside = shutil.move(bundle := project.run().path, project.path.parent / "outside")
    bundle.with_name(new_run_id()).symlink_to(outside)
    prune(project)
    assert project.ask("validate", outside).status == 0


def test_it_needs_no_free_space(project):
    project.run("build")
    full = fill_disk_at(0, removals_fail=False)
    hook = lambda operation, path: operation == "os.rename" or full(operation, path)  # noqa: E731
    assert Child(project, ("prune", "--keep", 0, "--yes"), hook).wait().status == 0
    assert not stored(project)


def publishing_in(folder):
    return lambda operation, path: operation == "os.rename" and f"/{folder}/" in path and path[-4:] != "/new"


def live_command(project, name):
    if name == "batch":
        return BATCH
    shards = [project.ask(*BATCH, "--shard", f"{n}/2").path for n in (1, 2)]
    packs = [project.ask("pack", shard, "--output", f"../{shard.name}").path for shard in shards]
    shutil.rmtree(project.path / "artifacts")
    return ("merge", *packs) if name == "merge" else ("unpack", packs[0])


@pytest.mark.parametrize("name", ["batch", "merge", "unpack"])
def test_a_batch_being_made_keeps_its_runs(project, name):
    command = live_command(project, name)
    lone = project.run().path

    def has_runs_and_no_batch(operation, path):
        return publishing_in("evidence-batches")(operation, path) and len(stored(project)) > 1

    live = Paused(project, command, has_runs_and_no_batch)
    assert prune(project).json["removed"] == [str(lone)]
    assert project.ask("validate", live.finish().path).status == 0


def test_a_live_run_keeps_its_products(project):
    live = Paused(project, ("run", "--scenario", "build"), publishing_in("evidence"))
    assert len(stored(project)) == 1
    assert prune(project).json["removed"] == []
    assert live.finish().status == 0


def test_a_batch_unpacked_during_a_prune_is_whole(project):
    pack = project.ask("pack", project.ask(*BATCH).path, "--output", "../p.tar.zst").path
    pruning = Paused(project, ("prune", "--keep", 0, "--yes"), publishing_in("evidence"))
    unpacking = Child(project, ("unpack", pack))
    assert pruning.finish().status == 0
    assert project.ask("validate", unpacking.wait().path).status == 0


@pytest.mark.parametrize("args", [("--keep", -1), ("--older-than", "nan"), ("--older-than", "1e9")])
def test_senseless_numbers_are_refused(project, args):
    assert project.ask("prune", *args).codes == {"bad_usage"}
