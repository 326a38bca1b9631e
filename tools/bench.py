"""Time the installed tool beside its peers. It fails if a benchmark breaks or misses a target."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import bench_dask
import bench_lines
import bench_reading
import bench_recording
import bench_report
import bench_reuse
import bench_sharing
import bench_support
from bench_support import Row

GROUPS = (bench_recording, bench_reuse, bench_lines, bench_reading, bench_report, bench_sharing, bench_dask)
BENCHMARKS = {benchmark.__name__: benchmark for group in GROUPS for benchmark in group.BENCHMARKS}
PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
HEADER = (
    "| benchmark | work / peer | evidence | peer | ratio | peak memory | target |\n" + "| --- " * 7 + "|\n"
)
MISSED = ": missed"


def _line(name: str, row: Row) -> str:
    seconds, peer = row.ours.seconds, row.peer.seconds if row.peer else 0
    ratio = seconds / peer if peer else 0
    targets = [
        (ratio, row.most_ratio, "x"),
        (row.ours.peak_mib, row.most_mib, " MiB"),
        (seconds, row.most_seconds, " s"),
        (seconds - peer, row.most_added, " s more"),
    ]
    target = ", ".join(f"{most}{unit}{MISSED * (value > most)}" for value, most, unit in targets if most)
    against = (f"{peer:.2f} s", f"{ratio:.2f}x") if peer else ("", "")
    cells = (f"`{name}`", row.work, f"{seconds:.2f} s", *against, f"{row.ours.peak_mib:.0f} MiB", target)
    return f"| {' | '.join(cells)} |\n"


def _run(name: str, seconds: float, keep: Path | None) -> str:
    bench_support.seconds_for_a_pair = seconds
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
    folder = (
        nullcontext(tempfile.mkdtemp(dir=keep))
        if keep
        else tempfile.TemporaryDirectory(prefix="evidence-bench-")
    )
    with folder as scratch:
        return "".join(_line(name, row) for row in BENCHMARKS[name](Path(scratch)))


def _write(name: str, lines: str) -> None:
    """Replace one benchmark's rows in the page's table of figures."""
    before, _, rest = PAGE.read_text().partition(HEADER)
    table, _, after = f"\n{rest}".partition("\n\n")
    rows = dict.fromkeys(BENCHMARKS, "")
    for line in table.splitlines()[1:]:
        rows[line.split("`")[1]] += f"{line}\n"
    PAGE.write_text(f"{before}{HEADER}{''.join((rows | {name: lines}).values())}\n{after}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: all of {', '.join(BENCHMARKS)}.")
    parser.add_argument(
        "--seconds", type=float, default=60, help="Start no more rounds of a pair after this."
    )
    parser.add_argument("--write", action="store_true", help="Put the figures into docs/performance.md.")
    parser.add_argument("--keep", type=Path, help="Leave the projects in this folder: removal can be slow.")
    given = parser.parse_args()
    if unknown := set(given.names) - BENCHMARKS.keys():
        parser.error(f"No benchmark is named {', '.join(unknown)}. Known: {', '.join(BENCHMARKS)}.")
    print(HEADER, end="", flush=True)
    all_hold = True
    for name in given.names or BENCHMARKS:
        started = time.monotonic()
        # A command's peak memory starts from that of its parent, so each benchmark gets a new one.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            running = process.submit(_run, name, given.seconds, given.keep)
        if error := running.exception():
            print(f"{name} broke: {error}", file=sys.stderr)
        else:
            print(running.result(), end="", flush=True)
            if given.write:
                _write(name, running.result())
        all_hold &= not error and MISSED not in running.result()
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
