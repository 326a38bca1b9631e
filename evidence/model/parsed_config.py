"""One parsed evidence.toml, and look-ups by name in it."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from evidence.model.config import DETERMINISTIC, STRICT, Capability, Config, Mode, Profile
from evidence.model.digests import json_sha256
from evidence.model.errors import UsageError
from evidence.model.findings import did_you_mean, join_truncated
from evidence.model.layout import CONFIG_FILE
from evidence.model.matrix import Cells
from evidence.model.scenario import Scenario
from evidence.model.startup import dataclass

T = TypeVar("T")


def _look_up(kind: str, name: str, known: Mapping[str, T], cells: Iterable[str] = ()) -> T:
    if cells:
        hint = f"Name one of them: {join_truncated(cells, 30)}."
        raise UsageError.of(
            "unknown_name", f"{kind} `{name}` stands for the cells of a matrix", CONFIG_FILE, hint
        )
    if name not in known:
        raise UsageError.of(
            "unknown_name", f"there is no {kind} `{name}`", CONFIG_FILE, did_you_mean(name, known)
        )
    return known[name]


@dataclass(frozen=True)
class ParsedConfig:
    """A valid evidence.toml. Each look-up raises UsageError for a name that it lacks."""

    config: Config
    raw: dict[str, Any]
    """As the user wrote it: parsed, `extends` and `matrix` applied, no defaults filled in."""
    cells: Cells

    def scenarios(self, reference: str) -> dict[str, Scenario]:
        """Look up the parts of `a` or `a+b`, in order."""
        names = reference.split("+")
        known, cells = self.config.scenarios, self.cells.scenarios
        parts = {name: _look_up("scenario", name, known, cells.get(name, ())) for name in names}
        if len(parts) != len(names):
            raise UsageError.of("bad_usage", f"`{reference}` names a scenario twice", hint="Name each once.")
        return parts

    def profile(self, name: str) -> Profile:
        return _look_up("profile", name, {STRICT: Profile.model_construct()} | self.config.profiles)

    def mode(self, name: str) -> Mode:
        return _look_up("mode", name, {DETERMINISTIC: Mode.model_construct()} | self.config.modes)

    def capability(self, name: str) -> Capability:
        return _look_up("capability", name, self.config.capabilities, self.cells.capabilities.get(name, ()))

    def select(self, names: Iterable[str]) -> dict[str, Capability]:
        """Look up several capabilities. The name of one with a matrix stands for all its cells."""
        cells = self.cells.capabilities
        return {cell: self.capability(cell) for name in names for cell in cells.get(name, [name])}

    def scenario_sha256(self, reference: str, profile: str, mode: str) -> str:
        """Return the digest of a scenario, a profile and a mode, as the user wrote them."""
        self.profile(profile)
        self.mode(mode)
        return json_sha256(
            {
                "scenarios": [self.raw["scenarios"][name] for name in self.scenarios(reference)],
                "profile": self.raw.get("profiles", {}).get(profile, {}),
                "mode": self.raw.get("modes", {}).get(mode, {}),
            }
        )
