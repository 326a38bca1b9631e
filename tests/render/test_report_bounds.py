import re
from dataclasses import replace

import pytest

from evidence.commands.report import gather as reporting
from evidence.commands.report.gather import gather_report
from evidence.render.html.page import report_page
from evidence.render.text import percent
from tests.render.reporting import SEEDED_PROJECT, Page, failing_project, page_of

LIMIT = 5_000_000
# Each of these grows fivefold when it is escaped.
LONG = '"' * 4000


def test_a_hundred_thousand_failing_tests(repo):
    repo.commit(failing_project((f"t{n}", LONG if n < 200 else "no") for n in range(100_000)))
    repo.run()
    page = page_of(repo)
    assert len(page.source.encode()) < LIMIT
    left_out = int(re.search(r"Not shown: (\d+) more failing tests", page.text)[1])
    assert 0 < page.tags.count("pre") == 100_000 - left_out


@pytest.fixture
def failing_report(repo):
    repo.commit(failing_project((f"{n}{LONG}", LONG) for n in range(4)))
    repo.ask("pin", "tests", repo.run().path, "--allow-failure")
    repo.ask("pin", "tests", repo.run().path, "--allow-failure")
    return gather_report(project=repo.path)


def test_every_part_keeps_to_its_room_at_once(failing_report):
    [row], [pin] = failing_report.capabilities, failing_report.pins
    row = replace(row, name=LONG, registered=row.registered.model_copy(update={"title": LONG}))
    full = replace(failing_report, capabilities=(row,) * 500, pins=(pin,) * 500, local=(pin,) * 12)
    page = Page(report_page(full))
    assert len(page.source.encode()) < LIMIT
    left_out = int(re.search(r"Not shown: (\d+) more pinned bundles", page.text)[1])
    assert page.section("pins").source.count('class="bundle"') == 500 - left_out
    assert re.search(r"Not shown: \d+ more rows.* Not shown: \d+ more trends", page.text)


def test_five_hundred_capabilities_all_have_a_row_and_the_blocked_come_first(pinned):
    more = "".join(f'[capabilities.c{n}]\nscenario = "test"\n' for n in range(499))
    pinned.commit({"evidence.toml": (pinned.path / "evidence.toml").read_text() + more})
    page = page_of(pinned)
    assert len(page.source.encode()) < LIMIT
    assert re.findall("BLOCKED|OK", page.section("capabilities").text) == ["BLOCKED"] * 499 + ["OK"]


def test_a_batch_of_ten_thousand_runs(repo):
    repo.commit(SEEDED_PROJECT)
    repo.ask("batch", "--capability", "tests")
    report = gather_report(project=repo.path)
    [batch] = report.local
    passed, failed = (batch.contents.grid[seed][0] for seed in "12")

    def page_with(grid):
        summary = replace(batch.contents.summary, total=10_000)
        large = replace(batch, contents=replace(batch.contents, grid=grid, summary=summary))
        source = report_page(replace(report, local=(large,)))
        assert len(source.encode()) < LIMIT
        return Page(source).text

    assert "✕" * 9999 + "\N{EN DASH}0/10000" in page_with({"1": [failed] * 9999 + [None]})
    text = page_with({str(seed): [failed if seed == 9999 else passed] for seed in range(10_000)})
    assert "9999✕0/1" in text
    assert "Not shown: 9800 more seeds" in text


def test_older_bundles_and_pins_are_counted(project, monkeypatch):
    monkeypatch.setattr(reporting, "LOCAL_BUNDLES", 1)
    monkeypatch.setattr(reporting, "PINS_CHARTED", 2)
    for _ in range(3):
        project.ask("pin", "tests", project.run().path)
    newest = project.run().path
    page = page_of(project)
    assert newest.name in page.section("local").text
    assert "Not shown: 3 more local bundles" in page.text
    assert "Not shown: 1 older pin" in page.text


def test_a_rate_is_never_rounded_up_to_all():
    assert [percent(rate) for rate in (0.999999, 1, 0.29, 0)] == ["99.9%", "100.0%", "29.0%", "0.0%"]
