"""Digests the inherited variables and the copied settings of a run, so that no digest gives a secret away."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from evidence.bundle.disk import write_new
from evidence.model.environment import Component
from evidence.model.scenario import Scenario
from evidence.recorder.environment import inherited, masked_variables, without
from evidence.recorder.plan import Plan
from evidence.redact.patterns.builtin import MARKER
from evidence.redact.values.collect import KnownSecret
from evidence.source.files import file_digest, read_small

# Every step inherits these, and they change what programs do.
_LOCALE = (
    *("TZ", "LANG", "LANGUAGE", "LC_ALL"),
    *("LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME"),
)
_LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_*")
_REQUIREMENT_FILES = ("_CONSTRAINT", "_REQUIREMENT", "_OVERRIDE")
# What these lead to is covered in their place.
_FOLDERS = ("PATH", "HOME", "TMPDIR", "_", "SHLVL")
_KEY_BYTES = 32
_KEY_OF_THIS_PROCESS = secrets.token_bytes(_KEY_BYTES)
_SHORTEST_UNGUESSABLE = 20


def variables_of(
    plan: Plan, scenario: Scenario, redact: Callable[[str], str], hidden: list[str]
) -> Iterator[Component]:
    """Yield each variable as the bundle shows it: masked, so that its digest gives no secret away.

    For each value that is masked, `hidden` gains a digest under this user's local key.
    """
    env = without(inherited(os.environ, scenario.pass_env, plan.all_secret_names), scenario.unset_env)
    left_out = {*_FOLDERS, *scenario.env, *plan.profile.env, "CI", "NO_COLOR"}
    wanted = (*_LOCALE, *_LIBRARY_PATHS, *scenario.pass_env)
    passed = {
        name: value
        for name, value in env.items()
        if name not in left_out and any(fnmatchcase(name, pattern) for pattern in wanted)
    }
    for name, value in masked_variables(plan, passed).items():
        shown = value if name in _LOCALE else redact(value)
        if value != passed[name] or MARKER.decode() in shown:
            hidden.append(local_digest(f"{name}={passed[name]}"))
        files = passed[name].split() if name.endswith(_REQUIREMENT_FILES) else []
        yield Component.of("variable", name, shown[:200], " ".join([shown, *map(file_digest, files)]))


def local_digest(text: str) -> str:
    """Digest a secret under this user's local key, so that no bundle helps to guess it."""
    return hmac.new(_local_key(), os.fsencode(text), "sha256").hexdigest()


def _local_key() -> bytes:
    """Return this user's random key, which is made on first use, and kept away from every bundle.

    Where it cannot be kept, this process has a key of its own, so no later check reuses its runs.
    """
    state = os.environ.get("XDG_STATE_HOME", "")
    file = Path(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"), "evidence/local-key")
    with suppress(OSError):
        if file.is_absolute() and not file.exists():
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_new(file, secrets.token_bytes(_KEY_BYTES), 0o600)
        if file.is_absolute() and len(key := file.read_bytes()) == _KEY_BYTES:
            return key
    return _KEY_OF_THIS_PROCESS


def digest_without_guessable(path: str, secrets: Iterable[KnownSecret]) -> str | None:
    """Digest a file less its short passwords, which trial and error could find from the file's digest."""
    masked = text = read_small(path)
    for secret in secrets:
        if len(secret.value) < _SHORTEST_UNGUESSABLE:
            masked = masked.replace(os.fsencode(secret.value), b"***")
    return hashlib.sha256(masked).hexdigest() if masked != text else None
