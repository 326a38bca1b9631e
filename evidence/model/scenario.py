"""The `[scenarios.*]` tables of evidence.toml."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from evidence.model.fields import (
    Command,
    Glob,
    Globs,
    Id,
    Pattern,
    Reason,
    RelativePath,
    Seconds,
    Seed,
    Table,
    Text,
    Variable,
    lower_case,
)
from evidence.model.formats import MetricsFormat, ResultFormat
from evidence.model.patterns import compile_template, group_numbers
from evidence.model.placeholders import names_in
from evidence.model.rows import Role


def named_groups(pattern: str) -> set[str]:
    return set(group_numbers(compile_template(pattern)))


def words(command: str | list[str] | None) -> list[str]:
    """Return a command as a list. A shell string stays one item."""
    return [command] if isinstance(command, str) else command or []


def port_variable(name: str) -> str:
    """Name the environment variable that holds a named port."""
    return "EVIDENCE_PORT_" + name.upper().replace("-", "_").replace(".", "_")


class ResultSpec(Table):
    """How a step's tests are counted."""

    format: Annotated[ResultFormat, BeforeValidator(lower_case)] = "exit-code"
    path: Globs = []
    pattern: Pattern | None = None
    sum: bool = False

    @model_validator(mode="after")
    def _fits_format(self) -> Self:
        if self.format == "summary":
            groups = named_groups(self.pattern) if self.pattern else set()
            if len(groups & {"passed", "failed", "total"}) < 2:
                raise ValueError(
                    "`summary` needs a `pattern` with two of the groups `passed`, `failed` and `total`"
                )
        elif self.pattern or self.sum:
            raise ValueError('`pattern` and `sum` go with format = "summary"')
        if self.format == "exit-code" and self.path:
            raise ValueError("`path` needs a `format` that reads it")
        return self


class MetricsSpec(Table):
    """Where a step's measurements are: in `path`, or else in its log."""

    format: Annotated[MetricsFormat, BeforeValidator(lower_case)]
    path: Globs = []


class Exchange(Table):
    """One line sent to a server's console, and the answer that must or must not come."""

    send: str | None = None
    expect: Pattern | None = None
    fail: Pattern | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.send is None and self.expect is None:
            raise ValueError("needs `send` or `expect`")
        return self


class Normalization(Table):
    """A replacement that is made in every runner's output before they are compared."""

    pattern: Pattern
    replace: str = ""
    reason: Reason


class Exemption(Table):
    """A case that is allowed to differ, for one runner or for all."""

    case: Text
    runner: Id | None = None
    reason: Reason


class Comparison(Table):
    """Cases x runners, against an oracle or golden files."""

    cases: Globs
    runners: Annotated[dict[Id, Command], Field(min_length=1)]
    oracle: Id | None = None
    expected: Glob | None = None
    expected_exit: Annotated[int, Field(ge=0, le=255)] | None = None
    case_timeout: Seconds = 60
    stderr: bool = False
    sort_lines: bool = False
    jobs: Annotated[int, Field(ge=1, le=256)] | None = None
    normalize: list[Normalization] = []
    exempt: list[Exemption] = []

    @model_validator(mode="after")
    def _has_a_reference(self) -> Self:
        if (self.oracle is None) == (self.expected is None):
            raise ValueError("needs either `oracle` or `expected`")
        if self.oracle and self.expected_exit is not None:
            raise ValueError("`expected_exit` goes with `expected`; an oracle gives its own exit status")
        for name in (self.oracle, *(exemption.runner for exemption in self.exempt)):
            if name is not None and name not in self.runners:
                raise ValueError(f"`{name}` is not one of the runners ({', '.join(self.runners)})")
        if list(self.runners) == [self.oracle]:
            raise ValueError("needs a runner besides the oracle")
        return self


class Work(Table):
    """The keys that describe a step. A scenario in the short form holds them itself."""

    command: Command | None = None
    compare: Comparison | None = None
    result: ResultSpec | None = None
    metrics: MetricsSpec | None = None
    ready: Pattern | None = None
    ready_port: bool | str = False
    console: list[Exchange] = []
    stop: str | None = None

    @property
    def is_server(self) -> bool:
        """Whether it runs until the recorder asks it to stop."""
        return bool(self.ready or self.ready_port or self.console or self.stop is not None)


class Step(Work):
    """One command or comparison of a scenario."""

    name: Id
    setup: bool = False
    background: bool = False
    keep_going: bool = False
    env: dict[Variable, str] = {}
    timeout: Seconds | None = None
    startup_timeout: Seconds | None = None
    stop_timeout: Seconds | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.command is None) == (self.compare is None):
            raise ValueError("a step needs either `command` or `compare`")
        if self.compare and (self.result or self.is_server):
            raise ValueError("`compare` counts its own tests, and cannot be a server")
        return self

    @property
    def is_server(self) -> bool:
        return self.background or super().is_server

    @property
    def role(self) -> Role:
        return "setup" if self.setup else "background" if self.background else "test"

    @property
    def reader(self) -> str:
        return "compare" if self.compare else self.result.format if self.result else "exit-code"


class SeedSpec(Table):
    """A scenario's default seed, and the pattern that reads the seed back from its log."""

    default: Seed | None = None
    pattern: Pattern | None = None

    @model_validator(mode="after")
    def _has_a_group(self) -> Self:
        if self.pattern and "seed" in names_in(self.pattern):
            raise ValueError("`pattern` reads the seed back, so it cannot hold {seed}")
        if self.pattern and not compile_template(self.pattern).groups:
            raise ValueError("`pattern` needs a group around the seed, as in 'seed=(-?\\d+)'")
        return self


class SandboxSpec(Table):
    """The openings of a sandbox. A path is absolute, starts with `~`, or is relative to the project root."""

    network: bool = False
    read: list[RelativePath] = []
    write: list[RelativePath] = []


def _as_sandbox(value: object) -> object:
    if not isinstance(value, bool | dict):
        raise ValueError("should be true, false, or a table with `network`, `read` and `write`")
    return {} if value is True else None if value is False else value


class Scenario(Work):
    """`[scenarios.ID]`: what to run, in which environment, and which files it depends on."""

    extends: Id | None = None
    matrix: dict[str, list[str | int]] = {}
    """Always empty once parsed: each cell has become a scenario of its own."""
    steps: list[Step] = []
    ports: list[Id] = []
    reuse: bool | None = None
    """Whether `check` may take an earlier run. Unset, it does so only under `--reuse`."""
    locked: bool = True
    seed: SeedSpec | None = None
    runtime: Command | None = None
    venv: RelativePath | None = None
    timeout: Seconds = 3600
    startup_timeout: Seconds = 60
    stop_timeout: Seconds = 30
    inputs: Annotated[list[Text], Field(min_length=1)] = [":/"]
    inputs_only: bool = False
    env: dict[Variable, str] = {}
    pass_env: list[Variable] = []
    unset_env: list[Variable] = []
    copied: list[Glob] = Field([], alias="copy")
    sandbox: Annotated[
        SandboxSpec | None, BeforeValidator(_as_sandbox, json_schema_input_type=SandboxSpec | bool)
    ] = None
    attachments: Globs = []
    products: Globs = []
    modes: Annotated[list[Id], Field(min_length=1)] | None = None
    settings: dict[str, Any] = {}

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        misplaced = sorted(self.model_fields_set & set(Work.model_fields) - {"compare"})
        if self.steps and misplaced:
            raise ValueError(f"with `steps`, `{misplaced[0]}` belongs in a step")
        if self.compare and not self.command and (self.result or self.is_server):
            raise ValueError("`compare` counts its own tests, and cannot be a server")
        names = Counter(step.name.lower() for step in self.all_steps())
        if repeated := [name for name, uses in names.items() if uses > 1]:
            raise ValueError(f"two steps are named `{min(repeated)}`")
        return self

    @model_validator(mode="after")
    def _has_its_ports(self) -> Self:
        if len(set(map(port_variable, self.ports))) != len(self.ports):
            raise ValueError("`ports` names a port twice")
        awaited = (step.ready_port for step in self.all_steps())
        if unknown := [name for name in awaited if isinstance(name, str) and name not in self.ports]:
            raise ValueError(f"`ready_port` should be true, or one of `ports`, which lacks `{unknown[0]}`")
        return self

    def all_steps(self) -> list[Step]:
        """Return the steps in order. The short form is one step named `run`; `compare` follows any others."""
        steps = list(self.steps)
        work = {key: getattr(self, key) for key in Work.model_fields}
        if self.command:
            steps.append(Step.model_construct(name="run", **work | {"compare": None}))
        if self.compare and steps:
            steps.append(Step.model_construct(name="compare", compare=self.compare))
        elif self.compare:
            steps.append(Step.model_construct(name="run", **work))
        return steps
