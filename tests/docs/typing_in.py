"""Runs a page's command lines as a reader would type them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support import Done, cli


def type_line(line, folder):
    """Run one line. A plain call of the tool runs in this process, which saves its start-up."""
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if line.startswith("evidence ") and not re.search(r"[|&;<>$#]", line):
        return cli(*shlex.split(line)[1:], cwd=folder, env=env)
    command = ["bash", "-eo", "pipefail", "-c", line]
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    return Done(done.returncode, done.stdout, done.stderr)
