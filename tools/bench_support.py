"""What the benchmarks share: timing commands, and making projects to time them in."""

import hashlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MIB = 2**20
RUN = "evidence run --scenario s --quiet --require-verified"
COMMIT = (
    "git -c user.name=bench -c user.email=bench@example.invalid -c commit.gpgsign=false -c gc.auto=0 commit"
)

seconds_for_a_pair = 60.0
"""After this time `measure` starts no further round. tools/bench.py sets it."""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


class Row(NamedTuple):
    work: str
    ours: Cost
    peer: Cost | None = None
    most_ratio: float | None = None
    most_mib: float | None = None
    most_seconds: float | None = None
    most_added: float | None = None
    """Seconds more than the peer."""


def shell(command: str, folder: Path, *, cpu: bool = False) -> Cost:
    """Time a command, which must succeed. The peak is that of the largest single process.

    With `cpu`, the time is the CPU time of all its processes, which no stall of the disk adds to.
    """
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(["bash", "-ec", command], cwd=folder, stdout=errors, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            errors.seek(0)
            sys.exit(f"`{command}` failed:\n{errors.read(4000).decode(errors='replace')}")
    seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - started
    return Cost(seconds, usage.ru_maxrss / (MIB if sys.platform == "darwin" else 1024))


def measure(
    folder: Path, *commands: str, rounds: int, before: str = "", warm_ups: int = 1, cpu: bool = False
) -> list[Cost]:
    """Run the commands in turn, and return each one's median time and highest peak.

    A warm-up that uses up all the time is long enough to count. CPU times serve to find a small difference,
    so they get all their rounds.
    """
    costs: list[list[Cost]] = [[] for _ in commands]
    deadline = time.monotonic() + seconds_for_a_pair
    for _ in range(warm_ups + rounds):
        for command, so_far in zip(commands, costs, strict=True):
            shell(before if cpu else f"{before}\nsync", folder)
            so_far.append(shell(command, folder, cpu=cpu))
        if time.monotonic() > deadline and not cpu:
            break
    return [
        Cost(statistics.median(c.seconds for c in each[warm_ups:] or each), max(c.peak_mib for c in each))
        for each in costs
    ]


def source_files(count: int) -> dict[str, str]:
    """Return so many files of 2 KB, in a hundred folders."""
    chance = random.Random(count)
    return {f"src/d{n % 100}/f{n}.py": f"# {chance.randbytes(1000).hex()}\n" for n in range(count)}


def project(folder: Path, scenario: str, files: dict[str, str] | None = None) -> Path:
    for name, text in {"evidence.toml": f"[scenarios.s]\n{scenario}\n", **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    shell(f"git init -q && git add -A && {COMMIT} -qm bench && git gc -q", folder)
    return folder


def copy_runs(original: Path, count: int) -> None:
    """Seal the same run again under other ids: recording 10,000 would take half an hour."""
    for number in range(count):
        # Half of the random part stays, as two originals may have started in one millisecond.
        _copy_run(original, f"{original.name[:-8]}{number:08x}")


def _copy_run(original: Path, run_id: str) -> None:
    old = {path.name: path.read_bytes() for path in original.iterdir()}
    new = old | {"manifest.tsv": old["manifest.tsv"].replace(original.name.encode(), run_id.encode())}
    for listing, listed in (("checksums.sha256", "manifest.tsv"), ("LOCKED", "checksums.sha256")):
        digests = (hashlib.sha256(files[listed]).hexdigest().encode() for files in (old, new))
        new[listing] = old[listing].replace(*digests)
    (copy := original.with_name(run_id)).mkdir()
    for name, data in new.items():
        (copy / name).write_bytes(data)


def small_runs(folder: Path, count: int, tests: int = 20) -> Path:
    """Make a project with one recorded run of passing tests, and copies of it."""
    script = {"t.sh": f"echo 1..{tests}; for n in $(seq {tests}); do echo ok $n - test $n; done\n"}
    shell(RUN, project(folder, 'command = ["sh", "t.sh"]\nresult = { format = "tap" }', script))
    (original,) = folder.glob("artifacts/evidence/2*")
    copy_runs(original, count - 1)
    return folder
