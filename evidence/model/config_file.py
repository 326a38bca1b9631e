"""Parses evidence.toml, and explains every mistake in it."""

import math
import tomllib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from evidence.model.config import DETERMINISTIC, STRICT, Config
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, did_you_mean, finding
from evidence.model.layout import CONFIG_FILE, INDEX
from evidence.model.limits import LIMITS
from evidence.model.manifest import RunManifest
from evidence.model.matrix import expand_matrices
from evidence.model.parsed_config import ParsedConfig
from evidence.model.placeholders import names_in
from evidence.model.trees import depth_of, leaves, strings

_MOST_WRONG_NAMES = 100
"""Each gets a suggestion, which takes a look at every known name."""

_PLAINER = {
    "missing": "is required",
    "model_type": 'should be a table, such as { key = "value" }',
    "dict_type": 'should be a table, such as { key = "value" }',
    "list_type": "should be a list, in [ ]",
    "string_type": "should be text, in quotes",
    "int_type": "should be a whole number, without quotes",
    "float_type": "should be a number, without quotes",
    "bool_type": "should be true or false, without quotes",
}


def parse_config(data: bytes) -> ParsedConfig:
    """Parse and check the bytes of evidence.toml. Raises UsageError with one finding for each mistake."""
    raw = _parse_toml(data)
    _apply_extends(raw.get("scenarios"))
    cells = expand_matrices(raw)
    try:
        config = Config.model_validate(raw)
    except ValidationError as error:
        mistakes = error.errors(include_input=False, include_url=False)
        raise UsageError([_explain(item["loc"], item["type"], item["msg"]) for item in mistakes]) from None
    wrong_names = chain(_wrong_definitions(config), _wrong_capabilities(config), _unknown_ports(config, raw))
    if findings := list(islice(wrong_names, _MOST_WRONG_NAMES)):
        raise UsageError(findings)
    return ParsedConfig(config, raw, cells)


def _mistake(message: str, hint: str = "") -> Finding:
    return finding("bad_config", message, CONFIG_FILE, hint)


def _parse_toml(data: bytes) -> dict[str, Any]:
    too_deep = UsageError.of("limit_exceeded", f"values nest more than {LIMITS.nesting} deep", CONFIG_FILE)
    if len(data) > LIMITS.document_bytes:
        raise UsageError.of("limit_exceeded", f"larger than {LIMITS.document_bytes} bytes", CONFIG_FILE)
    try:
        raw = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        hint = 'Save it as UTF-8, not as UTF-16 ("Unicode") or a Windows code page.'
        raise UsageError([_mistake(f"line {line} is not UTF-8", hint)]) from None
    except ValueError as error:
        hint = "Correct that line. Text needs straight quotes, and a pattern with backslashes 'single' ones."
        raise UsageError([_mistake(f"not valid TOML: {error}", hint)]) from None
    except RecursionError:
        raise too_deep from None
    if depth_of(raw) > LIMITS.nesting:
        raise too_deep
    for leaf in leaves(raw):
        if isinstance(leaf, str) and "\0" in leaf:
            raise UsageError([_mistake("a value holds a NUL character")])
        if isinstance(leaf, float) and not math.isfinite(leaf):
            raise UsageError([_mistake(f"`{leaf}` is not a usable number")])
    return raw


def _apply_extends(scenarios: Any) -> None:
    """Merge each scenario with the one that it extends, in place.

    Each key of a scenario replaces its base's whole. Wrong types are left for the model to report.
    """
    if not isinstance(scenarios, dict):
        return
    for start in scenarios:
        lineage = {start: None}
        name = start
        while isinstance(scenarios[name], dict) and isinstance(base := scenarios[name].get("extends"), str):
            if base not in scenarios:
                message = f"scenarios.{name}.extends: there is no scenario `{base}`"
                raise UsageError([_mistake(message, did_you_mean(base, scenarios))])
            if base in lineage:
                cycle = " -> ".join([*lineage, base])
                raise UsageError([_mistake(f"`extends` forms a cycle: {cycle}", "Remove one `extends`.")])
            lineage[name := base] = None
        for name in list(reversed(lineage))[1:]:
            base = scenarios[scenarios[name].pop("extends")]
            scenarios[name] = (base if isinstance(base, dict) else {}) | scenarios[name]


def _explain(location: Sequence[int | str], kind: str, message: str) -> Finding:
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]"]
    where = "".join(parts).lstrip(".")
    if kind == "extra_forbidden":
        return _mistake(f"{where}: unknown key", did_you_mean(str(location[-1]), _keys_at(location[:-1])))
    if where == "schema_version":
        return _mistake("schema_version: this release reads only 1", "Set it to 1, or upgrade evidence.")
    plain = message.removeprefix("Value error, ").removeprefix("Input ")
    return _mistake(f"{where}: {_PLAINER.get(kind, plain)}")


def _keys_at(location: Sequence[int | str]) -> list[str]:
    """List the keys of the table at this place."""
    table: type[BaseModel] = Config
    holds_many = False
    for part in location:
        if holds_many:
            holds_many = False  # this part is an id or an index
            continue
        annotation: Any = table.model_fields[str(part)].annotation
        holds_many = getattr(annotation, "__origin__", None) in (dict, list)
        choices = (annotation, *get_args(annotation))
        table = next(choice for choice in choices if hasattr(choice, "model_fields"))
    return [field.alias or name for name, field in table.model_fields.items()]


def _wrong_definitions(config: Config) -> Iterator[Finding]:
    if not any(scenario.all_steps() for scenario in config.scenarios.values()):
        yield _mistake("no scenario has a command", 'Add [scenarios.test] with command = "...".')
    profiles, modes = [STRICT, *config.profiles], [DETERMINISTIC, *config.modes]
    if (default := config.project.default_profile) not in profiles:
        yield _mistake(
            f"project.default_profile: there is no profile `{default}`", did_you_mean(default, profiles)
        )
    for name, profile in config.profiles.items():
        if name == STRICT and profile.operator_capabilities:
            yield _mistake("profiles.strict: it has no operator capabilities", "Name this profile otherwise.")
        if {"all", "none"} & set(profile.operator_capabilities):
            yield _mistake(f"profiles.{name}: `all` and `none` cannot name an operator capability")
    if DETERMINISTIC in config.modes and config.modes[DETERMINISTIC].secrets:
        yield _mistake("modes.deterministic: it gets no secrets", "Name this mode otherwise.")
    for name, scenario in config.scenarios.items():
        for mode in scenario.modes or ():
            if mode not in modes:
                yield _mistake(
                    f"scenarios.{name}.modes: there is no mode `{mode}`", did_you_mean(mode, modes)
                )


def _unknown_ports(config: Config, raw: dict[str, Any]) -> Iterator[Finding]:
    """Report each `{port.NAME}` that `ports` lacks. Without `ports`, the same braces pass through."""
    for name, scenario in config.scenarios.items():
        for used in sorted(names_in(*strings(raw["scenarios"][name]))) if scenario.ports else ():
            if used.startswith("port.") and (port := used.removeprefix("port.")) not in scenario.ports:
                yield _mistake(
                    f"scenarios.{name}.ports: there is no `{port}`", did_you_mean(port, scenario.ports)
                )


def _wrong_capabilities(config: Config) -> Iterator[Finding]:
    # A capability names a folder, and some file systems ignore letter case.
    taken = {INDEX}
    for name, capability in config.capabilities.items():
        if name.lower() in taken:
            yield _mistake(f"capabilities.{name}: its folder's name is taken", "Name it otherwise.")
        taken.add(name.lower())
        for part in capability.scenario.split("+") if capability.scenario else ():
            if part not in config.scenarios:
                message = f"capabilities.{name}.scenario: there is no scenario `{part}`"
                yield _mistake(message, did_you_mean(part, config.scenarios))
        for key in sorted(capability.requires.keys() - RunManifest.model_fields.keys()):
            message = f"capabilities.{name}.requires.{key}: not a manifest key"
            yield _mistake(message, did_you_mean(key, RunManifest.model_fields))
