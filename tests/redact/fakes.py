"""Made-up secrets, built at run time, and ways to feed them to a redactor."""

import base64
import random
import string
from itertools import pairwise

from evidence.model.config import Redaction
from evidence.redact.patterns.builtin import MARKER
from evidence.redact.redactor import Redactor
from evidence.redact.values.collect import KnownSecret

ALNUM = string.ascii_letters + string.digits
HIDDEN = MARKER.decode()
ALIASES = {"/tmp/run-1/work": "$WORKDIR", "/home/u/repo": "$REPO", "/home/u": "$HOME"}


def noise(size, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{size} {seed}").choices(alphabet, k=size))


def pem(size=400, label="RSA PRIVATE KEY"):
    body = base64.b64encode(random.Random(size).randbytes(size)).decode()
    lines = [body[start : start + 64] for start in range(0, len(body), 64)]
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----", ""])


def login(user, password, scheme="https"):
    return f"{scheme}://{user}" + f":{password}@db.example.test/app"


def table(patterns=(), allow=()):
    return Redaction(patterns=list(patterns), allow=[{"pattern": one, "reason": "a test"} for one in allow])


def knowing(*values, of_mode=True, patterns=(), allow=(), aliases=ALIASES):
    known = [KnownSecret(f"V{number}", value, of_mode) for number, value in enumerate(values)]
    return Redactor(table(patterns, allow), known, aliases)


def split(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]


def streamed(redactor, chunks, **options):
    stream = redactor.stream(**options)
    output = b"".join(map(stream.feed, chunks)) + stream.finish()
    return output, stream.hits
