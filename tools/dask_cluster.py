"""A real Dask scheduler and workers, as separate processes that stay on loopback.

Run as a script, this is one of those processes. There are no nannies, so a killed worker stays dead.
"""

import asyncio
import os
import select
import subprocess
import sys
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"


def forbid_discovery(*_arguments, **_options):
    """Stands in for the function with which Dask finds the host's address, by aiming a socket outside."""
    raise AssertionError("Dask tried to discover this host's address")


def _only_loopback(event, arguments):
    is_network = event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple)
    if is_network and arguments[1][0] != LOOPBACK:
        raise PermissionError(f"{event} is only allowed for {LOOPBACK}")


async def _serve(scheduler_address):
    sys.addaudithook(_only_loopback)
    import distributed

    distributed.utils._get_ip = forbid_discovery
    distributed.worker.get_ip = lambda *_: LOOPBACK  # A worker asks even when it is given its host.
    place = {"host": LOOPBACK, "port": 0, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    if scheduler_address:
        node = distributed.Worker(scheduler_address, nthreads=1, memory_limit=0, **place)
    else:
        node = distributed.Scheduler(**place)
    async with node:
        print(node.address, flush=True)
        await node.finished()


class Cluster:
    """Each process has a folder of its own as its home, its temporary folder and its working folder."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.address = ""

    def start(self, count=1, env=None, before="", prefix=()):
        """Start the scheduler, or workers once there is one. `before` is Python code for each to run."""
        started = []
        for _ in range(count):
            (home := self.folder / f"node-{len(self.processes)}").mkdir(parents=True)
            own = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
            own |= {"HOME": str(home), "TMPDIR": str(home), **(env or {})}
            code = f"{before}\nimport runpy; runpy.run_path({__file__!r}, run_name='__main__')"
            with open(home / "log", "w") as log:
                command = [*prefix, sys.executable, "-c", code, self.address]
                process = subprocess.Popen(command, cwd=home, env=own, stdout=subprocess.PIPE, stderr=log)
            process.home = home
            self.processes.append(process)
            started.append(process)
        for process in started:
            is_ready = select.select([process.stdout], [], [], 120)[0]
            process.address = process.stdout.readline().decode().strip() if is_ready else ""
            if not process.address:
                raise RuntimeError(f"Dask did not start:\n{(process.home / 'log').read_text()}")
            self.address = self.address or process.address
        return started

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()


@contextmanager
def running_scheduler(folder):
    """Yield a cluster with no worker yet. Its scheduler cannot import the tool, as it must not need to."""
    cluster = Cluster(folder)
    try:
        cluster.start(before="import sys; sys.modules['evidence'] = None")
        yield cluster
    finally:
        cluster.close()


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1]))
