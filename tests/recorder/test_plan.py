"""Seeds, profiles, modes, a step's environment, and what is refused before anything runs."""

import json

import pytest

from tests.recorder.running import configure, log, made_up_secret, outcome, run, run_together, step

SEED = {"pattern": r"seed=(-?\d+)"}
TABLES = {
    "profiles": {"operator": {"operator_capabilities": ["scan", "fly"], "env": {"ROLE": "operator"}}},
    "modes": {"story": {"secrets": ["STORY_KEY"]}},
    "capabilities": {"tests": {"scenario": "test"}},
}
COMPARE = {"cases": "*", "runners": {"a": "true", "b": "true"}, "oracle": "b"}


def environment(done):
    assert outcome(done)[0] == "PASS"
    return dict(line.split("=", 1) for line in log(done).decode().splitlines())


@pytest.mark.parametrize("seed", [0, -(2**63), 2**53 + 1, 2**64 - 1])
def test_a_seed_is_exact_everywhere(repo, seed):
    done = run(repo, f"--seed={seed}", command="echo seed={seed} seed=$EVIDENCE_SEED", seed=SEED)
    assert outcome(done) == ("PASS",)
    assert done.json["seed"] == done.manifest["requested_seed"] == done.manifest["actual_seed"] == str(seed)


def test_a_seed_that_went_through_a_float_is_another_seed(repo):
    command = "awk 'BEGIN { printf \"seed=%.0f\", {seed} }'"
    assert outcome(run(repo, command=command, seed=SEED | {"default": 2**53 + 1})) == (
        "PASS",
        "seed_mismatch",
    )


@pytest.mark.parametrize(
    ("other", "reasons"),
    [
        ({"command": "true"}, ()),
        ({"command": "true", "seed": SEED}, ("seed_unconfirmed",)),
        ({"command": "true", "seed": {"default": 4}}, ("seed_unconfirmed",)),
        ({"command": "true {seed}"}, ("seed_unconfirmed",)),
    ],
)
def test_one_part_cannot_confirm_the_seed_of_another(repo, other, reasons):
    done = run_together(repo, {"a": {"command": "echo seed=4", "seed": SEED}, "b": other}, "--seed", 4)
    assert outcome(done) == ("PASS", *reasons)


def test_a_step_gets_only_the_allowlist_and_what_is_configured(repo):
    ambient = {"STRAY": "1", "PIP_X": "2", "LC_PAPER": "C", "CARGO_HOME": "/c", "CI": "no", "OWN": "ambient"}
    done = run(
        repo, command=["env"], pass_env=["PIP_*"], env={"OWN": "{scenario}/{profile}"}, environ=ambient
    )
    env = environment(done)
    assert {name: env.get(name) for name in [*ambient, "NO_COLOR"]} == {
        "STRAY": None,
        "PIP_X": "2",
        "LC_PAPER": "C",
        "CARGO_HOME": "/c",
        "CI": "true",
        "OWN": "test/strict",
        "NO_COLOR": "1",
    }
    own = {
        "SEED": "",
        "OUT": "$WORKDIR/out",
        "SCENARIO": "test",
        "PROFILE": "strict",
        "MODE": "deterministic",
    }
    assert {name: env[f"EVIDENCE_{name}"] for name in own} == own
    assert env["EVIDENCE_PORT"].isdecimal()


def test_what_no_pass_env_lets_through(repo):
    withheld = {"EVIDENCE_SIGNING_KEY": made_up_secret(1), "STORY_KEY": made_up_secret(2)}
    withheld |= {"CARGO_TARGET_DIR": "/shared-target"}
    patterns = ["EVIDENCE_*", "STORY_*", "STORY_KEY", "CARGO_*", "CARGO_TARGET_DIR"]
    done = run(repo, command=["env"], pass_env=patterns, tables=TABLES, environ=withheld)
    assert not withheld.keys() & environment(done).keys()
    assert outcome(done) == ("PASS",)


def test_a_modes_secret_is_passed_with_the_flag_and_cannot_be_pinned(repo):
    environ = {"STORY_KEY": made_up_secret()}
    flags = ("--mode", "story", "--with-secrets")
    done = run(repo, *flags, command="test ${#STORY_KEY} = 32", tables=TABLES, environ=environ)
    assert (outcome(done), done.manifest["mode"]) == (("PASS",), "story")
    assert repo.ask("pin", "tests", done.path).codes == {"requirement_unmet"}


@pytest.mark.parametrize(("asked", "granted"), [("all", "fly,scan"), ("scan", "scan"), ("none", "")])
def test_a_profile_grants_what_is_asked_and_cannot_be_pinned(repo, asked, granted):
    flags = ("--profile", "operator", "--operator-capabilities", asked)
    env = environment(done := run(repo, *flags, command=["env"], tables=TABLES))
    assert (env["EVIDENCE_OPERATOR_CAPABILITIES"], env["ROLE"]) == (granted, "operator")
    assert repo.ask("pin", "tests", done.path).codes == {"requirement_unmet"}


def test_settings_reach_the_step_as_json(repo):
    settings = {"db": {"host": "localhost", "ports": [1, 2**63 - 1]}, "note": "{out} é"}
    assert json.loads(log(run(repo, command='cat "$EVIDENCE_SETTINGS"', settings=settings))) == settings


def test_probes_name_the_runtime_and_the_version(repo):
    project = {"project": {"version": "echo noise >&2; echo 1.2"}}
    facts = run(repo, command="true", runtime="echo tool >&2; echo 3.4", tables=project).manifest
    assert (facts["runtime"], facts["build_version"]) == ("tool 3.4", "1.2")


BAD_INPUT = {
    "ready pattern": ([], {"steps": [step("b", "true", ready="(")]}, "bad_config"),
    "expect pattern": ([], {"steps": [step("b", "true", console=[{"expect": "(?=x)"}])]}, "bad_config"),
    "seed pattern": ([], {"seed": {"pattern": "no group"}}, "bad_config"),
    "uncaptured value": ([], {"steps": [step("b", "echo {captured.x}")]}, "bad_config"),
    "profile": (["--profile", "nobody"], {}, "unknown_name"),
    "mode": (["--mode", "nothing"], {}, "unknown_name"),
    "capability": (["--profile", "operator", "--operator-capabilities", "dig"], {}, "unknown_name"),
    "capability of strict": (["--operator-capabilities", "scan"], {}, "unknown_name"),
    "cycle": ([], {"extends": "test"}, "bad_config"),
    "seed too large": (["--seed", 2**64], {}, "bad_usage"),
    "seed too small": ([f"--seed={-(2**63) - 1}"], {}, "bad_usage"),
    "seed not whole": (["--seed", "1e3"], {}, "bad_usage"),
    "default seed": ([], {"seed": {"default": 2**64}}, "bad_config"),
    "no seed": ([], {"env": {"S": "{seed}"}}, "bad_usage"),
    "secret unset": (["--mode", "story", "--with-llm"], {}, "bad_usage"),
    "mode without flag": (["--mode", "story"], {}, "bad_usage"),
    "flag without mode": (["--with-llm"], {}, "bad_usage"),
    "mode not allowed": ([], {"modes": ["story"]}, "bad_usage"),
    "copy": ([], {"copy": ["node_modules"]}, "bad_config"),
    "timeout": (["--timeout", "0"], {}, "bad_usage"),
    "fixture": (["--fixture-log", "absent.log"], {}, "not_found"),
    "signing key": ([], {"pass_env": ["EVIDENCE_SIGNING_KEY"]}, "bad_config"),
    "unknown oracle": ([], {"compare": COMPARE | {"oracle": "c"}}, "bad_config"),
    "two references": ([], {"compare": COMPARE | {"expected": "x"}}, "bad_config"),
    "normalize reason": ([], {"compare": COMPARE | {"normalize": [{"pattern": "x"}]}}, "bad_config"),
    "exempt reason": ([], {"compare": COMPARE | {"exempt": [{"case": "x", "reason": " "}]}}, "bad_config"),
}


@pytest.mark.parametrize(("flags", "scenario", "code"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_exits_2_before_anything_runs(repo, tmp_path, flags, scenario, code):
    listed = [step("a", ["touch", str(tmp_path / "ran")]), *scenario.get("steps", [])]
    done = run(repo, *flags, tables=TABLES, **scenario | {"steps": listed})
    assert done.status == 2
    assert done.codes == {code}
    assert not (tmp_path / "ran").exists()
    assert not list(repo.path.glob("artifacts/evidence/[0-9]*"))


def test_differing_default_seeds_need_a_choice(repo):
    part = {"command": "echo seed={seed}"}
    parts = {"a": part | {"seed": SEED | {"default": 1}}, "b": part | {"seed": SEED | {"default": 2}}}
    configure(repo, tables={"scenarios": parts})
    assert repo.run("a+b").codes == {"bad_usage"}
    assert outcome(repo.run("a+b", "--seed", 3)) == ("PASS",)
