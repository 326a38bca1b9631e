"""The gate, on a real repository, against a model that knows nothing of git or digests."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support import Repo


class Tree(NamedTuple):
    code: str = "true"
    scenario: str = "a"
    notes: str = "a"

    @property
    def tested(self):
        return self.code, self.scenario

    def files(self):
        config = f"""
            [scenarios.test]
            command = ["sh", "test.sh"]
            inputs = [":/", ":!notes.md"]
            env = {{ VARIANT = "{self.scenario}" }}

            [capabilities.tests]
            scenario = "test"
            """
        return {"test.sh": self.code, "notes.md": self.notes, "evidence.toml": config}


class Run(NamedTuple):
    path: Path
    tree: Tree
    clean: bool

    @property
    def passed(self):
        return self.tree.code != "false"


# Each part's values. An edit moves on to the next, so it is always a change.
VALUES = {"scenario": ("a", "b"), "code": ("true", ":", "false"), "notes": ("a", "b")}
PARTS = st.sampled_from(list(VALUES))


class Release(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.repo = Repo(tempfile.mkdtemp())
        self.head = self.worktree = Tree()
        self.repo.commit(self.files(self.head))
        self.runs, self.pinned, self.lost = [], None, set()

    def files(self, tree):
        return tree.files()

    def teardown(self):
        shutil.rmtree(self.repo.path)

    @initialize(part=st.none() | PARTS)
    def start(self, part):
        """Most sequences begin just after a pin, where the gate has most to decide."""
        self.run()
        if part:
            self.pin(0, False)
            self.edit_and_commit(part)

    @rule(part=PARTS)
    def edit(self, part):
        values = VALUES[part]
        value = values[values.index(getattr(self.worktree, part)) - 1]
        self.worktree = self.worktree._replace(**{part: value})
        self.repo.write(self.files(self.worktree))

    @rule(part=PARTS)
    def edit_and_commit(self, part):
        self.edit(part)
        self.commit()

    @rule()
    def commit(self):
        self.repo.commit()
        self.head = self.worktree

    @precondition(lambda self: self.pinned)
    @rule()
    def revert_to_what_was_pinned(self):
        self.worktree = self.pinned.tree
        self.edit_and_commit("notes")

    @rule()
    def squash(self):
        """One new root commit; the old ones are gone for good."""
        root = self.repo.git(
            "commit-tree", "HEAD^{tree}", "-m", f"squash of {self.repo.git('rev-parse', 'HEAD')}"
        )
        self.repo.git("reset", "--soft", root)
        self.repo.git("reflog", "expire", "--expire=now", "--all")
        (self.repo.path / ".git/ORIG_HEAD").unlink()
        self.repo.git("prune")
        self.lost |= set(self.runs)

    @rule()
    def run(self):
        done = self.repo.run()
        self.runs.append(run := Run(done.path, self.worktree, self.worktree == self.head))
        assert done.verdicts == ("PASS" if run.passed else "FAIL", "VERIFIED" if run.clean else "UNVERIFIED")

    @rule(age=st.integers(0, 2), allow_failure=st.booleans())
    def pin(self, age, allow_failure):
        run = self.runs[-1 - age % len(self.runs)]
        has_source = run not in self.lost or run.tree.code == self.head.code
        done = self.repo.ask("pin", "tests", run.path, *["--allow-failure"] * allow_failure)
        allowed = run.clean and has_source and (run.passed or allow_failure)
        assert done.status == (0 if allowed else 1), done.stdout
        self.pinned = run if allowed else self.pinned

    @invariant()
    def the_gate_agrees(self):
        reasons = {
            "worktree_dirty": self.worktree != self.head,
            "not_pinned": not self.pinned,
            "stale": self.pinned and self.pinned.tree.tested != self.head.tested,
            "not_passing": self.pinned and not self.pinned.passed,
        }
        expected = {code for code, applies in reasons.items() if applies}
        done = self.repo.ask("gate")
        assert (done.status, done.codes) == (1 if expected else 0, expected), done.stdout


TestRelease = Release.TestCase
TestRelease.settings = settings(max_examples=10, stateful_step_count=10)
