"""Compares the policy of a change with that of its base: `policy_weakened` and `scenario_changed`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evidence.model.config import DETERMINISTIC
from evidence.model.findings import Finding, Judgement, Subject, finding, join_truncated
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.model.scenario import Scenario, Step, Work, words
from evidence.rules.counterparts import Pair, has_reader, is_counted
from evidence.rules.reuse import REUSE_DAYS
from evidence.rules.weakening_keys import CAN_WEAKEN, CANNOT_WEAKEN, changed

# Their own keys have rules. Any other table is judged whole.
_NESTED = {"project", "paths", "redaction", "trust", "store", "steps.compare"}
_EXCLUSIONS = (":!", ":^", ":(exclude")
_VARIABLE = re.compile(r"\$\{?(\w+)")
_OPERATOR = re.compile(r"(&&|\|\||[;|&<>`\n]|\$\(|(?<!\S)[#!])")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")


class _Edit(NamedTuple):
    """A change to evidence.toml. `key` is what `--accept` matches."""

    key: str
    message: str


def _edit(key: str, how: str) -> _Edit:
    return _Edit(key, f"{key} {how}")


def policy_changes(
    base: ParsedConfig,
    head: ParsedConfig,
    compared: Sequence[Pair],
    lost_inputs: Mapping[str, Sequence[str]],
    replaced_keys: Sequence[str],
    lost_test_files: Mapping[str, Sequence[str]] | None = None,
) -> Judgement:
    """Name each change that makes a yes easier, and warn of each scenario that changed in another way.

    `lost_inputs` has, by capability, the files of HEAD that were inputs and no longer are.
    `replaced_keys` are the trusted key files whose content changed. `lost_test_files` is like `lost_inputs`.
    """
    top = [config.model_dump(exclude={"scenarios", "capabilities"}) for config in (base.config, head.config)]
    weaker = list(_weaker("", "", *top))
    if base.config.trust.required and not head.config.trust.required:
        weaker.append(_Edit("trust", "trust: a signature is no longer required"))
    weaker += [_Edit("trust.keys", f"trust.keys: `{path}` holds another key") for path in replaced_keys]
    others, mixed = [], []
    profiles = [side.profile(side.config.project.default_profile).env for side in (base, head)]
    for name, before, after in compared:
        table = f"capabilities.{name}"
        if after is None or after.scenario is None:
            weaker.append(_Edit(table, f"capability `{name}` is dropped"))
            continue
        assert before.scenario
        weaker += _weaker("capabilities.", f"{table}.", before.model_dump(), after.model_dump())
        if files := (lost_test_files or {}).get(name):
            weaker.append(_edit(f"{table}.test_files", f"no longer cover {join_truncated(files)}"))
        elif after.test_files == [] and before.test_files != [] and has_reader(base, before):
            weaker.append(_edit(f"{table}.test_files", "is empty, so that no old tests are run"))
        # A first limit on age is stricter for the gate, so it does not fail the check.
        if before.max_age_days is None and (days := after.max_age_days or 0) > REUSE_DAYS:
            mixed.append(
                _edit(f"{table}.max_age_days", f"lengthens reuse from {REUSE_DAYS} to {days:g} days")
            )
        old, new = base.scenarios(before.scenario), head.scenarios(after.scenario)
        causes, scenario = list(_weaker_scenarios(old, new, profiles)), f"scenarios.{after.scenario}"
        if files := lost_inputs.get(name):
            causes.append(_edit(f"{scenario}.inputs", f"no longer cover {join_truncated(files)}"))
        else:
            causes += _narrower_inputs(old, new)
        weaker += causes
        if not causes and _digest(base, before.scenario) != _digest(head, after.scenario):
            keys = _changed_keys(base, before.scenario, head, after.scenario)
            others.append(_Edit(scenario, f"scenario `{after.scenario}` differs from the base's in {keys}"))
    return Judgement(
        _findings("policy_weakened", weaker),
        _findings("policy_weakened", mixed) + _findings("scenario_changed", others),
    )


def _findings(code: str, edits: Sequence[_Edit]) -> list[Finding]:
    return [finding(code, text, CONFIG_FILE, subjects=[Subject(key)]) for key, text in dict.fromkeys(edits)]


def _weaker(table: str, where: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[_Edit]:
    """Apply its rule to each key that differs between two tables.

    A key is looked up in `weakening_keys` with the prefix `table`, and shown with the prefix `where`.
    """
    for key in old:
        before, after, classed = old[key], new[key], table + key
        if before == after:
            continue
        if classed in _NESTED and before and after:
            yield from _weaker(f"{classed}.", f"{where}{key}.", before, after)
        elif classed not in CANNOT_WEAKEN:
            yield from (_edit(where + key, how) for how in CAN_WEAKEN.get(classed, changed)(before, after))


def _matched(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str | None]:
    """Map each old name of a scenario or step to its new one, or to None if it is dropped.

    One that is gone was renamed if a new one equals it, or if as many are new as are gone.
    """
    gone, added = [name for name in old if name not in new], [name for name in new if name not in old]
    matches: dict[str, str | None] = {name: name for name in old}
    for name in list(gone):
        if same := next((other for other in added if new[other] == old[name]), None):
            matches[name] = same
            gone.remove(name)
            added.remove(same)
    return (
        matches
        | dict.fromkeys(gone)
        | (dict(zip(gone, added, strict=True)) if len(gone) == len(added) else {})
    )


def _steps(scenario: Scenario, profile: Mapping[str, str]) -> dict[str, Step]:
    """Return the steps by name, each with all the variables that evidence.toml gives it."""
    return {
        step.name: step.model_copy(update={"env": {**scenario.env, **profile, **step.env}})
        for step in scenario.all_steps()
    }


def _weaker_scenarios(
    old: Mapping[str, Scenario], new: Mapping[str, Scenario], profiles: Sequence[Mapping[str, str]]
) -> Iterator[_Edit]:
    for name, part in _matched(old, new).items():
        if part is None:
            yield _Edit(f"scenarios.{name}", f"scenario `{name}` no longer runs with {join_truncated(new)}")
            continue
        sides, where = (old[name], new[part]), f"scenarios.{part}."
        own_keys = (side.model_dump(by_alias=True, exclude=set(Work.model_fields)) for side in sides)
        yield from _weaker("scenarios.", where, *own_keys)
        before, after = map(_steps, sides, profiles)
        commands = ({key: step.command for key, step in steps.items()} for steps in (before, after))
        for step, successor in _matched(*commands).items():
            if successor is None:
                yield _Edit(f"{where}steps.{step}", f"{where}steps.{step}: step `{step}` is dropped")
            else:
                prefix = f"{where}steps.{successor}." if new[part].steps else where
                yield from _weaker_step(prefix, before[step], after[successor])


def _weaker_step(where: str, old: Step, new: Step) -> Iterator[_Edit]:
    yield from _weaker("steps.", where, old.model_dump(), new.model_dump())
    before, after = old.compare, new.compare
    oracle = (before and before.oracle) or ""
    if before and after and oracle in after.runners and after.runners[oracle] != before.runners[oracle]:
        key = f"{where}compare.runners.{oracle}"
        yield _Edit(key, f"{key}, the oracle, has another command")
    yield from (_edit(f"{where}command", how) for how in _weaker_command(old, new))


def _weaker_command(old: Step, new: Step) -> Iterator[str]:
    """Say how a step's command may now do less, in ways that no comparison of its tests would show."""
    if not is_counted(new):
        if old.command != new.command:
            yield "changed, and no reader counts what it does"
        for name in sorted({"PATH", *_VARIABLE.findall(" ".join(words(new.command)))}):
            if old.env.get(name) != new.env.get(name):
                yield f"has another `{name}`, and no reader counts what it does"
    elif not is_counted(old) and not _only_gains_words(old, new):
        yield "is replaced, and no reader counted what it did"
    else:  # A reader counts the tests, and sees nothing else that the command did.
        (words_before, operators_before), (words_after, operators_after) = _tokens(old), _tokens(new)
        if lost := words_before - words_after:
            yield f"loses {join_truncated(f'`{word}`' for word in lost)}"
        elif operators_before["&&"] > operators_after["&&"]:
            yield "loses `&&`"
        elif gained := operators_after - operators_before:
            yield f"gains the shell operator `{min(gained).strip() or 'newline'}`"


def _tokens(step: Step) -> tuple[Counter[str], Counter[str]]:
    """Count the words and the shell operators of a step's command. A list has operators only for a shell."""
    command = words(step.command)
    text = " ".join(command).replace("\\\n", " ").strip()
    has_shell = isinstance(step.command, str) or any(word.rpartition("/")[2] in _SHELLS for word in command)
    pieces = _OPERATOR.split(text) if has_shell else [text]
    unquoted = (word.strip("'\"") for piece in pieces[::2] for word in piece.split())
    return Counter(filter(None, unquoted)), Counter(pieces[1::2])


def _only_gains_words(old: Step, new: Step) -> bool:
    """Tell whether the old command is still there, as when it gains the option that writes a report."""
    before, after = (iter(" ".join(words(step.command)).split()) for step in (old, new))
    return all(word in after for word in before)


def _narrower_inputs(old: Mapping[str, Scenario], new: Mapping[str, Scenario]) -> Iterator[_Edit]:
    """Report narrowing that leaves out no file yet, but would leave out a later one."""
    for name in old.keys() & new.keys():
        added = [spec for spec in new[name].inputs if spec not in old[name].inputs]
        if added and all(spec.startswith(_EXCLUSIONS) for spec in added):
            yield _edit(f"scenarios.{name}.inputs", f"gains {join_truncated(f'`{spec}`' for spec in added)}")
        elif old[name].inputs == [":/"] and not {":/", "."} & set(new[name].inputs):
            yield _edit(f"scenarios.{name}.inputs", "no longer cover every file")


def _digest(parsed: ParsedConfig, scenario: str) -> str:
    return parsed.scenario_sha256(scenario, parsed.config.project.default_profile, DETERMINISTIC)


def _changed_keys(base: ParsedConfig, before: str, head: ParsedConfig, after: str) -> str:
    old, new = (
        [side.raw["scenarios"][name] for name in side.scenarios(of)]
        for side, of in ((base, before), (head, after))
    )
    if len(old) != len(new):
        return "its parts"
    keys = {
        key
        for one, other in zip(old, new, strict=True)
        for key in one | other
        if one.get(key) != other.get(key)
    }
    return join_truncated(f"`{key}`" for key in sorted(keys)) or "its profile"
