"""What a run hides: the secrets in its plan, its environment and its copied settings, and its folders."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evidence.bundle.key_variables import whole_environment
from evidence.model.config import Redaction
from evidence.model.limits import KIB
from evidence.model.startup import lazy_regex
from evidence.recorder.environment import inherited
from evidence.recorder.output.committed_passwords import committed_among
from evidence.recorder.plan import Plan
from evidence.redact.passwords import MaskedPasswords
from evidence.redact.redactor import Redactor
from evidence.redact.values.collect import (
    SHORTEST_AMBIENT,
    KnownSecret,
    given_secrets,
    known_secrets,
    random_values,
)
from evidence.source.files import read_small, walk
from evidence.source.git.repository import Repository

_SHORTEST_QUOTED = 8  # A shorter value may stand in a pattern by chance.
_DOTENV = lazy_regex(r"(?i)\.env(?:[._-].*|rc)?|.*\.env(?:\..*)?|\.flaskenv|\.dev\.vars|\.secrets")
_SETTINGS = lazy_regex(r"(?i).*(?:\.(?:json|ya?ml|toml|ini|cfg|cnf|conf|properties|tfvars)|/\.\w+rc)")
_SETTING = lazy_regex(
    r"""([\w.-]{1,64})["']?\]?[ \t]*(?:=>?|:(?=[ "'])|(?<=["']),(?= *["']))[ \t]*"""
    r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(?=([^\s{\[].{0,1024}?)(?:[ \t]+[#;]|,?\r?$)))""",
    re.MULTILINE,
)
_CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".rb", ".php")
_LONGEST_SETTINGS = 64 * KIB
_MOST_SETTINGS = 200
_PACKAGE_FOLDERS = ("node_modules", "vendor", "site-packages", ".yarn")


def _secrets_in_environment(plan: Plan) -> list[KnownSecret]:
    tables = [
        plan.profile.env,
        *(part.env for part in plan.parts.values()),
        *(s.env for _, s in plan.steps()),
    ]
    # Another mode's secret is not passed on, so it is treated like any secret that is lying about.
    others = [name for name in plan.all_secret_names if len(os.environ.get(name, "")) >= SHORTEST_AMBIENT]
    committed = [value for env in tables for value in env.values()]
    return known_secrets(whole_environment(), {*plan.secret_names, *others}, committed)


def is_dotenv(path: str) -> bool:
    """Whether a file has the name of one that sets variables, such as `.env.test`."""
    return _DOTENV.fullmatch(os.path.basename(path)) is not None


def _copied_files(root: Path, copied: Sequence[str]) -> list[str]:
    """Return the files that `copy` names, and in the folders that it names the nearest files of settings."""
    tops = [str(root / path) for path in copied if not path.endswith(_PACKAGE_FOLDERS)]
    below = [
        each.path for top in tops for each in walk(top, lambda path: not path.endswith(_PACKAGE_FOLDERS))
    ]
    nearest = sorted(filter(_SETTINGS.fullmatch, below), key=lambda path: (path.count("/"), path))
    return [*tops, *filter(is_dotenv, below), *nearest[:_MOST_SETTINGS]]


def _settings_in(path: str) -> Iterator[tuple[str, str]]:
    """Yield the names and values that a file sets."""
    is_variables = is_dotenv(path) and not path.endswith(_CODE)
    if not os.path.isfile(path) or (os.path.getsize(path) > _LONGEST_SETTINGS and not is_variables):
        return
    text = read_small(path).decode("utf-8-sig", "surrogateescape")
    if is_variables:
        from dotenv.parser import parse_stream

        bindings = list(parse_stream(io.StringIO(text, newline=None)))
        yield from ((each.key, each.value) for each in bindings if each.key and each.value)
        # Other readers take lines that this one does not, such as `NAME: value`.
        text = "".join(each.original.string for each in bindings if each.error)
    for name, double, single, bare in _SETTING.findall(text):
        if value := double or single or ("" if path.endswith(_CODE) else bare.strip()):
            quote = "'" if '"' in value else '"'
            # As a field, only a password or random text counts: `token` may be a word of a data file.
            yield (name, value) if is_variables or name.isupper() else ("", f"{name}={quote}{value}{quote}")


def secrets_of(
    plan: Plan, repository: Repository, commit: str | None, copied: Sequence[str]
) -> list[KnownSecret]:
    """Return the values that a run masks. `copied` is what `copy` names, relative to the project root."""
    known = _secrets_in_environment(plan)
    passed = inherited(os.environ, [name for part in plan.parts.values() for name in part.pass_env], ())
    given = given_secrets(passed.items())
    for path in _copied_files(repository.root, copied):
        settings = list(_settings_in(path))
        given += given_secrets(settings) + (random_values(settings) if is_dotenv(path) else [])
    seen = {secret.value for secret in known}
    new = {os.fsencode(secret.value): secret for secret in given if secret.value not in seen}
    made_up = committed_among(repository, commit, new)
    return known + [secret for value, secret in new.items() if value not in made_up]


def sealed_table(plan: Plan) -> Redaction:
    """Return the [redaction] table to seal, without the entries that spell out a mode's secret.

    The validator scans by this table, so nothing in it is masked.
    """
    table = plan.parsed.config.redaction
    secrets = [value for name in plan.secret_names if len(value := os.environ[name]) >= _SHORTEST_QUOTED]

    def is_safe(text: str) -> bool:
        return not any(secret in text or secret in text.replace("\\", "") for secret in secrets)

    allow = [each for each in table.allow if is_safe(each.pattern) and is_safe(each.reason)]
    return table.model_copy(update={"patterns": list(filter(is_safe, table.patterns)), "allow": allow})


def redactor_for(
    plan: Plan, secrets: Sequence[KnownSecret], checkout: Path, workdir: Path | None
) -> Redactor:
    """Build the redactor of a run. It masks secrets, and replaces these folders by their aliases."""
    home = os.path.expanduser("~")
    aliases = {home: "$HOME", os.path.realpath(home): "$HOME", str(checkout): "$REPO"}
    aliases |= {str(workdir): "$WORKDIR"} if workdir else {}
    table = plan.parsed.config.redaction.model_copy(update={"allow": sealed_table(plan).allow})
    return Redactor(table, secrets, aliases, passwords=MaskedPasswords())
