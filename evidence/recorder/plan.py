"""What a run will do, checked in full before anything runs."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evidence.model.config import DETERMINISTIC, Profile
from evidence.model.errors import UsageError
from evidence.model.fields import MAX_SEED, MIN_SEED
from evidence.model.findings import did_you_mean, join_truncated
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.model.placeholders import names_in
from evidence.model.scenario import Scenario, Step, named_groups
from evidence.model.startup import dataclass
from evidence.model.trees import strings


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What a caller may choose about a run, besides its scenario and its seed."""

    profile: str | None = None
    operator_capabilities: str | None = None
    """`all`, `none` or `A,B`."""
    mode: str | None = None
    with_secrets: bool = False
    timeout: float | None = None
    startup_timeout: float | None = None
    fixture_log: Path | None = None
    keep_workdir: bool = False
    every_step: bool = False
    """Go on after any step but a setup step, for a run that is judged by its tests alone."""
    watch: bool = False
    """Note which files the steps open, as a scenario with `reuse = true` always does."""


@dataclass(frozen=True)
class Plan:
    """A checked scenario, with the profile, mode and seed that it will run with."""

    parsed: ParsedConfig
    options: RunOptions
    reference: str
    parts: dict[str, Scenario]
    profile_name: str
    operator_capabilities: list[str]
    mode_name: str
    seed: str
    """The run's seed. It is empty for a run without one."""

    @property
    def profile(self) -> Profile:
        return self.parsed.profile(self.profile_name)

    @property
    def secret_names(self) -> list[str]:
        return self.parsed.mode(self.mode_name).secrets

    @property
    def all_secret_names(self) -> set[str]:
        return {name for mode in self.parsed.config.modes.values() for name in mode.secrets}

    @property
    def copied(self) -> list[str]:
        """The patterns of every part's `copy`."""
        return [pattern for part in self.parts.values() for pattern in part.copied]

    @property
    def is_watched(self) -> bool:
        return self.options.watch or all(part.reuse for part in self.parts.values())

    @property
    def scenario_sha256(self) -> str:
        return self.parsed.scenario_sha256(self.reference, self.profile_name, self.mode_name)

    def step_name(self, part: str, step: Step) -> str:
        return f"{part}.{step.name}" if len(self.parts) > 1 else step.name

    def steps(self) -> Iterator[tuple[str, Step]]:
        for part, scenario in self.parts.items():
            yield from ((self.step_name(part, step), step) for step in scenario.all_steps())


def commands_of(step: Step) -> list[str | list[str]]:
    """Return a step's command, or the runners of its comparison."""
    return list(step.compare.runners.values()) if step.compare else [step.command] if step.command else []


def parse_seed(seed: int | str) -> str:
    """Return a seed in its canonical form. Raises UsageError unless it is a 64-bit integer."""
    text = str(seed).strip()
    if not re.fullmatch(r"[+-]?[0-9]{1,30}", text) or not MIN_SEED <= int(text) <= MAX_SEED:
        hint = f"A seed is a whole number from {MIN_SEED} to {MAX_SEED}."
        raise UsageError.of("bad_usage", f"`{text[:40]}` is not a 64-bit seed", hint=hint)
    return str(int(text))


def make_plan(parsed: ParsedConfig, reference: str, seed: int | str | None, options: RunOptions) -> Plan:
    """Resolve a scenario and its options into a plan.

    Raises UsageError for anything that would stop the run.
    """
    parts = parsed.scenarios(reference)
    profile_name = options.profile or parsed.config.project.default_profile
    plan = Plan(
        parsed,
        options,
        reference,
        parts,
        profile_name,
        _granted(profile_name, parsed.profile(profile_name), options.operator_capabilities),
        options.mode or DETERMINISTIC,
        _default_seed(parts) if seed is None else parse_seed(seed),
    )
    _check_options(options)
    _check_mode(plan)
    for name, scenario in parts.items():
        _check_placeholders(plan, name, scenario)
    names = [name.lower() for name, _ in plan.steps()]
    if len(set(names)) != len(names):
        raise UsageError.of("bad_config", f"two steps of `{reference}` would share a name", CONFIG_FILE)
    return plan


def _granted(name: str, profile: Profile, request: str | None) -> list[str]:
    offered = profile.operator_capabilities
    if request is None or request.lower() == "all":
        return sorted(set(offered))
    wanted = set() if request.lower() == "none" else {word.strip() for word in request.split(",")}
    for lacking in sorted(wanted - set(offered)):
        message = f"profile `{name}` has no operator capability `{lacking}`"
        raise UsageError.of("unknown_name", message, CONFIG_FILE, did_you_mean(lacking, offered))
    return sorted(wanted)


def _default_seed(parts: dict[str, Scenario]) -> str:
    defaults = {
        str(part.seed.default) for part in parts.values() if part.seed and part.seed.default is not None
    }
    if len(defaults) > 1:
        message = f"the scenarios have differing default seeds: {join_truncated(sorted(defaults))}"
        raise UsageError.of("bad_usage", message, hint="Choose one with --seed.")
    return next(iter(defaults), "")


def _check_options(options: RunOptions) -> None:
    for flag, seconds in (("--timeout", options.timeout), ("--startup-timeout", options.startup_timeout)):
        if seconds is not None and not 0 < seconds < math.inf:
            raise UsageError.of("bad_usage", f"{flag} must be a positive number of seconds")
    if options.fixture_log and not options.fixture_log.is_file():
        hint = "Give --fixture-log an existing file."
        raise UsageError.of("not_found", "there is no such file", options.fixture_log, hint)


def _check_mode(plan: Plan) -> None:
    mode, secrets = plan.mode_name, plan.secret_names
    for name, scenario in plan.parts.items():
        if scenario.modes and mode not in scenario.modes:
            hint = f"Pass --mode with one of: {join_truncated(scenario.modes)}."
            raise UsageError.of("bad_usage", f"scenario `{name}` may not run in mode `{mode}`", hint=hint)
    if secrets and not plan.options.with_secrets:
        hint = "Add --with-llm to pass them to the scenario. That may cost money."
        raise UsageError.of(
            "bad_usage", f"mode `{mode}` needs the secrets {join_truncated(secrets)}", hint=hint
        )
    if plan.options.with_secrets and not secrets:
        hint = "Name a mode that has `secrets` with --mode, or leave out --with-llm."
        raise UsageError.of("bad_usage", f"--with-llm was given, and mode `{mode}` has no secrets", hint=hint)
    if unset := [name for name in secrets if not os.environ.get(name, "").strip()]:
        raise UsageError.of(
            "bad_usage", f"mode `{mode}` needs {join_truncated(unset)}, which is not set", hint="Set it."
        )


def _check_placeholders(plan: Plan, name: str, scenario: Scenario) -> None:
    """Raise UsageError for a placeholder whose value does not exist by the time that it is used."""
    known = {"seed"} if plan.seed else set()

    def require(templates: Sequence[object]) -> None:
        for used in sorted(names_in(*strings(list(templates))) - known):
            if used == "seed":
                hint = "Pass --seed, or give the scenario `seed = { default = ... }`."
                raise UsageError.of("bad_usage", f"scenario `{name}` uses {{seed}}, and has none", hint=hint)
            if used.startswith("captured."):
                message = f"scenario `{name}` uses {{{used}}} before any `expect` captures it"
                raise UsageError.of("bad_config", message, CONFIG_FILE, "Add a group: (?P<name>...).")

    def capture(pattern: str | None) -> None:
        known.update(f"captured.{group}" for group in (named_groups(pattern) if pattern else ()))

    require([scenario.env, plan.profile.env])
    for step in scenario.all_steps():
        tables = [table.model_dump() for table in (step.compare, step.result, step.metrics) if table]
        require([step.command, step.env, step.ready, *tables])
        capture(step.ready)
        for exchange in step.console:
            require([exchange.send, exchange.expect, exchange.fail])
            capture(exchange.expect)
        require([step.stop])
    require([scenario.attachments, scenario.products, scenario.runtime, plan.parsed.config.project.version])
