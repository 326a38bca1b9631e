"""Finds the variables of the user's environment that a project's tests name."""

import os
import re
from typing import NamedTuple

from evidence.recorder.environment import can_pass, inherited
from evidence.redact.values.collect import given_secrets, known_secrets, random_values
from evidence.source.git.repository import Repository

_TEST_FILES = (
    *(":(icase)*test*", ":(icase)*spec*", "t/", "*.t", "*.bats"),
    # An application reads what its tests need, such as the database's address, in its settings.
    *(":(icase)*settings*", ":(icase)*config*", ":(icase)*database*", "*db.*", "*.env*", "*manage.py"),
    *(":!.github", ":!*.md", ":!*.rst", ":!*.json", ":!*.snap"),
)
# The recorder sets these, or they describe one shell or one CI job and mean nothing on the next machine.
_NOT_SETTINGS = re.compile(
    r".{0,2}|NO_COLOR|SHLVL|VIRTUAL_ENV\w*|CONDA_\w+|PYTHONPATH|NODE_OPTIONS|(?:GITHUB|RUNNER|CI|PYTEST|GIT)_\w+"
)
# As in "NAME", process.env.NAME, $NAME, ${NAME}, $ENV{NAME}, and NAME= or NAME: in a list of settings.
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_AS_A_VARIABLE = rf"""["'`]{_NAME}["'`]|(env\.|\$\{{?|ENV\{{){_NAME}|^ *(export )?[A-Z][A-Z0-9_]*[=:]"""
# PostgreSQL's client library reads these by itself.
_OF_POSTGRES = ("PGHOST", "PGPORT", "PGUSER", "PGPASSWORD", "PGDATABASE")


class NamedVariables(NamedTuple):
    """The variables that are set here, that the tests name, and that steps do not get by default."""

    plain: list[str]
    secret: list[str]
    """Those whose names or values look like secrets. Whether test code gets them is the user's choice."""


def named_variables(repository: Repository) -> NamedVariables:
    """Search the tracked test files below the project root."""
    given = inherited(os.environ, (), ())
    found = _matches(repository, _AS_A_VARIABLE, *_TEST_FILES)
    examples = _matches(repository, f"{_NAME}=.*", ":(top)*.env*")
    named = NamedVariables([], [])
    names = {*re.findall(r"(?m)(\w+)\W?$", found), *_OF_POSTGRES}
    for name in sorted(names.intersection(os.environ) - given.keys()):
        if not (value := os.environ[name]) or not can_pass(name, ()):
            continue
        # A password that a committed file such as .env.example gives this variable is no secret.
        public = " ".join(re.findall(rf"(?m)^{name}=(.*)", examples))
        secrets = known_secrets({name: value}, (), ()) + given_secrets([(name, value)])
        secrets += random_values([(name, value)])  # A run would seal these unmasked.
        if any(each.value not in public for each in secrets):
            named.secret.append(name)
        elif not _NOT_SETTINGS.fullmatch(name):
            named.plain.append(name)
    return named


def _matches(repository: Repository, pattern: str, *pathspecs: str) -> str:
    """Return each match of a pattern in these tracked files, one on a line."""
    search = ("grep", "--no-color", "--no-recurse-submodules", "-h", "-o", "-I", "-E", pattern)
    return os.fsdecode(repository.git.attempt("-C", str(repository.root), *search, "--", *pathspecs).output)


def secrets_comment(names: list[str]) -> str:
    """Return the lines that name these secrets in evidence.toml, or nothing if there is none."""
    if not names:
        return ""
    return (
        f"# The tests name these secrets of yours: {', '.join(names)}.\n"
        "# Add each to `pass_env` to let the tests use it, or to `unset_env` to have them skip.\n"
    )
