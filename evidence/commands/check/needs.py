"""Works out what a run of a capability would be today: its plan, and the key that evidence must have."""

import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.model.config import Capability
from evidence.model.environment import Environment
from evidence.model.errors import UsageError
from evidence.model.manifest import NO_CAPABILITIES
from evidence.model.parsed_config import ParsedConfig
from evidence.model.startup import dataclass
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.plan import Plan, RunOptions, make_plan
from evidence.rules.metrics import BaseValues
from evidence.rules.reuse import Key, Platform, Today, is_elsewhere, no_reuse
from evidence.store.project import Project


class Need(NamedTuple):
    """The evidence that one capability needs, at HEAD or at the base."""

    name: str
    capability: Capability
    plan: Plan
    key: Key
    environment: Environment | None
    """The environment that a run would have today. None if only the runs of others are to be judged."""
    commit: str
    build_version: Callable[[], str]
    """Gives the version that a run would have today, or "" if that is unknown."""
    must_run: str | None = None
    """Why no earlier run may serve, if none may."""
    base_metrics: BaseValues | None = None
    base_bundle: BundleCheck | None = None
    """The run that `base_metrics` come from."""
    machine_id: str | None = None
    """Where it must have run, if its metrics will be compared with those of another run."""
    is_own_base: bool = False
    """Whether the base has the same key, so that one run gives the metrics of both sides."""
    at_base: bool = False

    def today(self) -> Today:
        """Return what an earlier run must share with today, beyond the key."""
        parts = self.plan.parts.values()
        has_products = any(part.products for part in parts) and not self.at_base
        return Today(
            commit_sha=self.commit if any(part.reuse is False for part in parts) else None,
            machine_id=self.machine_id,
            build_version=self.build_version() if has_products else None,
        )


@dataclass
class Planner:
    """Works out what evidence each capability needs."""

    project: Project
    environment_of: Callable[[Plan, str], Environment] | None
    """Gives the environment in which a plan would run a commit. None to judge what others recorded."""
    reuse: bool | None = None
    """--reuse, --no-reuse or neither."""
    is_pinning: bool = False

    def need(self, parsed: ParsedConfig, commit: str, name: str) -> Need:
        """Plan a capability's run at `commit`.

        Raises UsageError, as `run` would, for a scenario that cannot run.
        """
        capability = parsed.capability(name)
        assert capability.scenario
        seeds = sorted(map(str, capability.seeds or ()))
        keys = [part.reuse for part in parsed.scenarios(capability.scenario).values()]
        reuses = not (why_not := no_reuse(keys, self.reuse, is_pinning=self.is_pinning))
        options = RunOptions(operator_capabilities=NO_CAPABILITIES, watch=reuses)
        plan = make_plan(parsed, capability.scenario, seeds[0] if seeds else None, options)
        here = Platform(platform.system().lower(), platform.machine())
        environment_of = None if is_elsewhere(capability, here) else self.environment_of
        environment = environment_of(plan, commit) if environment_of else None
        inputs = self.project.inputs_of(parsed, plan.reference, commit)
        key = Key(
            project_dir=self.project.repository.prefix,
            scenario=plan.reference,
            inputs_sha256=inputs.sha256,
            scenario_sha256=plan.scenario_sha256,
            profile=plan.profile_name,
            seeds=tuple(seeds or [plan.seed]),
            runs=(capability.runs or 1) if capability.needs_batch else None,
            platform=here if environment else None,
            environment_sha256=environment.sha256 if environment else None,
            local_sha256=environment.local_sha256 if environment else None,
            paths_sha256=inputs.paths_sha256 if reuses else "",
            is_for_pin=self.is_pinning,
        )
        version = cache(partial(self._version, plan))
        return Need(
            name, capability, plan, key, environment, commit, version, why_not if environment else None
        )

    def _version(self, plan: Plan) -> str:
        from evidence.recorder.recorder import Recorder  # A check that reuses all may need no recorder.

        with suppress(UsageError):  # With --dask, only the workers may have what `copy` names.
            return Recorder(self.project, plan, Interrupt(), allows_outdated=True).build_version()
        return ""
