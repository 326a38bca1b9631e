"""The manual is complete, and what it shows works."""

import json
import re
import subprocess
import sys
import tomllib
from functools import cache
from typing import get_args

import jsonschema
import pytest

import evidence
from evidence.cli.dispatch import COMMANDS, GROUPS, build_command
from evidence.cli.overview import LEADING
from evidence.model.codes import HINTS
from evidence.model.config import Config
from evidence.model.config_file import parse_config
from evidence.model.formats import METRICS_READERS, RESULT_READERS
from evidence.recorder.environment import ALLOWLIST
from tests.docs.typing_in import type_line
from tests.support import ROOT, Repo, cli
from tools import schemas

PAGES = [path for pattern in ("*.md", "docs/*.md", "examples/**/*.md") for path in sorted(ROOT.glob(pattern))]


def page(name):
    return (ROOT / name).read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def quoted_words(text):
    return {word for span in re.findall(r"`([^`\n]+)`", text) for word in re.findall(r"[\w*-]+", span)}


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)


@cache
def anchors(path):
    """The fragments that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def commands():
    return build_command().commands


def keys_of(annotation):
    for name, field in getattr(annotation, "model_fields", {}).items():
        yield field.alias or name
        yield from keys_of(field.annotation)
    for inner in get_args(annotation):
        yield from keys_of(inner)


def test_every_command_and_flag_is_documented():
    text = page("docs/commands.md")
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^##|\Z)", text, re.M | re.S))
    assert sections.keys() == set(COMMANDS)
    sections["batch"] += sections["run"]
    root = build_command()
    for name, command in root.commands.items():
        flags = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        assert flags - {"--json"} <= quoted_words(sections[name]), name
        assert "--json" in flags
    assert {flag for parameter in root.params for flag in parameter.opts} <= quoted_words(text)


def test_every_key_and_inherited_variable_is_documented():
    keys = set(keys_of(Config))
    assert {"expect", "min_pass_rate", "copy"} <= keys
    simulations = page("docs/simulations.md")
    simulation_keys = quoted_words(simulations) | set(
        re.findall(r"\w+", "".join(blocks(simulations, "toml")))
    )
    assert keys | set(ALLOWLIST) <= quoted_words(page("docs/configuration.md")) | simulation_keys


def test_every_code_is_documented_and_no_other():
    assert sorted(re.findall(r"^\| `(\w+)` \|", page("docs/findings.md"), re.M)) == sorted(HINTS)


def test_every_reader_is_documented():
    assert {*RESULT_READERS, *METRICS_READERS} <= set(re.findall("`(.*?)`", prose(page("docs/runners.md"))))


def test_every_public_name_is_documented():
    assert set(evidence.__all__) <= quoted_words(page("docs/commands.md").partition("## Python API")[2])


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_have_the_flags_shown(path, commands):
    text = path.read_text()
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", re.sub("`.*?`", "", prose(text))):
        target = (path.parent / file).resolve() if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    for name, rest in re.findall(rf"\bevidence ({'|'.join(COMMANDS)})\b([^`|&;#\n)]*)", text):
        flags = {flag for p in commands[name].params for flag in p.opts + p.secondary_opts}
        shown = set(re.findall(r"(?<=\s)--[a-z-]+", rest))
        assert shown <= {"--help", "--verbose", *flags}, f"evidence {name}{rest}"


def test_help_and_the_reference_list_every_command_in_the_same_groups(tmp_path):
    order = [entry for heading, names in GROUPS.items() for entry in (heading, *names)]
    assert sorted(set(order) - GROUPS.keys()) == sorted(COMMANDS)
    assert re.findall(r"^###? `?([^`\n]+)", page("docs/commands.md"), re.M)[1:-1] == order
    shown = cli("--help", cwd=tmp_path).stdout
    described, _, named = shown.partition("Commands:")[2].partition("--help:")
    assert re.findall(r"(?m)^  (\w+)  ", described) == list(LEADING)
    rest = " ".join(entry for entry in order if entry not in LEADING)
    assert re.findall(r"\w+", named) == re.findall(r"\w+", rest)
    assert "..." not in described
    assert shown.partition("Example:")[2].split()[:2] == ["evidence", "check"]


def test_contributors_are_shown_every_layer_in_order_and_every_session():
    text, contributing = page("docs/architecture.md"), page("CONTRIBUTING.md")
    layers = tomllib.loads(page("pyproject.toml"))["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"^\| `(\w+)(?:/|\.py)` \|", text, re.M) == layers
    sessions = set(re.findall(r"^@nox\.session.*\ndef (\w+)", page("noxfile.py"), re.M))
    assert "tests" in sessions
    assert sessions <= quoted_words(contributing.partition("\n## Checks")[2])
    for file in re.findall(r"`(\w+/[\w/]+\.py)`", text + contributing):
        assert (ROOT / "evidence" / file).exists() or (ROOT / file).exists(), file


def test_every_benchmark_has_its_method():
    source = "".join(path.read_text() for path in ROOT.glob("tools/bench*.py"))
    names = re.findall(r"^def ([a-z]\w*)\(.*Iterator\[Row\]", source, re.M)
    assert "startup" in names
    assert set(names) <= set(re.findall(r"^\| `(\w+)` \|", page("docs/performance.md"), re.M))


def test_the_readme_lists_every_page():
    assert [
        path.name for path in ROOT.glob("docs/*.md") if f"docs/{path.name}" not in page("README.md")
    ] == []


def test_ci_runs_the_readmes_test_command():
    [command] = [
        line for block in blocks(page("README.md"), "sh") for line in block.splitlines() if "nox" in line
    ]
    assert command in page(".ci/run").splitlines()


def test_the_command_references_examples_run_in_order(project):
    printed = ""
    for line in "".join(blocks(page("docs/commands.md"), "sh")).splitlines():
        done = type_line(line, project.path)
        assert done.status == 0, line + done.stdout + done.stderr
        printed += done.stdout
    assert "Check PASSED" in printed
    assert "Gate OPEN" in printed


def test_the_api_example_runs(project):
    [example] = blocks(page("docs/commands.md"), "python")
    done = subprocess.run([sys.executable, "-c", example], cwd=project.path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("tests True recorded\nPASS VERIFIED 3\nopen\n", "")


def test_the_configuration_example_is_valid_for_the_tool_and_the_schema():
    schema = json.loads(page("schemas/config.schema.json"))
    whole, steps = blocks(page("docs/configuration.md"), "toml")
    for example in (whole, steps):
        jsonschema.validate(parse_config(example.encode()).raw, schema)


def test_real_output_fits_the_schemas(project, tmp_path):
    schema, key, pack = json.loads(page("schemas/output.schema.json")), tmp_path / "key", tmp_path / "pack"
    jsonschema.Draft202012Validator.check_schema(schema)

    def validate(done, name):
        jsonschema.Draft202012Validator(schema | {"$ref": f"#/$defs/{name}"}).validate(done.json)

    shard = project.ask("batch", "--scenario", "test", "--shard", "1/1")
    run = project.run()
    arguments = {
        "run": ["--scenario", "test"],
        "batch": ["--scenario", "test"],
        "merge": [shard.path],
        "pin": ["tests", run.path],
        **{name: [] for name in ("check", "demo", "validate", "gate", "matrix", "list", "doctor", "prune")},
        **{name: ["tests"] for name in ("reproduce", "show", "log")},
        "history": ["*"],
        "keygen": [key],
        "sign": ["tests", "--key", key],
        "pack": ["tests", "--output", pack],
        "unpack": [pack],
        "push": [],
        "pull": [],
        "diff": ["tests", shard.path],
        "report": ["--output", tmp_path / "report.html"],
        "release": ["--output", tmp_path / "release.tar.zst"],
        "unpin": ["tests"],
    }
    assert {*arguments, "shrink", "init"} == schemas.OUTPUTS.keys() - {"error"} == set(COMMANDS)
    validate(Repo(tmp_path / "new").ask("init"), "init")
    for name, rest in arguments.items():
        done = project.ask(name, *rest, env={"EVIDENCE_STORE": str(tmp_path / "store")})
        assert (done.status, done.json["ok"]) == (0, True), done.stdout
        validate(done, name)
    jsonschema.Draft202012Validator(schema).validate(project.ask("show", "nothing").json)
    for name, *rest in (["sign", "--key", key], ["validate"], ["show"], ["log"]):
        done = project.ask(name, tmp_path / "release.tar.zst", *rest)
        assert done.status == 0, done.stdout
        validate(done, name)
    for done in (run, shard):
        jsonschema.validate(done.manifest, json.loads(page("schemas/manifest.schema.json")))


def test_the_schemas_have_not_drifted():
    assert schemas.drifted() == []
