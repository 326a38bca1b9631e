"""Ask the running server for its status over its port, and keep the answer."""

import os
import socket
from pathlib import Path

with socket.create_connection(("127.0.0.1", int(os.environ["EVIDENCE_PORT"]))) as connection:
    answer = connection.makefile().read()
Path(os.environ["EVIDENCE_OUT"], "status.txt").write_text(answer + "\n")
print(f"{answer}: summary {int(answer.startswith('harvested 3 of '))}/1")
