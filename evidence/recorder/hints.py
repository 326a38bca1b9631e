"""Names what a step that did not pass was missing: an environment, a variable, a file or a dependency."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_chunks, log_names
from evidence.model.errors import UsageError
from evidence.model.findings import join_truncated
from evidence.model.patterns import without_colour
from evidence.model.scenario import Scenario
from evidence.recorder.environment import withheld
from evidence.recorder.venvs import venv_path
from evidence.source.git.repository import GITLINK
from evidence.store.project import Project

_TAIL_BYTES = 64 * 1024
_NAME = r"([\w@./+:-]{1,200})"
_MISSING_DEPENDENCY = re.compile(
    "|".join(
        [
            rf"No module named '?{_NAME}",
            rf"Cannot find (?:module|package) ['\"]{_NAME}",
            rf"Can't locate {_NAME} in @INC",
            rf"cannot load such file -- {_NAME}",
            rf"Could not find (?:gem )?'{_NAME}",
            rf"could not start `{_NAME}`",
            rf": {_NAME}: (?:command )?not found$",
            rf"npm (?:error|ERR!) missing: {_NAME}",
        ]
    ),
    re.M,
)
# Every tool has its own words for a file that is not there.
_LACKS_FILE = re.compile(
    r"(?i)no such|ENOENT|no module named|not ?found|missing|(?:does ?n[o']t|not) exist|no rule to make"
    r"|(?:can ?not|can't|could ?n[o']t|unable to|failed(?: to)?) (?:open|find|load|read|locate|resolve|stat)"
)
_MISSING_BRANCH = re.compile(
    r"(?:ambiguous argument|bad revision|[Nn]ot a valid object name|Could not find the branch to compare to"
    r"\. Does):? '?((?:origin|upstream)/[\w/-]{1,200}|main|master)\b"
)
# What a tool prints when it lacks one of these variables, without naming it.
_SYMPTOMS = {
    r"error while loading shared libraries|cannot open shared object file": r"LD_LIBRARY_PATH",
    r"Library not loaded": r"DYLD_\w*LIBRARY_PATH",
    r"No module named": r"PYTHONPATH",
    r"Cannot find module": r"NODE_PATH",
    r" in @INC": r"PERL5?LIB",
    r"cannot load such file|Could not find gem": r"RUBYLIB|GEM_(?:HOME|PATH)|BUNDLE_PATH",
    r"No matching distribution|Failed to fetch|ENOTFOUND|Could not resolve host": (
        r"(?i:\w+_proxy|npm_config_registry)|(?:PIP|UV)_\w*(?:INDEX|LINKS)\w*"
    ),
}


def missing_things(project: Project, bundle: BundleCheck) -> dict[str, str]:
    """Return a hint, by step, for each FAIL or ERROR whose log shows that something was missing."""
    [run] = bundle.require_valid().runs
    failed = run.failed_steps
    if not failed:
        return {}
    try:
        parts = project.parsed.scenarios(run.manifest.scenario)
    except UsageError:
        return {}  # A run of another commit, whose scenario is gone.
    secrets = {name for mode in project.parsed.config.modes.values() for name in mode.secrets}
    given = {step.name: step.environment for step in run.config.steps}
    hints = {}
    for row in failed:
        owners = [part for name, part in parts.items() if len(parts) == 1 or row.step.startswith(f"{name}.")]
        said = f"{_log_tail(bundle, row.step)}\n{row.detail}"
        lacking = withheld(given[row.step], owners[0].unset_env if owners else (), secrets)
        causes = [
            *(_dependencies(said, owners[0], project.repository.root) if owners else ()),
            *_variables(said, lacking, given[row.step]),
            *_ignored_files(said, project, owners[0].copied if owners else ()),
            *_branches(said),
            *_submodules(said, project, run.manifest.scenario),
        ]
        if causes:
            hints[row.step] = " ".join(causes)
    return hints


def _log_tail(bundle: BundleCheck, step: str) -> str:
    tail = b""
    for name in log_names(step, bundle.digests):
        for chunk in log_chunks(bundle.files, name):
            tail = (tail + chunk)[-_TAIL_BYTES:]
    return without_colour(tail).decode(errors="replace")


def _dependencies(said: str, scenario: Scenario, root: Path) -> Iterator[str]:
    names = dict.fromkeys(found[found.lastindex or 0] for found in _MISSING_DEPENDENCY.finditer(said))
    if not names:
        return
    listed = join_truncated((f"`{name}`" for name in names), 3)
    venv = venv_path(scenario.venv, root)
    if venv and not os.path.isdir(root / os.path.expanduser(venv)):
        yield f"It could not find {listed}, and the `venv` {venv} does not exist: make it, or name another."
    elif os.path.isdir(root / "node_modules") and not scenario.copied and "No module named" not in said:
        yield f'It could not find {listed}. If that is in node_modules, add `copy = ["node_modules"]`.'
    else:
        where = f" in {scenario.venv}" if venv else ""
        yield f"It could not find {listed}: if that is a dependency, install it{where}."


def _variables(said: str, lacking: Collection[str], given: Mapping[str, str]) -> Iterator[str]:
    words = set(re.findall(r"\w{3,}", said))
    suspects = [names for symptom, names in _SYMPTOMS.items() if re.search(symptom, said)]
    wanted = [n for n in lacking if n in words or any(re.fullmatch(names, n) for names in suspects)]
    if wanted:
        yield f"Steps do not get {join_truncated(sorted(wanted), 5)} from your environment: see `pass_env`."
    if "NO_COLOR" in words and "NO_COLOR" in given and "NO_COLOR" not in os.environ:
        yield 'Steps get NO_COLOR=1, unless the scenario has `unset_env = ["NO_COLOR"]`.'
    if "ERR_ACCESS_DENIED" in words and re.search(r"/node/exit[\w-]*\.cjs", said):
        yield 'Node may not read the guard for its tests: allow that, or add `unset_env = ["NODE_OPTIONS"]`.'


def _ignored_files(said: str, project: Project, copied: Collection[str]) -> Iterator[str]:
    """Name the ignored files and folders that the snapshot lacks, and that a line about a lack mentions."""
    if not (text := "\n".join(filter(_LACKS_FILE.search, said.splitlines()))):
        return
    modules = {name.replace(".", "/") + "." for name in re.findall(rf"No module named '{_NAME}", text)}
    named = set(re.findall(r"[\w+-]*(?:\.[\w+-]+)+|[\w+-]+", text)) - {".venv", "venv", "node_modules"}
    ignored = [
        path
        for path in project.repository.ignored_files()
        if not any(fnmatchcase(path.rstrip("/"), pattern.rstrip("/")) for pattern in copied)
        if os.path.basename(path.rstrip("/")) in named
        or ("__pycache__" not in path and any(f"/{module}" in f"/{path}" for module in modules))
    ]
    if ignored:
        listed = json.dumps([path.rstrip("/") for path in ignored[:3]], ensure_ascii=False)
        names = join_truncated(ignored, 3)
        yield f"The snapshot lacks the ignored {names}: build it, or add `copy = {listed}`."


def _submodules(said: str, project: Project, scenario: str) -> Iterator[str]:
    """Name the submodules that `inputs` keep empty, where a line about a lack mentions them."""
    text = "\n".join(filter(_LACKS_FILE.search, said.splitlines()))
    with suppress(UsageError):
        excluded = project.inputs_of(project.parsed, scenario, project.head).excluded if text else ()
        for path in sorted(excluded):
            entry = project.repository.entries(project.head).get(path)
            if entry and entry.mode == GITLINK and os.path.basename(path) in text:
                yield f"The submodule {path} is empty, as `inputs` exclude it: take it out of that list."


def _branches(said: str) -> Iterator[str]:
    if found := _MISSING_BRANCH.search(said):
        yield f"The snapshot has no branches, and so no {found[1]}: name a tag or HEAD instead."
