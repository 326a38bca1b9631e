"""Step 1 of `check`: what to judge. It settles the options, the commit, its capabilities and its base."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from evidence.model.check import Source
from evidence.model.config import Capability
from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.model.startup import dataclass
from evidence.rules.acceptance import Acceptance, acceptances, check_acceptances
from evidence.source.git.status import working_state
from evidence.source.git.trees import tree_of_index, tree_of_worktree
from evidence.store.project import Project

if TYPE_CHECKING:
    from evidence.commands.check.base_policy import BaseCommit


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """The options of `check`, as its signature and its `--help` describe them."""

    capabilities: tuple[str, ...]
    worktree: bool
    staged: bool
    commit: str | None
    base: str | None
    accept: tuple[str, ...]
    allow_weaker: bool
    prove: bool
    pin: bool
    reuse: bool | None
    run: bool
    allow_unverified: bool
    jobs: int
    dask: str | None
    ci: bool = False
    author_may_accept: bool = False

    def require_consistent(self) -> None:
        """Raise UsageError if the options do not go together."""
        sources = {"--worktree": self.worktree, "--staged": self.staged, "--commit": self.commit is not None}
        chosen = [flag for flag, is_given in (*sources.items(), ("--pin", self.pin)) if is_given]
        conflicts = {
            " and ".join(chosen): len(chosen) > 1,
            "--ci and --base": self.ci and self.base is not None,
            "--pin and --allow-unverified": self.pin and self.allow_unverified,
            "--no-run and --no-reuse": not self.run and self.reuse is False,
            "--no-run and --dask": not self.run and self.dask is not None,
        }
        for flags, are_given in conflicts.items():
            if are_given:
                raise UsageError.of("bad_usage", f"{flags} exclude each other", hint="Leave one out.")
        if self.jobs < 1:
            raise UsageError.of("bad_usage", "--jobs must be at least 1")
        if self.author_may_accept and not self.ci:
            raise UsageError.of("bad_usage", "--author-may-accept needs --ci", hint="Add --ci.")
        if self.prove and self.base is None and not self.ci:
            raise UsageError.of("bad_usage", "--prove needs a base", hint="Add --base REF.")
        check_acceptances(self.accept)

    @property
    def accepted(self) -> tuple[Acceptance, ...]:
        return acceptances(self.accept, allow_weaker=self.allow_weaker)

    @property
    def words(self) -> list[str]:
        """The arguments of `evidence check` that ask the same question again."""
        base = self.base.removeprefix("refs/remotes/") if self.ci and self.base else self.base
        valued = [("--commit", self.commit), ("--base", base), ("--dask", self.dask)]
        valued += (("--accept", each) for each in self.accept)
        flags = {
            "--worktree": self.worktree,
            "--staged": self.staged,
            "--allow-weaker": self.allow_weaker,
            "--prove": self.prove,
            "--pin": self.pin,
            "--reuse": self.reuse,
            "--no-reuse": self.reuse is False,
            "--no-run": not self.run,
            "--allow-unverified": self.allow_unverified,
        }
        given = [word for flag, value in valued if value is not None for word in (flag, value)]
        return [*self.capabilities, *given, *(flag for flag in flags if flags[flag])]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What one check judges. `project.head` is the commit, or a private one that stands for a tree."""

    project: Project
    parsed: ParsedConfig
    selected: Mapping[str, Capability]
    base: "BaseCommit | None"
    options: CheckOptions
    source: Source


class Judged(NamedTuple):
    """The commit or tree that a check judges, which stands in `project.head`."""

    project: Project
    source: Source
    dirty: tuple[str, ...] = ()
    """Where HEAD is to be judged: the paths in which the checkout differs from it."""


def choose_what_to_judge(found: Project, options: CheckOptions) -> Judged:
    """Put the commit or tree that the options name in HEAD's place."""
    if options.staged or options.commit is not None:
        repository = found.repository
        tree = tree_of_index(repository) if options.staged else repository.commit_named(options.commit or "")
        if tree is None:
            message = f"--commit `{options.commit}` names no commit of this clone"
            raise UsageError.of("not_found", message, hint="Correct the name, or fetch it.")
        project = found.at(tree)
        try:
            project.parsed = found.parsed
        except (UsageError, OSError):  # The checkout's evidence.toml is absent, or in the middle of an edit.
            project.parsed = project.config_at(project.head)
        return Judged(project, "index" if options.staged else "commit")
    repository = found.repository
    own = found.parsed.config.paths.own_outputs(repository.prefix)
    if not options.worktree:
        state = working_state(repository, own)
        # A job that only judges may have downloads lying about, and runs none of them.
        dirty = state.dirty if options.run else state.changed
        if not (dirty and options.allow_unverified):
            if state.commit:
                found.head = state.commit
            return Judged(found, "commit", dirty)
        if options.dask is not None:  # Only --worktree says that uncommitted files may leave this machine.
            from evidence.recorder.cluster.recorder import dirty_tree_refusal

            raise dirty_tree_refusal(dirty)
    return Judged(found.at(tree_of_worktree(repository, own)), "worktree")


def select(parsed: ParsedConfig, names: tuple[str, ...]) -> dict[str, Capability]:
    """Return the named capabilities, or else the required ones. Raises UsageError if one has no scenario."""
    required = {name: each for name, each in parsed.config.capabilities.items() if each.required}
    selected = parsed.select(names) or required
    for name, capability in selected.items():
        if capability.scenario is None:
            hint = f"Give [capabilities.{name}] a `scenario`."
            raise UsageError.of("bad_config", f"capability `{name}` has no scenario", CONFIG_FILE, hint)
    return selected
