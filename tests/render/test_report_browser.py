import pytest

from tests.render.browser import CHROMIUM, browser
from tests.render.reporting import failing_project, page_of
from tests.support import Repo, overwrite

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

WIDE = "w" * 100
NAME = f'<img src="absent.png"> rounds {WIDE}'
SEED = -(2**63)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A page with every part, and with long words in each."""
    repo = Repo(tmp_path_factory.mktemp("page") / WIDE)
    files = failing_project([(NAME, f"expected {WIDE}"), *((f"t{n}", f"why\nline {n}") for n in range(8))])
    files["evidence.toml"] += f"""
[scenarios.{WIDE}]
command = 'echo seed {{seed}}; cp m.json {{out}}; echo > {WIDE}'
seed = {{ pattern = 'seed (\\S+)' }}
metrics = {{ format = "json", path = "{{out}}/m.json" }}
products = ["{WIDE}"]
[capabilities.{WIDE}]
scenario = "{WIDE}"
title = "{WIDE}"
seeds = [{SEED}]
runs = 2
"""
    repo.commit(files | {"m.json": f'{{"{WIDE}": 1e300}}'})
    for _ in range(2):
        assert repo.ask("pin", WIDE, repo.ask("batch", "--capability", WIDE).path).status == 0
    overwrite(repo.run().path / "run.log", "edited")
    repo.write({f"{WIDE}.txt": ""})
    repo.run()
    page_of(repo)
    return (repo.path.parent / "report.html").as_uri()


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def test_the_decision_and_a_failing_test_show_with_no_request_and_no_error(tab, url):
    tab.open(url)
    assert "Gate CLOSED" in tab.value("document.querySelector('h1').innerText")
    assert NAME in (text := tab.value("document.body.innerText"))
    assert f"expected {WIDE}" in text
    assert [sent["request"]["url"] for sent in tab.seen("Network.requestWillBeSent")] == [url]
    assert tab.seen("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown") == []


def test_the_policy_would_stop_a_script(tab, url):
    tab.open(url)
    script = "Object.assign(document.createElement('script'), {text: 'window.ran = true'})"
    assert tab.value(f"document.body.append({script}), 'ran' in window") is False
    assert [event["entry"]["source"] for event in tab.seen("Log.entryAdded")] == ["security"]


@pytest.mark.parametrize("width", [320, 375, 700, 1120])
def test_nothing_overflows_sideways(tab, url, width):
    tab.open(url, width=width)
    tab.value("[...document.querySelectorAll('details')].map(each => each.open = true)")
    assert tab.value("document.documentElement.scrollWidth") <= width


def test_dark_is_for_screens_and_not_for_paper(tab, url):
    def brightness(**how):
        tab.open(url, **how)
        return tab.value("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    assert brightness(scheme="dark") < 50 < 200 < brightness(scheme="light")
    assert brightness(scheme="dark", media="print") == 255


def test_paper_shows_what_a_screen_folds_away(tab, url):
    folded = "[...document.querySelectorAll('pre, .met')].filter(each => !each.checkVisibility()).length"
    tab.open(url)
    assert tab.value(folded) > 0
    tab.open(url, media="print")
    assert tab.value(folded) == 0
