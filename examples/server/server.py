"""A toy server. It harvests a field of plots, takes commands on stdin, and reports on a loopback port."""

import argparse
import hashlib
import json
import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

FAULT = os.environ.get("FARM_FAULT", "")
OPERATOR_MAY = os.environ.get("EVIDENCE_OPERATOR_CAPABILITIES", "").split(",")


def harvest_of(seed, plot):
    return hashlib.sha256(f"{seed} {plot}".encode()).digest()[0]


class Farm:
    """Each public method is a console command, and returns its answer."""

    def __init__(self, seed, plots, checkpoint):
        self._seed, self._plots, self._checkpoint = seed, plots, checkpoint
        self._barn = []

    def _state(self):
        return hashlib.sha256(json.dumps([self._seed, self._barn]).encode()).hexdigest()[:16]

    def seed(self):
        return f"Seed: [{self._seed}]"

    def status(self):
        return f"harvested {len(self._barn)} of {self._plots}"

    def harvest(self, count):
        last = self._plots if count == "all" else min(self._plots, len(self._barn) + int(count))
        self._barn += [harvest_of(self._seed, plot) for plot in range(len(self._barn), last)]
        return self.status()

    def save(self):
        self._checkpoint.write_text(json.dumps(self._barn))
        return f"saved state {self._state()}"

    def restore(self):
        self._barn = json.loads(self._checkpoint.read_text())[: -1 if FAULT == "restore" else None]
        return f"restored state {self._state()}"

    def confirm(self, state):
        return "confirmed" if state == self._state() else f"Refused: the state is {self._state()}"

    def verify(self, label):
        wanted = [harvest_of(self._seed, plot) for plot in range(self._plots)]
        right = sum(got == due for got, due in zip(self._barn, wanted, strict=False))
        return f"{label}: summary {right - (FAULT == 'check')}/{self._plots}"

    def peek(self):
        if "peek" not in OPERATOR_MAY:
            return "Refused: only an operator may peek"
        return f"the next plot holds {harvest_of(self._seed, len(self._barn))}"

    def story(self):
        # A real server would send the key to a model's API. It must never print it.
        return "Once upon a harvest" if os.environ.get("FARM_API_KEY") else "Refused: there is no API key"


def report_status(listener, farm):
    while True:
        connection, _ = listener.accept()
        with connection, suppress(ConnectionError):
            connection.send(farm.status().encode())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.json"))
    options = parser.parse_args()
    settings = os.environ.get("EVIDENCE_SETTINGS")
    plots = json.loads(Path(settings).read_text())["field"]["plots"] if settings else 10
    farm = Farm(options.seed + (FAULT == "seed"), plots, options.checkpoint)

    print(farm.seed(), flush=True)
    if FAULT == "ready":
        threading.Event().wait()
    listener = socket.create_server(("127.0.0.1", options.port))
    threading.Thread(target=report_status, args=(listener, farm), daemon=True).start()
    print("Done (listening)")
    while (words := input("> ").split()) != ["stop"]:
        command = getattr(farm, words[0], None) if words and words[0].isalpha() else None
        print(command(*words[1:]) if command else "Unknown command")
    return 3 if FAULT == "stop" else 0


if __name__ == "__main__":
    sys.exit(main())
