"""Plays a GitHub workflow from its YAML: every job gets a depth-1 clone and a temporary folder of its own.

It knows only what the examples use, and fails on anything else.
"""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support import ROOT, Repo

EXAMPLES = ROOT / "examples/ci"
WORKFLOWS = ("pull-request", "nightly", "llm", "release", "release-keyless", "shards", "share")
OUR_ACTION = "OWNER/evidence@COMMIT"
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())

_RUNS_WHEN_OK = {
    "": {True},
    "always()": {True, False},
    "${{ !cancelled() }}": {True, False},
    "failure() || cancelled()": {False},
}


def load(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yml").read_text())


def _runs(step_or_job, is_ok, context):
    condition, _, event = step_or_job.get("if", "").partition(" && github.event_name == ")
    return is_ok in _RUNS_WHEN_OK[condition] and (not event or event == f"'{context['github.event_name']}'")


def python_without_registry(folder):
    """Stands in for `python3`. Its `venv` makes a copy of it, and its `pip` is content with this Python's."""
    folder.mkdir(parents=True)
    (script := folder / "python3").write_text(f"""#!/bin/sh
case "$1 $2 $3" in
  "-I -m venv") mkdir -p "$5/bin" && cp "$0" "$5/bin/python" ;;
  "-I -m pip") echo "pip $*" ;;
  *) exec {shlex.quote(sys.executable)} "$@" ;;
esac
""")
    script.chmod(0o755)
    return folder


def _expand(value, context):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: str(context[found[1]]), str(value))


def _expanded(table, context):
    return {name: _expand(value, context) for name, value in table.items()}


class Job:
    def __init__(self, folder, origin, context, env, artifacts, cache=None):
        self.workspace, self.temp = folder / "work space", folder / "runner temp"
        for made in (self.workspace, self.temp):
            made.mkdir(parents=True)
        self.context = context | {"runner.temp": self.temp, "github.run_attempt": 1}
        env = env | {"GITHUB_WORKSPACE": str(self.workspace)}
        self.origin, self.env, self.artifacts = origin, os.environ | env, artifacts
        self.cache = cache
        self.status, self.log = 0, ""

    @property
    def checkout(self):
        return Repo(self.workspace)

    def play(self, steps, env=None):
        for name, value in _expanded(env or {}, self.context).items():
            self.env[name] = self.context[f"env.{name}"] = value
        for step in steps:
            if _runs(step, self.status == 0, self.context):
                status = self._use(step) if "uses" in step else self._script(step, self.context)
                self.status = self.status or status
        return self

    def _script(self, step, context, env=None):
        files = {name: self.temp / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        env = (env or {}) | {name: str(path) for name, path in (files | {"RUNNER_TEMP": self.temp}).items()}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace / _expand(step.get("working-directory", "."), context),
            env=self.env | env | _expanded(step.get("env", {}), context),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += done.stdout
        for folder in files["GITHUB_PATH"].read_text().splitlines():
            self.env["PATH"] = folder + os.pathsep + self.env["PATH"]
        for name, value in (line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines()):
            context[f"steps.{step['id']}.outputs.{name}"] = value
        return done.returncode

    def _use(self, step):
        given = _expanded(step.get("with", {}), self.context)
        if step["uses"] == OUR_ACTION:
            return self._our_action(step, given)
        theirs = {
            "checkout": self._checkout,
            "cache/restore": self._restore,
            "cache/save": self._save,
            "upload-artifact": self._upload,
            "download-artifact": self._download,
        }
        theirs[step["uses"].removeprefix("actions/").partition("@")[0]](given)
        return 0

    def _our_action(self, step, given):
        assert given.keys() <= ACTION["inputs"].keys()
        inputs = {
            f"inputs.{name}": given.get(name, spec["default"]) for name, spec in ACTION["inputs"].items()
        }
        context = inputs | {"runner.temp": self.temp, "steps.command.outputs.path": ""}
        status = 0
        for inner in ACTION["runs"]["steps"]:
            if not status and {None: True, "inputs.command != ''": inputs["inputs.command"]}[inner.get("if")]:
                status = self._script(inner, context, {"GITHUB_ACTION_PATH": str(ROOT)})
        for name, spec in ACTION["outputs"].items():
            self.context[f"steps.{step.get('id')}.outputs.{name}"] = _expand(spec["value"], context)
        return status

    def _checkout(self, given):
        if not (reference := self.context.get("github.ref")):
            self.origin.clone(self.workspace, "--depth", "1")
        elif depth := int(given.get("fetch-depth", 1)):
            self.fetch(reference, depth=depth)
        else:
            self.fetch(reference, "+refs/heads/*:refs/remotes/origin/*", depth=0)

    def fetch(self, reference, *more, depth):
        """Check out one ref, detached. No branch comes with it, and with a depth of 1 no parent either."""
        self.checkout.git("remote", "add", "origin", self.origin.path.as_uri())
        wanted = (f"+{reference}:refs/remotes/job", *more)
        self.checkout.git("fetch", "-q", "--no-tags", *[f"--depth={depth}"] * bool(depth), "origin", *wanted)
        self.checkout.git("checkout", "-q", "--detach", "refs/remotes/job")

    def _restore(self, given):
        keys = [key for key in self.cache if key.startswith(given["restore-keys"])]
        if keys:
            extract(self.cache[keys[-1]], self.workspace)

    def _save(self, given):
        files = (file for match in self.workspace.glob(given["path"]) for file in match.rglob("*"))
        saved = {file.relative_to(self.workspace): file.read_bytes() for file in files if file.is_file()}
        self.cache.setdefault(given["key"], saved)

    def _upload(self, given):
        """As the real one: contents alone, below the matches' common folder, and no dotfiles unless asked."""
        assert given["name"] not in self.artifacts
        path = self.workspace / given["path"]
        root = path.parent if "*" in path.name else path
        files = {
            file.relative_to(root): file.read_bytes()
            for match in path.parent.glob(path.name)
            for file in match.rglob("*")
            if file.is_file()
            and ("include-hidden-files" in given or "/." not in f"/{file.relative_to(root)}")
        }
        if files:
            self.artifacts[given["name"]] = files

    def _download(self, given):
        assert "name" in given or given["merge-multiple"] == "True"
        names = [name for name in self.artifacts if Path(name).match(given.get("name") or given["pattern"])]
        for name in names:
            extract(self.artifacts[name], self.workspace / given["path"])


def extract(artifact, folder):
    for name, data in artifact.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@dataclass
class Pipeline:
    """`context` has the secrets, variables and inputs, as in {"secrets.NAME": "value"}."""

    name: str
    origin: Repo
    folder: Path
    context: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    artifacts: dict = field(default_factory=dict)
    cache: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    workflow: dict | None = None
    """In place of the file's own."""

    def play(self, *only):
        """Every job in the file's order, or only these. Returns each played job's statuses."""
        workflow = self.workflow or load(self.name)
        shutil.rmtree(self.folder, ignore_errors=True)
        path = f"{python_without_registry(self.folder / 'bin')}{os.pathsep}{os.environ['PATH']}"
        env = self.env | workflow.get("env", {}) | {"PATH": path}
        for name, job in workflow["jobs"].items():
            if only and name not in only:
                continue
            needed = self.jobs.get(job.get("needs"), [])
            is_ok = bool(only) or "needs" not in job or (bool(needed) and not any(j.status for j in needed))
            if _runs(job, is_ok, self.context):
                self.jobs[name] = [
                    Job(
                        self.folder / f"{name}-{number}",
                        self.origin,
                        context,
                        env,
                        self.artifacts,
                        self.cache,
                    ).play(job["steps"], job.get("env"))
                    for number, context in enumerate(self._contexts(job))
                ]
        return {name: [job.status for job in jobs] for name, jobs in self.jobs.items()}

    def _contexts(self, job):
        matrix = job.get("strategy", {}).get("matrix", {})
        rows = list(itertools.product(*matrix.values()))
        for row in rows:
            chosen = {f"matrix.{key}": value for key, value in zip(matrix, row, strict=True)}
            yield self.context | chosen | {"strategy.job-total": len(rows)}

    @property
    def log(self):
        return "".join(job.log for jobs in self.jobs.values() for job in jobs)
