import re

import pytest

from evidence.model.codes import REASONS
from evidence.render.html.page import CHECKS
from tests.render.reporting import SEEDED_PROJECT, failing_project, page_of
from tests.support import TAP_PROJECT, Repo, overwrite, reseal


def test_an_open_gate_and_its_pin(pinned):
    page = page_of(pinned)
    head = pinned.git("rev-parse", "HEAD")[:12]
    assert f"Gate OPEN for {head}: 1 of 1 gated capabilities proven." in page.section("gate").text
    assert "16 of 16 checks met" in page.section("pins").text
    assert "There is none besides the pins" in page.section("local").text


def test_a_closed_gate_says_what_to_type(pinned):
    pinned.commit({"new.txt": "new"})
    page = page_of(pinned)
    assert "Gate CLOSED" in page.text
    assert "3 passed, 0 failed, 0 skipped; does not prove tests at HEAD" in page.section("pins").text
    assert "Not proven: tests" in page.section("gate").text
    assert "evidence run --scenario test && evidence pin tests" in page.section("gate").text
    assert re.search("BLOCKED tests .* stale .*new.txt", page.section("capabilities").text)


def test_a_gate_closed_by_no_capability_says_why(pinned):
    pinned.write({"test.sh": "changed"})
    assert re.search("Gate CLOSED .* worktree_dirty .*test.sh", page_of(pinned).section("gate").text)


@pytest.mark.parametrize("has_commit", [True, False])
def test_an_uncommitted_configuration_leaves_the_gate_undecided(repo, has_commit):
    if has_commit:
        repo.commit()
    repo.write(TAP_PROJECT)
    repo.run()
    page = page_of(repo)
    assert re.search("Gate UNDECIDED .* config_missing", page.section("gate").text)
    assert "OPEN" not in page.text
    assert "Not met: evidence.toml is committed config_not_committed" in page.section("local").text


def test_pins_are_shown_without_a_repository_and_prove_nothing(pinned):
    (pinned.path / ".git").rename(pinned.path.parent / "moved")
    page = page_of(pinned)
    assert "not_a_repository" in page.section("gate").text
    assert "UNDECIDED tests PASS VERIFIED" in page.section("capabilities").text
    assert "OK" not in page.text


def test_trust_reaches_the_gate(pinned, tmp_path):
    pinned.cli("keygen", tmp_path / "key")
    page = page_of(pinned, "--trust", tmp_path / "key.pub")
    assert re.search("Gate CLOSED .* signature_missing", page.text)
    mistyped = pinned.ask("report", "--output", tmp_path / "other.html", "--trust", tmp_path / "absent")
    assert (mistyped.status, mistyped.codes) == (2, {"bad_key"})


def test_the_terminal_names_the_page_and_the_decision(project):
    done = project.cli("report", "--output", "out/report.html")
    assert (done.status, done.stdout) == (0, "Wrote out/report.html: gate CLOSED\n")


def test_every_reason_has_its_line_in_the_checklist(project):
    assert CHECKS.keys() == REASONS.keys()
    project.write({"stray.txt": "x"})
    project.run()
    text = page_of(project).section("local").text
    assert "14 of 16 checks met" in text
    assert re.search("Not met: Clean tree at the start dirty_at_start: [^✕]*stray.txt", text)
    assert text.count("Clean tree at the start") == 1


def test_markup_and_control_codes_stay_text(repo):
    name, output = '<img src=x onerror="alert(1)">{{ 7*7 }}', "</pre><script>alert(2)</script>\u202eevil"
    files = failing_project([(name, output)])
    files["evidence.toml"] += """title = "<marquee>"
[scenarios.noisy]
command = 'printf "<iframe>\\033]0;title\\007\\000\\377 \\033[31mred\\033[0m"; exit 1'
"""
    repo.commit(files)
    repo.run()
    repo.run("noisy")
    repo.write({"<video>`<audio>`": ""})
    page = page_of(repo)
    assert not {"img", "script", "marquee", "iframe", "video", "audio"} & set(page.tags)
    assert name in page.text
    assert "</pre><script>alert(2)</script>\\u202eevil" in page.text
    assert "<iframe>\\x1b]0;title\\x07\\x00\\xff red" in page.text
    assert page.source.replace("\n", "").isprintable()


def test_an_error_shows_the_end_of_a_compressed_log(project):
    project.commit({"test.sh": "echo opening; seq 300000; echo the disk is full; exit 1"})
    assert (project.run().path / "run.log.zst").exists()
    text = page_of(project).section("local").text
    assert re.search("ERROR .* The end of the log of step run .* 300000 the disk is full", text)
    assert "opening" not in text


def test_a_batch_has_a_grid_and_stands_for_its_runs(repo):
    repo.commit(SEEDED_PROJECT)
    repo.ask("batch", "--capability", "tests")
    local = page_of(repo).section("local")
    assert local.source.count('class="bundle"') == 1
    assert "1✓✓2/2 2✕✕0/2 3!!0/2" in local.text
    assert "FAIL unlucky" in local.text
    assert "the disk is full" in local.text
    assert "Not shown: 2 more runs that did not pass" in local.text


def test_a_damaged_bundle_shows_nothing_of_itself_and_hides_no_other(project):
    project.commit({"test.sh": "echo 1..1; echo not ok 1 - honest"})
    honest, forged, empty = (project.run().path for _ in range(3))
    reseal(forged, result="PASS", build_version="forged-version")
    overwrite(empty / "manifest.tsv", b"\xff")
    columns = "slot\tseed\trun_id\tlock_sha256\tresult\tevidence_state\n"
    overwrite(empty / "runs.tsv", f"{columns}1\t\t{honest.name}\t{'0' * 64}\tPASS\tVERIFIED\n")
    text = page_of(project).section("local").text
    assert text.count("DAMAGED") == 2
    assert "contradiction" in text
    assert "checksum_mismatch" in text
    assert "FAIL honest" in text
    assert "forged-version" not in text
    assert "✓PASS" not in text


def test_a_damaged_pin_is_not_excused_by_its_sound_original(pinned):
    [log] = pinned.path.glob("baselines/tests/*/run.log")
    overwrite(log, "edited")
    page = page_of(pinned)
    assert "Gate CLOSED" in page.text
    assert re.search("DAMAGED tests .* checksum_mismatch run.log", page.section("pins").text)
    assert "3 passed" in page.section("local").text


def test_a_broken_index_hides_no_local_run(pinned):
    overwrite(pinned.path / "baselines/index.tsv", "<<<<<<< HEAD\n")
    page = page_of(pinned)
    assert "malformed baselines/index.tsv" in page.section("pins").text
    assert "3 passed" in page.section("local").text


def test_a_project_in_a_subfolder_names_paths_from_its_own_root(repo):
    repo.commit({f"a (b)/{name}": text for name, text in TAP_PROJECT.items()})
    inner = Repo(repo.path)
    inner.path = repo.path / "a (b)"
    overwrite((bundle := inner.run().path) / "run.log", "edited")
    assert f"evidence validate artifacts/evidence/{bundle.name}" in page_of(inner).text


def test_charts_follow_the_pins_and_leave_a_gap_for_a_damaged_one(repo):
    config = """
        [scenarios.test]
        command = "cp m.json {out}/; echo product > app.bin"
        metrics = { format = "json", path = "{out}/m.json" }
        products = ["app.bin"]
        [capabilities.tests]
        scenario = "test"
        """
    pins = []
    for value in (10, 99, 30, 20):
        repo.commit({"evidence.toml": config, "m.json": f'{{"size": {value}}}'})
        pins.append(repo.ask("pin", "tests", repo.run().path).path)
    overwrite(pins[1] / "run.log", "edited")
    page = page_of(repo)
    trends = page.section("trends")
    assert "tests size20" in trends.text
    assert "4 pinsscale 10 to 30" in trends.text
    assert '<polyline points="8.0,56.0"/><polyline points="157.3,8.0 232.0,32.0"/>' in trends.source
    assert f"DAMAGED, so not drawn: {pins[1].name}" in trends.text
    assert "app.bin8 bytes sha256" in page.section("pins").text


def test_a_batch_is_one_point_of_a_chart(repo):
    repo.commit(SEEDED_PROJECT)
    for _ in range(2):
        repo.ask("pin", "tests", repo.ask("batch", "--capability", "tests").path, "--allow-failure")
    assert re.search("tests pass rate33.3% .* 2 pins", page_of(repo).section("trends").text)
