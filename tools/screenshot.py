"""Remake docs/report.png: record a made-up project, write its report, and photograph it in Chromium.

Run `python -m tools.screenshot [FOLDER]` in the checkout's root. FOLDER keeps the project and its page.
It needs Pillow, which brings the picture down to 256 colours.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.render.browser import browser
from tests.support import ROOT, Repo

CONFIG = """
[scenarios.unit]
command = ["sh", "unit.sh"]
result = { format = "tap" }
inputs = ["unit.sh"]

[scenarios.replay]
command = ["sh", "replay.sh", "{seed}"]
seed = { pattern = 'seed (\\d+)' }
result = { format = "tap" }
inputs = ["replay.sh"]

[scenarios.bench]
command = ["sh", "bench.sh", "{out}"]
result = { format = "tap" }
metrics = { format = "json", path = "{out}/metrics.json" }
products = ["ledger.tar"]
inputs = ["bench.sh"]

[capabilities.tests]
scenario = "unit"
title = "Unit tests pass"

[capabilities.recovery]
scenario = "replay"
title = "No entry is lost in a crash"
seeds = [11, 23, 47, 89]
runs = 3
min_pass_rate = 0.9

[capabilities.latency]
scenario = "bench"
title = "A commit takes under 5 ms"
checks = [{ metric = "p99_ms", max = 5 }]

[capabilities.windows]
title = "Runs on Windows"
required = false
"""
FAILURE = """not ok - rounding: splits 0.10 three ways
  ---
  message: the shares add up to 0.09, not 0.10
  at: tests/rounding.t line 48
  ..."""
# For each release: unit tests that pass, p99_ms, and a seed that loses an entry.
RELEASES = [(388, 4.6, 23), (395, 4.1, 0), (401, 4.3, 47), (409, 3.4, 0), (412, 3.1, 0)]


def tap(passing: int, failure: str = "") -> str:
    plan = f"echo 1..{passing + bool(failure)}; seq {passing} | sed 's/^/ok - case /'\n"
    return plan + (f"cat <<END\n{failure}\nEND\n" if failure else "")


def record(repo: Repo) -> None:
    for key, value in (("user.name", "Example"), ("user.email", "example@example.invalid")):
        repo.git("config", key, value)
    for tests, p99, unlucky in RELEASES:
        lost = tap(5, "not ok - the journal is whole after a power cut")
        metrics = json.dumps({"p99_ms": p99})
        files = {
            "evidence.toml": CONFIG,
            "unit.sh": tap(tests),
            "replay.sh": f'echo "# seed $1"\nif [ $1 = {unlucky} ]; then\n{lost}else\n{tap(6)}fi\n',
            "bench.sh": f"echo '{metrics}' > $1/metrics.json; seq 9999 > ledger.tar\n{tap(4)}",
        }
        repo.commit(files)
        batch = repo.ask("batch", "--capability", "recovery")
        for name, done in (("tests", repo.run("unit")), ("recovery", batch), ("latency", repo.run("bench"))):
            repo.cli("pin", name, done.path, "--allow-failure")
    repo.cli("prune", "--keep", "1", "--yes")
    repo.commit({"unit.sh": tap(414, FAILURE)})
    repo.run("unit")


def main(folder: Path) -> None:
    record(repo := Repo(folder / "ledger"))
    repo.cli("report", "--output", page := folder / "report.html")
    with browser(folder / "profile") as tab:
        tab.open(page.as_uri())
        end = tab.value("document.querySelector('#local .tests').getBoundingClientRect().bottom")
        picture = Image.open(io.BytesIO(tab.picture(round(end) + 8)))
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        ROOT / "docs/report.png", optimize=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
