"""The benchmarks of reuse. tools/bench.py runs them."""

import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench_support import COMMIT, Cost, Row, copy_runs, measure, project, shell, source_files

_PARTS = [f"s{number}" for number in range(20)]
# Neither peer may send telemetry, look for updates, use a remote cache or leave a daemon.
_NX = "NX_DAEMON=false NX_NO_CLOUD=true node_modules/.bin/nx run-many -t test"
_TURBO = "TURBO_TELEMETRY_DISABLED=1 node_modules/.bin/turbo run test --cache=local:rw --no-update-notifier"
_WORKSPACE = {
    "nx.json": {"analytics": False, "neverConnectToCloud": True, "targetDefaults": {"test": {"cache": True}}},
    "turbo.json": {"noUpdateNotifier": True, "remoteCache": {"enabled": False}, "tasks": {"test": {}}},
    "package.json": {"name": "all", "private": True, "packageManager": "npm@10.0.0", "workspaces": _PARTS},
    **{f"{name}/package.json": {"name": name, "scripts": {"test": "sh t.sh"}} for name in _PARTS},
}


def _monorepo(folder: Path) -> Path:
    """Make a project of 20 packages, each a capability with 20 tests."""
    keys = 'command = ["sh", "{0}/t.sh"]\nresult = {{ format = "tap" }}\ninputs = ["{0}"]\nreuse = true\n'
    tables = (f'[scenarios.{n}]\n{keys.format(n)}[capabilities.{n}]\nscenario = "{n}"\n' for n in _PARTS)
    script = "echo 1..20; for n in $(seq 20); do echo ok $n - test $n; done\n"
    files = {f"{name}/t.sh": script for name in _PARTS} | {".gitignore": "node_modules\n.nx\n.turbo\n"}
    files |= {name: json.dumps(content) for name, content in _WORKSPACE.items()}
    return project(folder, 'command = ["true"]\n' + "".join(tables), files)


def _saying(command: str, words: str) -> str:
    """Return a command that also fails unless it prints these words, which show that nothing ran."""
    return f'said=$({command}); [[ $said == *"{words}"* ]] || {{ echo "$said"; false; }}'


_CHECK = _saying("evidence check", "(20 reused)")


def task_runners(scratch: Path) -> Iterator[Row]:
    if not (nx := shutil.which("nx")) or not nx.endswith("node_modules/.bin/nx"):
        sys.exit("It needs the node_modules/.bin of an installation of nx and turbo on PATH.")
    shell("evidence check --jobs 2; git clone -q . ../peers", _monorepo(scratch / "ours"))
    shell("npm install --package-lock-only --offline --no-audit --no-update-notifier", scratch / "peers")
    shutil.rmtree(scratch / "peers/node_modules", ignore_errors=True)
    (scratch / "peers/node_modules").symlink_to(Path(nx).parent.parent)
    shell(f"export npm_config_update_notifier=false; {_NX}; {_TURBO}", scratch / "peers")
    cached = (_saying(_NX, "20/20 hit"), _saying(_TURBO, "20 cached"))
    ours, *peers = measure(
        scratch, f"cd ours; {_CHECK}", *(f"cd peers; {each}" for each in cached), rounds=11
    )
    yield Row("`check` of 20 unchanged capabilities / Nx without its daemon", ours, peers[0], 1)
    yield Row("the same / Turborepo", ours, peers[1], 4)


def checking(scratch: Path) -> Iterator[Row]:
    usual = _monorepo(scratch / "usual")
    shell("evidence check --pin --jobs 2; cp -a . ../large", usual)
    pair = measure(usual, _CHECK, "evidence gate", rounds=9)
    yield Row("`check` of 20 unchanged capabilities / `gate`", *pair, 1.5)
    # All of this week and of these inputs, so that none can be skipped by its date.
    for original in list(scratch.glob("large/artifacts/evidence/2*")):
        copy_runs(original, 500)
    pair = measure(scratch, f"cd large; {_CHECK}", f"cd usual; {_CHECK}", rounds=5)
    yield Row("the same `check`, 10,000 old runs / none", *pair, 2)


def reuse_lookup(scratch: Path) -> Iterator[Row]:
    """The worst order: the run that serves is the base's, and every other run is newer."""
    keys = 'command = ["sh", "t.sh"]\nreuse = true\n[capabilities.c]\nscenario = "s"'
    for size, count in (("usual", 50), ("large", 5000)):
        folder = project(scratch / size, keys, {"t.sh": "true\n", "README": ""})
        shell(f"evidence check; git tag base; echo true >> t.sh; {COMMIT} -qam c; evidence check", folder)
        copy_runs(max(folder.glob("artifacts/evidence/2*")), count - 2)
        shell(f"git reset -q --hard base; echo more > README; {COMMIT} -qam c", folder)
    check = _saying("evidence check --base base", "no test opened")
    pair = measure(scratch, f"cd large; {check}", f"cd usual; {check}", rounds=5)
    yield Row("`check` of an edit that no test opened, 5,000 / 50 local runs", *pair, 2)


def _watched_or_not(folder: Path, command: str, files: dict[str, str], rounds: int) -> list[Cost]:
    """Make a project with one scenario twice. Return the CPU time of recording it watched, and unwatched."""
    keys = f"command = {json.dumps(command)}"
    project(folder, f"{keys}\n[scenarios.watched]\n{keys}\nreuse = true", files)
    runs = (f"TMPDIR={folder.parent} evidence run --quiet --scenario {name}" for name in ("watched", "s"))
    return measure(folder, *runs, rounds=rounds, cpu=True)


def watching(_scratch: Path) -> Iterator[Row]:
    # On a disk, even the CPU time of writing 20,000 files moves by more than the target.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        yield from _watching(Path(in_memory))


def _watching(scratch: Path) -> Iterator[Row]:
    pair = _watched_or_not(scratch / "many", "cat src/*/* | wc -c", source_files(20_000), rounds=5)
    yield Row("CPU of a run that opens all of 20,000 files, watched / not", *pair, most_added=0.5)
    ours = shlex.quote(str(Path(__file__).resolve().parent.parent))
    for name in ("suite", "opens"):
        shell(
            f"mkdir {name}; git -C {ours} archive HEAD evidence tests pyproject.toml | tar -xC {name}",
            scratch,
        )
    names = ("gate", "capability", "consistency", "provenance", "reuse")
    command = [sys.executable, "-m", "pytest", "-q", *(f"tests/rules/test_{name}.py" for name in names)]
    suite = project(scratch / "suite", f"command = {json.dumps(command)}\nreuse = true")
    whole = shell("evidence run --quiet --scenario s", suite, cpu=True)
    # A suite's own time moves by more than 5%. A watch ends at its file's first open, so a command that only
    # opens the same files pays as much for watching, and is short enough to repeat.
    rows = next(suite.glob("artifacts/evidence/2*/opened.tsv")).read_text().splitlines()[1:]
    opens = shlex.join(["cat", *(row.split("\t")[0] for row in rows)]) + " | wc -c"
    watched, unwatched = _watched_or_not(scratch / "opens", opens, {}, rounds=15)
    without = whole._replace(seconds=whole.seconds - (watched.seconds - unwatched.seconds))
    yield Row("CPU of a run of a real pytest suite, watched / not", whole, without, 1.05)


BENCHMARKS = [task_runners, checking, reuse_lookup, watching]
