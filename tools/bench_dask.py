"""The benchmarks of `--dask`. tools/bench.py runs them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench_support import Row, measure, project, shell
from dask_cluster import running_scheduler

BATCH = "evidence batch --scenario s --quiet --runs"


@contextmanager
def _two_workers(folder: Path) -> Iterator[str]:
    """Yield the option that names them. Each has one thread, and on Linux one core."""
    with running_scheduler(folder) as cluster:
        cores = sorted(os.sched_getaffinity(0)) * 2 if shutil.which("taskset") else [None, None]
        for core in cores[:2]:
            cluster.start(prefix=() if core is None else ("taskset", "-c", str(core)))
        yield f"--dask {cluster.address}"


def dask_overhead(scratch: Path) -> Iterator[Row]:
    folder = project(scratch / "project", 'command = ["sleep", "1"]')
    with _two_workers(scratch) as dask:
        pair = measure(folder, f"{BATCH} 40 {dask}", f"{BATCH} 40 --jobs 2", rounds=1)
    yield Row("40 runs of a second, two Dask workers / --jobs 2", *pair, 1.25)


def dask_slots(scratch: Path) -> Iterator[Row]:
    folder = project(scratch / "project", 'command = ["true"]')
    with _two_workers(scratch) as dask:
        few, many = (shell(f"{BATCH} {count} {dask}", folder) for count in (200, 2000))
    yield Row("2,000 / 200 empty runs on two Dask workers", many, few, 11, round(10 * few.peak_mib))


BENCHMARKS = [dask_overhead, dask_slots]
