"""One parsed evidence.toml, and look-ups by name in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from evidence.model.config import DETERMINISTIC, STRICT, Capability, Config, Mode, Profile
from evidence.model.digests import json_sha256
from evidence.model.errors import UsageError
from evidence.model.findings import did_you_mean
from evidence.model.layout import CONFIG_FILE
from evidence.model.scenario import Scenario

T = TypeVar("T")


def _look_up(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise UsageError.of(
            "unknown_name", f"there is no {kind} `{name}`", CONFIG_FILE, did_you_mean(name, known)
        )
    return known[name]


@dataclass(frozen=True)
class ParsedConfig:
    config: Config
    raw: dict[str, Any]
    """As the user wrote it: parsed, `extends` applied, no defaults filled in."""

    def scenarios(self, reference: str) -> dict[str, Scenario]:
        """The parts of `a` or `a+b`, in order."""
        names = reference.split("+")
        parts = {name: _look_up("scenario", name, self.config.scenarios) for name in names}
        if len(parts) != len(names):
            raise UsageError.of("bad_usage", f"`{reference}` names a scenario twice", hint="Name each once.")
        return parts

    def profile(self, name: str) -> Profile:
        return _look_up("profile", name, {STRICT: Profile.model_construct()} | self.config.profiles)

    def mode(self, name: str) -> Mode:
        return _look_up("mode", name, {DETERMINISTIC: Mode.model_construct()} | self.config.modes)

    def capability(self, name: str) -> Capability:
        return _look_up("capability", name, self.config.capabilities)

    def scenario_sha256(self, reference: str, profile: str, mode: str) -> str:
        self.profile(profile)
        self.mode(mode)
        return json_sha256(
            {
                "scenarios": [self.raw["scenarios"][name] for name in self.scenarios(reference)],
                "profile": self.raw.get("profiles", {}).get(profile, {}),
                "mode": self.raw.get("modes", {}).get(mode, {}),
            }
        )
