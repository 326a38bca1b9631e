"""Paired runs against peers. `nox -s bench -- NAME...` runs only the named benchmarks.

Each pair is run alternately, after one warm-up of each, and the medians are compared.
"""

import hashlib
import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

MIB = 2**20
RUN = "evidence run --scenario s --quiet --require-verified"


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


class Row(NamedTuple):
    work: str
    ours: Cost
    peer: Cost | None = None
    most_ratio: float | None = None
    most_mib: float | None = None
    most_added: float | None = None
    """Seconds more than the peer."""


def shell(command: str, folder: Path) -> Cost:
    """The peak is that of the largest single process."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(["bash", "-ec", command], cwd=folder, stdout=errors, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            errors.seek(0)
            sys.exit(f"`{command}` failed:\n{errors.read(4000).decode(errors='replace')}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024))


def measure(folder: Path, *commands: str, rounds: int, before: str = "") -> list[Cost]:
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, so_far in zip(commands, costs, strict=True):
            shell(f"{before}\nsync", folder)
            so_far.append(shell(command, folder))
    return [
        Cost(statistics.median(c.seconds for c in each[1:]), max(c.peak_mib for c in each)) for each in costs
    ]


def project(folder: Path, scenario: str, files: dict[str, str] | None = None) -> Path:
    for name, text in {"evidence.toml": f"[scenarios.s]\n{scenario}\n", **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    identity = "-c user.name=bench -c user.email=bench@example.invalid -c commit.gpgsign=false -c gc.auto=0"
    shell(f"git init -q && git add -A && git {identity} commit -qm bench && git gc -q", folder)
    return folder


def startup(scratch: Path) -> Iterator[Row]:
    shell("evidence keygen key", scratch)
    for count, most, rounds in ((300, 2, 41), (20_000, 1.25, 5)):
        chance = random.Random(count)
        files = {f"src/d{n % 100}/f{n}.py": f"# {chance.randbytes(1000).hex()}\n" for n in range(count)}
        folder = project(scratch / str(count), 'command = ["true"]', files)
        files.clear()
        peer = "in-toto-run -n s --signing-key ../key -d .. -m src -p src -- true"
        yield Row(
            f"run of `true`, {count} files / in-toto-run", *measure(folder, RUN, peer, rounds=rounds), most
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
    for label, with_paths in (("1 GiB log", False), ("1 GiB log, a home path on each line", True)):
        _write_log(log, with_paths)
        theirs, ours = measure(folder, peer, RUN, rounds=3, before=clear)
        yield Row(f"{label} / cat, tee, sha256sum", ours, theirs, 1.5, 100)
        if not with_paths:
            pair = measure(folder, "evidence validate artifacts/evidence/2*", "sha256sum ../log", rounds=3)
            yield Row("validating it / sha256sum", *pair, 1.5, 100)
            secrets = " ".join(f"API_KEY_{n}={random.Random(n).randbytes(20).hex()}" for n in range(3))
            theirs, ours = measure(folder, peer, f"{secrets} {RUN}", rounds=3, before=clear)
            yield Row(f"{label}, three known secrets / cat, tee, sha256sum", ours, theirs, 1.5, 100)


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
    pair = measure(scratch, f"cd 100000; {RUN}", f"cd 10000; {RUN}", rounds=3)
    yield Row("100,000 tests / 10,000 tests", *pair, 10, 200)


def _small_runs(folder: Path, count: int) -> Path:
    script = {"t.sh": "echo 1..20; for n in $(seq 20); do echo ok $n - test $n; done\n"}
    project(folder, 'command = ["sh", "t.sh"]\nresult = { format = "tap" }', script)
    shell(
        f"evidence batch --scenario s --runs {count} --jobs 2 --quiet; rm -rf artifacts/evidence-batches",
        folder,
    )
    return folder


def many_bundles(scratch: Path) -> Iterator[Row]:
    folder = _small_runs(scratch / "project", 200)
    shutil.copytree(folder / "artifacts/evidence", scratch / "bags")
    shell("chmod -R u+w bags; bagit.py --quiet --sha256 bags/2*", scratch)
    pair = measure(
        folder, "evidence validate artifacts/evidence/2*", "bagit.py --validate ../bags/2*", rounds=9
    )
    yield Row("validating 200 bundles / bagit.py", *pair, 3)


def listing(scratch: Path) -> Iterator[Row]:
    _small_runs(scratch / "many", 1000)
    _small_runs(scratch / "one", 1)
    yield Row(
        "list of 1,000 / of one",
        *measure(scratch, "cd many; evidence list", "cd one; evidence list", rounds=9),
        3,
    )


def _copy_run(original: Path, run_id: str) -> None:
    """The same run under another id, sealed again: recording 10,000 would take half an hour."""
    old = {path.name: path.read_bytes() for path in original.iterdir()}
    new = old | {"manifest.tsv": old["manifest.tsv"].replace(original.name.encode(), run_id.encode())}
    for listing, listed in (("checksums.sha256", "manifest.tsv"), ("LOCKED", "checksums.sha256")):
        digests = (hashlib.sha256(files[listed]).hexdigest().encode() for files in (old, new))
        new[listing] = old[listing].replace(*digests)
    (copy := original.with_name(run_id)).mkdir()
    for name, data in new.items():
        (copy / name).write_bytes(data)


def _with_pins(folder: Path, count: int) -> Path:
    capabilities = "".join(f'[capabilities.c{n}]\nscenario = "s"\n' for n in range(count))
    project(folder, f'command = ["true"]\n{capabilities}')
    pins = f"import evidence as e; run = e.record('s'); [e.pin(f'c{{n}}', run.path) for n in range({count})]"
    shell(shlex.join([sys.executable, "-c", pins]), folder)
    return folder


def _tenfold(scratch: Path, what: str, command: str, most: float = 10) -> Row:
    pair = measure(scratch, *(f"cd {size}; evidence {command}" for size in ("large", "usual")), rounds=3)
    return Row(f"`{command}`, {what}", *pair, most)


def large_store(scratch: Path) -> Iterator[Row]:
    for size, count in (("usual", 1000), ("large", 10_000)):
        (original,) = _with_pins(scratch / size, 1).glob("artifacts/evidence/2*")
        for number in range(1, count):
            _copy_run(original, f"{original.name[:-16]}{number:016x}")
    for command in ("list", "prune", "report --output ../report.html"):
        yield _tenfold(scratch, "10,000 / 1,000 bundles", command)
    yield _tenfold(scratch, "10,000 / 1,000 bundles", "gate", 1.2)


def large_registry(scratch: Path) -> Iterator[Row]:
    _with_pins(scratch / "usual", 50)
    _with_pins(scratch / "large", 500)
    for command in ("gate", "matrix", "report --output ../report.html"):
        yield _tenfold(scratch, "500 / 50 pinned capabilities", command)


def checking(scratch: Path) -> Iterator[Row]:
    names = [f"s{n}" for n in range(20)]
    keys = 'command = ["sh", "{0}/t.sh"]\nresult = {{ format = "tap" }}\ninputs = ["{0}"]\n'
    tables = (f'[scenarios.{n}]\n{keys.format(n)}[capabilities.{n}]\nscenario = "{n}"\n' for n in names)
    files = {
        f"{name}/t.sh": "echo 1..20; for n in $(seq 20); do echo ok $n - test $n; done\n" for name in names
    }
    usual = project(scratch / "usual", 'command = ["true"]\n' + "".join(tables), files)
    shell("evidence check --pin --jobs 2; cp -a . ../large", usual)
    pair = measure(usual, "evidence check", "evidence gate", rounds=15)
    yield Row("`check` of 20 unchanged capabilities / `gate`", *pair, 1.5)
    # All of this week and of these inputs, so that none can be skipped by its date.
    for original in list(scratch.glob("large/artifacts/evidence/2*")):
        for number in range(500):
            _copy_run(original, f"{original.name[:-16]}{number:016x}")
    yield _tenfold(scratch, "10,000 old runs / none", "check", 2)


def refusals(scratch: Path) -> Iterator[Row]:
    (run,) = _small_runs(scratch, 1).glob("artifacts/evidence/2*")
    shell("chmod u+w manifest.tsv; truncate -s 8G manifest.tsv", run)
    # One zstd frame: a member's header as a raw block, then 64 GiB of zeros as run-length blocks.
    header = tarfile.TarInfo(f"{run.name}/run.log").tobuf()
    start = b"\x28\xb5\x2f\xfd\x00\x58" + (len(header) << 3).to_bytes(3, "little") + header
    zeros = (2**17 << 3 | 2).to_bytes(3, "little") + b"\0"
    (scratch / "endless.tar.zst").write_bytes(start + zeros * 2**19)
    for work, path in (("a manifest of 8 GiB", run), ("a 2 MiB pack of 64 GiB", "endless.tar.zst")):
        command = f"evidence validate {path} 2>&1 | grep limit_exceeded"
        yield Row(f"refusing {work}", *measure(scratch, command, rounds=3), most_mib=200)


def jobs(scratch: Path) -> Iterator[Row]:
    folder = project(scratch, f"command = {json.dumps([sys.executable, '-c', 'sum(range(100_000_000))'])}")
    batch = "evidence batch --scenario s --runs 8 --quiet --jobs"
    yield Row(
        "CPU-bound batch, --jobs 2 / --jobs 1", *measure(folder, f"{batch} 2", f"{batch} 1", rounds=3), 0.6
    )


def comparison(scratch: Path) -> Iterator[Row]:
    runners = 'runners = { a = ["cat", "{case}"], b = ["head", "{case}"] }'
    table = f'compare = {{ cases = "cases/*", {runners}, oracle = "a" }}'
    folder = project(scratch / "project", table, {f"cases/{n}": f"{n}\n" for n in range(1000)})
    loop = 'for c in cases/*; do cat "$c" >../a; head "$c" >../b; cmp ../a ../b; done'
    yield Row("1,000 cases, two runners / shell loop", *measure(folder, RUN, loop, rounds=5), 1.5)


BENCHMARKS: list[Callable[[Path], Iterator[Row]]] = [
    big_log,
    no_newline,
    many_tests,
    many_bundles,
    listing,
    large_store,
    large_registry,
    checking,
    refusals,
    jobs,
    comparison,
    startup,  # last: a child's peak memory starts from this process's, which it raises
]


def _line(row: Row) -> tuple[str, bool]:
    ratio = row.ours.seconds / row.peer.seconds if row.peer else 0
    holds = ratio <= (row.most_ratio or ratio) and row.ours.peak_mib <= (row.most_mib or row.ours.peak_mib)
    if row.peer and row.most_added:
        holds &= row.ours.seconds - row.peer.seconds <= row.most_added
    against = (f"{row.peer.seconds:.2f} s", f"{ratio:.2f}x") if row.peer else ("", "")
    target = ", ".join(
        [f"{row.most_ratio}x"] * bool(row.most_ratio)
        + [f"{row.most_mib} MiB"] * bool(row.most_mib)
        + [f"{row.most_added} s more"] * bool(row.most_added)
    )
    cells = (row.work, f"{row.ours.seconds:.2f} s", *against, f"{row.ours.peak_mib:.0f} MiB", target)
    return f"| {' | '.join(cells)}{'' if holds else ' MISSED'} |", holds


def main(names: list[str]) -> int:
    import bench_dask  # These import this module's helpers.
    import bench_sharing

    ordered = [*BENCHMARKS[:-1], *bench_sharing.BENCHMARKS, *bench_dask.BENCHMARKS, BENCHMARKS[-1]]
    known = {benchmark.__name__: benchmark for benchmark in ordered}
    if unknown := set(names) - known.keys():
        sys.exit(f"No benchmark is named {', '.join(unknown)}. Known: {', '.join(known)}.")
    print("| work / peer | evidence | peer | ratio | peak memory | target |\n" + "| --- " * 6 + "|")
    all_hold = True
    for name in names or known:
        with tempfile.TemporaryDirectory(prefix="evidence-bench-") as scratch:
            for line, holds in map(_line, known[name](Path(scratch))):
                print(line, flush=True)
                all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
