"""Check that `find` is right, and write how much work it does. Counts are the same on every machine."""

import json
import sys
from pathlib import Path

from search import WANTED, find, scan

ours, peers = ([search(wanted) for wanted in WANTED[::10]] for search in (find, scan))
metrics = {
    "looks": {"value": sum(looks for _, looks in ours), "unit": "entries"},
    "scan_looks": {"value": sum(looks for _, looks in peers), "unit": "entries"},
    "worst_case": max(looks for _, looks in ours),
}
Path(sys.argv[1]).write_text(json.dumps(metrics))
right = sum(our[0] == peer[0] for our, peer in zip(ours, peers, strict=True))
print(f"{right} of {len(ours)} found")
