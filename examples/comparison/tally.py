"""Print each word of a file and how often it occurs, the commonest first."""

import re
import sys
from collections import Counter
from pathlib import Path

counts = Counter(re.findall(r"[\w']+", Path(sys.argv[1]).read_text("utf-8").casefold()))
for word, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
    sys.stdout.buffer.write(f"{count} {word}\n".encode())
