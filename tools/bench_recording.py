"""The benchmarks of recording. tools/bench.py runs them."""

import json
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from bench_support import COMMIT, MIB, RUN, Row, measure, project, shell, source_files


def startup(scratch: Path) -> Iterator[Row]:
    shell("evidence keygen key", scratch)
    for count, most, rounds in ((300, 1.5, 21), (20_000, 0.85, 5)):
        folder = project(scratch / str(count), 'command = ["true"]', source_files(count))
        peer = "in-toto-run -n s --signing-key ../key -d .. -m src -p src -- true"
        yield Row(
            f"run of `true`, {count:,} files / in-toto-run", *measure(folder, RUN, peer, rounds=rounds), most
        )


def _write_log(path: Path, with_paths: bool) -> None:
    """1 GiB of service-like lines. The 16 MiB that repeat are far beyond zstd's window."""
    chance = random.Random(1)
    words = [
        "request",
        "token",
        "cache",
        "worker",
        "key",
        "session",
        "finished",
        "retry",
        "user",
        "task-scheduler",
    ]
    with open(path, "w+b") as log:
        while log.tell() < 16 * MIB:
            time_of_day = f"{chance.randrange(60):02}:{chance.randrange(60):02},{chance.randrange(1000):03}"
            place = f" {Path.home()}/lib/module{chance.randrange(99)}.py" if with_paths else ""
            text = f"{' '.join(chance.choices(words, k=6))} id={chance.getrandbits(64):016x}{place}"
            log.write(f"2026-01-02 03:{time_of_day} INFO [pool-{chance.randrange(8)}] {text}\n".encode())
        log.flush()
        for block in range(16, 1024):
            log.write(os.pread(log.fileno(), MIB, (block % 16) * MIB))
            log.flush()


def big_log(scratch: Path) -> Iterator[Row]:
    log = scratch / "log"
    folder = project(scratch / "project", f'command = ["cat", "{log}"]')
    peer, clear = "cat ../log | tee ../copy | sha256sum", "rm -rf artifacts ../copy"
    secrets = " ".join(f"API_KEY_{n}={random.Random(n).randbytes(20).hex()}" for n in range(3))
    _write_log(log, with_paths=False)  # Writing it is all the warm-up that is needed.
    theirs, ours = measure(folder, peer, RUN, rounds=3, before=clear, warm_ups=0)
    yield Row("1 GiB log / cat, tee, sha256sum", ours, theirs, 1.15, 100)
    pair = measure(
        folder, "evidence validate artifacts/evidence/2*", "sha256sum ../log", rounds=3, warm_ups=0
    )
    yield Row("validating it / sha256sum", *pair, 1.15, 100)
    [ours] = measure(folder, f"{secrets} {RUN}", rounds=1, before=clear, warm_ups=0)
    yield Row("1 GiB log, three known secrets / cat, tee, sha256sum", ours, theirs, 1.5, 100)
    _write_log(log, with_paths=True)
    [ours] = measure(folder, RUN, rounds=1, before=clear, warm_ups=0)
    yield Row("1 GiB log, a home path on each line / cat, tee, sha256sum", ours, theirs, 1.5, 100)


def no_newline(scratch: Path) -> Iterator[Row]:
    folder = project(scratch, f"command = \"head -c {300 * MIB} /dev/zero | tr '\\\\0' x\"")
    yield Row("300 MiB without a newline", *measure(folder, RUN, rounds=1), most_mib=100)


def many_tests(scratch: Path) -> Iterator[Row]:
    for count in (100_000, 10_000):
        with open(scratch / f"{count}.xml", "w") as report:
            report.write("<testsuite>\n")
            report.writelines(
                f'<testcase classname="tests.test_m{n // 100}" name="test_case[{n}]" time="0.001"/>\n'
                for n in range(count)
            )
            report.write("</testsuite>\n")
        reader = 'result = { format = "junit", path = "{out}/junit.xml" }'
        project(scratch / str(count), f'command = ["cp", "{report.name}", "{{out}}/junit.xml"]\n{reader}')
    pair = measure(scratch, f"cd 100000; {RUN}", f"cd 10000; {RUN}", rounds=1)
    yield Row("100,000 tests / 10,000 tests", *pair, 10, 200)


def jobs(scratch: Path) -> Iterator[Row]:
    folder = project(scratch, f"command = {json.dumps([sys.executable, '-c', 'sum(range(100_000_000))'])}")
    batch = "evidence batch --scenario s --runs 8 --quiet --jobs"
    yield Row(
        "CPU-bound batch, --jobs 2 / --jobs 1",
        *measure(folder, f"{batch} 2", f"{batch} 1", rounds=1, warm_ups=0),
        0.6,
    )


def comparison(scratch: Path) -> Iterator[Row]:
    runners = 'runners = { a = ["cat", "{case}"], b = ["head", "{case}"] }'
    table = f'compare = {{ cases = "cases/*", {runners}, oracle = "a" }}'
    folder = project(scratch / "project", table, {f"cases/{n}": f"{n}\n" for n in range(1000)})
    loop = 'for c in cases/*; do cat "$c" >../a; head "$c" >../b; cmp ../a ../b; done'
    yield Row("1,000 cases, two runners / shell loop", *measure(folder, RUN, loop, rounds=1), 1.5)


_INSTALLING = {
    "uv": (
        "uv add -q --dev pytest==8.3.5",
        "uv run --locked pytest",
        {
            "pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\n',
            "test_a.py": "def test_a():\n    assert True\n",
        },
    ),
    "pnpm": (
        "pnpm add --silent --save-dev vitest@3.2.4 vite@6.3.5",
        "pnpm test --run",
        {
            "package.json": '{"name": "a", "type": "module", "scripts": {"test": "vitest"}}',
            "a.test.js": 'import { test } from "vitest";\ntest("a", () => {});\n',
        },
    ),
}


def installing(scratch: Path) -> Iterator[Row]:
    for manager, (install, by_hand, files) in _INSTALLING.items():
        folder = project(scratch / manager, "", files | {".gitignore": ".venv\nnode_modules\n__pycache__\n"})
        shell(f"rm evidence.toml; {install}; evidence init; git add -A; {COMMIT} -qm init", folder)
        pair = measure(folder, "evidence check", by_hand, rounds=3, cpu=True)
        yield Row(f"CPU of a `check` that installs with {manager} / the one test by hand", *pair)


BENCHMARKS = [startup, installing, big_log, no_newline, many_tests, jobs, comparison]
