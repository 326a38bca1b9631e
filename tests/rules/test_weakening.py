from typing import get_args

import pytest

from evidence.model.config import Config
from evidence.model.config_file import parse_config
from evidence.model.scenario import Work
from evidence.rules.counterparts import pairs
from evidence.rules.weakening import policy_changes
from evidence.rules.weakening_keys import CAN_WEAKEN, CANNOT_WEAKEN

BASE = """
[redaction]
patterns = ["corp-[0-9]+"]

[trust]
keys = ["a.pub"]

[scenarios.test]
inputs = ["src", "tests"]
products = ["dist/*"]
reuse = false
timeout = 60

[[scenarios.test.steps]]
name = "lint"
command = "ruff check ."

[[scenarios.test.steps]]
name = "unit"
command = "pytest"
result = { format = "junit", path = "a.xml" }

[scenarios.golden]
compare = { cases = "*.in", runners = { a = "a", b = "b" }, expected = "x.out", stderr = true }

[scenarios.boot]
matrix = { python = ["3.11", "3.12"] }
command = "serve"
console = [{ send = "ping", expect = "pong" }]

[capabilities.tests]
scenario = "test"
min_passed = 3
max_skipped = 1
requires = { os = "linux" }
checks = [{ metric = "time", max = 2.0 }, { metric = "cover", min = 90 }]

[capabilities.golden]
scenario = "golden"
seeds = [1, 2]
runs = 2

[capabilities.boots]
scenario = "boot"

[capabilities.extra]
scenario = "test"
required = false
min_passed = 77
"""
LINT = '[[scenarios.test.steps]]\nname = "lint"\ncommand = "ruff check ."\n'


def changes(old, new, base=BASE):
    assert old in base
    before, after = parse_config(base.encode()), parse_config(base.replace(old, new).encode())
    found = policy_changes(before, after, pairs(before, after, ()), {}, [])
    return [each.message for each in found.findings], [each.message for each in found.warnings]


def keys_of(annotation, prefix=""):
    for name, field in getattr(annotation, "model_fields", {}).items():
        is_of_a_step = prefix == "scenarios." and name in Work.model_fields
        key = ("steps." if is_of_a_step else prefix) + (field.alias or name)
        yield key
        yield from keys_of(field.annotation, "steps." if key == "scenarios.steps" else f"{key}.")
    for inner in get_args(annotation):
        yield from keys_of(inner, prefix)


def test_every_key_is_classed_as_one_that_can_or_cannot_weaken():
    keys = set(keys_of(Config))
    assert {"steps.compare.exempt.case", "capabilities.checks.max", "scenarios.copy"} <= keys
    assert keys - CAN_WEAKEN.keys() - CANNOT_WEAKEN == set(), "class them in rules/weakening_keys.py"
    assert not CAN_WEAKEN.keys() & CANNOT_WEAKEN


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("min_passed = 3", "", "min_passed was 3, and is now unset"),
        ("min_passed = 3", "min_passed = 2", "min_passed was 3, and is now 2"),
        ("min_passed = 3", "min_passed = 3\nrequired = false", "required is switched off"),
        ("max_skipped = 1", "max_skipped = 2", "max_skipped"),
        ('os = "linux"', 'os = "."', "requires no longer has os"),
        ("max = 2.0", "max = 2.5", "max was 2, and is now 2.5"),
        ("min = 90", "min = 80", "min was 90, and is now 80"),
        ('"cover", min', '"cover", over = "time", min', "min was 90, and is now unset"),
        ("[1, 2]", "[1, 3]", "seeds loses `2`"),
        ("runs = 2", "", "runs"),
        ("runs = 2", "runs = 2\nmin_pass_rate = 0.5", "min_pass_rate"),
        ("[capabilities.golden]", "[capabilities.other]", "`golden` is dropped"),
        ('"3.11", ', "", "`boots-3.11` is dropped"),
        (LINT, "", "step `lint` is dropped"),
        ("ruff check .", "true", "lint.command changed"),
        ('"pytest"', '"py.test"', "unit.command loses `pytest`"),
        ('"pytest"', '"pytest||true"', "unit.command gains the shell operator `||`"),
        ('"pytest"', '["sh", "-c", "pytest; exit 0"]', "unit.command gains the shell operator `;`"),
        ("min_passed = 3", "min_passed = 3\ntest_files = []", "tests.test_files is empty"),
        ('"ruff check ."', '"echo 1..1; echo ok"\nresult.format = "tap"', "lint.command is replaced"),
        ("timeout = 60", 'env.PATH = "stubs"', "lint.command has another `PATH`"),
        ('result = { format = "junit", path = "a.xml" }', "", "unit.result is dropped"),
        ('name = "unit"', 'name = "unit"\nsetup = true', "setup is switched on"),
        ('"src", "tests"', '"src", "tests", ":!src/x"', "inputs gains"),
        ('products = ["dist/*"]', "", "products loses"),
        ("reuse = false", "", "reuse is no longer false"),
        ("reuse = false", "reuse = true", "reuse is switched on"),
        (', b = "b"', "", "runners loses `b`"),
        (", stderr = true", "", "stderr is switched off"),
        ("stderr = true", 'stderr = true, exempt = [{ case = "x", reason = "r" }]', "exempt gains `x`"),
        ("stderr = true", 'stderr = true, normalize = [{ pattern = ".", reason = "r" }]', "normalize gains"),
        (', expect = "pong"', "", "console loses"),
        ('patterns = ["corp-[0-9]+"]', "", "patterns loses"),
        ("[trust]", 'allow = [{ pattern = "x", reason = "r" }]\n[trust]', "allow gains"),
        ('["a.pub"]', '["a.pub", "b.pub"]', "keys gains `b.pub`"),
        ('keys = ["a.pub"]', "", "no longer required"),
        ('keys = ["a.pub"]', 'keys = ["a.pub"]\nrequire_signature = false', "no longer required"),
    ],
)
def test_each_change_that_makes_a_yes_easier_is_named(old, new, named):
    weakened, _ = changes(old, new)
    assert weakened and all(named in message for message in weakened)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min_passed = 3", 'min_passed = 4\ntitle = "Tests"'),
        ("max_skipped = 1", "max_skipped = 0"),
        ("max = 2.0", "min = 0, max = 1.5"),
        ("[1, 2]", "[3, 2, 1]"),
        ('"3.12"]', '"3.12", "3.13"]'),
        ("min_passed = 77", ""),
        ('scenario = "golden"\n', 'scenario = "golden"\nrequires = { os = "linux" }\n'),
    ],
)
def test_a_stricter_policy_says_nothing(old, new):
    assert changes(old, new) == ([], [])


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ('"pytest"', '"pytest -q"', "steps"),
        ('name = "lint"', 'name = "style"', "steps"),
        ('"ruff check ."', '"ruff check --output-format junit ."\nresult.format = "junit"', "steps"),
        ("timeout = 60", 'timeout = 60\nenv.LEVEL = "debug"', "env"),
        (LINT, LINT + LINT.replace("lint", "types").replace("ruff", "mypy"), "steps"),
        ("timeout = 60", "timeout = 90", "timeout"),
        ('"src", "tests"', '"src", "tests", "data"', "inputs"),
    ],
)
def test_other_changes_to_a_scenario_only_warn(old, new, key):
    assert changes(old, new) == ([], [f"scenario `test` differs from the base's in `{key}`"])


def test_a_capability_is_held_to_its_old_scenario_under_any_name():
    assert changes('scenario = "golden"', 'scenario = "test"')[0]
    joined = BASE.replace('scenario = "golden"', 'scenario = "golden+test"')
    assert changes('"golden+test"', '"golden"', joined)[0] == ["scenario `test` no longer runs with golden"]


@pytest.mark.parametrize("place", ["scenarios.test", "profiles.strict"])
def test_a_variable_is_part_of_a_command_that_no_reader_counts(place):
    base = BASE.replace("ruff check .", "ruff check ${FOLDER}") + f'[{place}.env]\nFOLDER = "src"\n'
    [message], _ = changes('FOLDER = "src"', 'FOLDER = "docs"', base)
    assert "lint.command has another `FOLDER`" in message


def test_another_command_for_the_oracle_weakens():
    base = BASE.replace('expected = "x.out"', 'oracle = "a"')
    assert "the oracle, has another command" in changes('a = "a"', 'a = "b"', base)[0][0]
    assert changes('b = "b"', 'b = "b -O2"', base)[0] == []


def test_a_new_stores_password_is_not_shown():
    [message], _ = changes("[trust]", '[store]\nurl = "git:https://me:hunter2@example.test/x"\n[trust]')
    assert "store.url" in message and "hunter2" not in message


def test_a_capability_that_gains_a_matrix_is_not_dropped():
    assert changes("timeout = 60", "timeout = 60\nmatrix = { part = [1, 2] }") == ([], [])


def test_a_matrix_that_gains_an_axis_drops_only_the_values_that_it_loses():
    assert changes('python = ["3.11", "3.12"]', 'part = [1, 2], python = ["3.11", "3.12"]') == ([], [])
    weakened, _ = changes('python = ["3.11", "3.12"]', 'python = ["3.12"], other = ["3.11"]')
    assert weakened == ["capability `boots-3.11` is dropped"]


def test_a_first_age_limit_warns_where_it_lengthens_reuse():
    longer = ["capabilities.tests.max_age_days lengthens reuse from 7 to 30 days"]
    assert changes("max_skipped = 1", "max_skipped = 1\nmax_age_days = 30") == ([], longer)
    assert changes("max_skipped = 1", "max_skipped = 1\nmax_age_days = 7") == ([], [])


UNTIL = 'reason = "r", owner = "qa", until = 2030-01-01'
POLICY = f"""
[scenarios.test]
command = "pytest"
result.format = "tap"
inputs_only = true
sandbox = {{ read = ["/opt"] }}

[capabilities.tests]
scenario = "test"
min_passed = 1
max_age_days = 30
must_pass = ["refund*"]
checks = [{{ metric = "time", max_increase = 0.1 }}]
quarantine = [{{ test = "flaky", {UNTIL} }}]
"""


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("max_age_days = 30", "", "max_age_days was 30"),
        ('"refund*"', '"refund_one"', "must_pass loses `refund*`"),
        ("0.1", "0.2", "max_increase was 0.1"),
        ('"flaky"', '"*"', "quarantine of `*` is new"),
        ("2030", "2031", "and now until 2031-01-01"),
        ("min_passed = 1", f"min_passed = 1\nwaiver = {{ {UNTIL} }}", "waiver is new"),
        ("inputs_only = true", "", "inputs_only is switched off"),
        ('{ read = ["/opt"] }', "false", "sandbox is dropped"),
        ('["/opt"]', '["/opt"], network = true', "network is switched on"),
        ('["/opt"]', '["/opt"], write = ["/srv"]', "write gains `/srv`"),
        (
            "[scenarios.test]",
            'trust.identities = [{ issuer = "https://a", subject = "b" }]\n[scenarios.test]',
            "gains",
        ),
        ("[scenarios.test]", 'store.url = "git:origin"\n[scenarios.test]', "url"),
        ("[scenarios.test]", "store.trusted = true\n[scenarios.test]", "trusted is switched on"),
        ("2030", "2029", None),
        ('reason = "r"', 'reason = "clearer"', None),
        ('{ read = ["/opt"] }', "true", None),
        ("max_age_days = 30", "max_age_days = 3", None),
    ],
)
def test_dates_excuses_and_isolation(old, new, named):
    assert [named in message for message in changes(old, new, POLICY)[0]] == [True] * bool(named)


def weakened_keys(before, after, lost_inputs=(), lost_test_files=(), policy='scenario = "a"'):
    base, head = (
        parse_config(f"[scenarios.a]\n{keys}\n[capabilities.c]\n{table}".encode())
        for keys, table in ((before, 'scenario = "a"'), (after, policy))
    )
    judged = policy_changes(base, head, pairs(base, head), {"c": lost_inputs}, [], {"c": lost_test_files})
    return [subject.name for found in judged.findings for subject in found.subjects]


def test_each_weakening_names_the_key_that_accepts_it():
    make, counted = 'command = "make test"\n', 'result = { format = "tap" }\n'
    assert weakened_keys(make, make, lost_inputs=["a.py"]) == ["scenarios.a.inputs"]
    assert weakened_keys(make, make, lost_test_files=["a.py"]) == ["capabilities.c.test_files"]
    assert weakened_keys(make, make + 'inputs = ["src"]') == ["scenarios.a.inputs"]
    assert weakened_keys(make, make, policy="required = false") == ["capabilities.c"]
    assert weakened_keys(make, 'command = "make other"\n' + counted) == ["scenarios.a.command"]
    assert weakened_keys(make + counted, make) == ["scenarios.a.result"]
    assert weakened_keys(make + 'products = ["a", "b"]', make + 'products = ["a"]') == [
        "scenarios.a.products"
    ]


COUNTED = '\nresult.format = "tap"'
STEP = '[[scenarios.a.steps]]\nname = "{}"\ncommand = "{}"\n'.format
COMPARE = 'compare = {{ cases = "*.in", runners = {{ a = "a", b = "b" }}, {} }}'.format


@pytest.mark.parametrize(
    ("before", "after", "is_weaker"),
    [
        ('"a && b"', '"a b"', True),
        ('"a && b"', '"a && b -q"', False),
        ('"a; b"', '"a; b; c"', True),
        ('"a; b"', '"a; c"', True),
        ('"a b"', "'''a \\\n b'''", False),
        ('"a b"', "\"a 'b'\"", False),
        ('["a"]', '["a", "x|y"]', False),
        *(
            (f'["/bin/{shell}", "-c", "a"]', f'["/bin/{shell}", "-c", "a || true"]', True)
            for shell in ("sh", "bash", "dash", "zsh", "ksh")
        ),
    ],
)
def test_a_counted_command_may_gain_words_but_no_operator(before, after, is_weaker):
    keys = weakened_keys(f"command = {before}{COUNTED}", f"command = {after}{COUNTED}")
    assert keys == ["scenarios.a.command"] * is_weaker


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        ('result.format = "tap"', 'result.format = "exit-code"', "result"),
        ('result.format = "exit-code"', "", ""),
        ('ready = "up"', 'ready = "."', "ready"),
        ("", 'ready = "up"', ""),
        ("", "locked = false", "locked"),
        ("locked = false", "", ""),
        ("", 'metrics = { format = "json", path = "a" }', ""),
        ("reuse = true", "", ""),
        ("", 'sandbox = { read = ["/opt"] }', ""),
        ("sandbox = true", 'sandbox = { read = ["/opt"] }', "sandbox"),
        ('sandbox = { network = true, read = ["/opt"] }', "sandbox = { network = true }", ""),
        ('products = ["a"]', 'products = ["a", "b"]', ""),
        ('inputs = ["src"]', 'inputs = ["src", ":^src/a", ":(exclude)src/b"]', "inputs"),
        ('inputs = ["src"]', 'inputs = ["src", "lib", ":!lib/a"]', ""),
        ("", 'inputs = ["."]', ""),
    ],
)
def test_a_key_of_a_scenario_weakens_in_one_direction_only(before, after, key):
    keys = weakened_keys(f'command = "a"\n{before}', f'command = "a"\n{after}')
    assert keys == [f"scenarios.a.{key}"] * bool(key)


def test_a_step_is_followed_by_its_command_or_else_by_its_place():
    both = STEP("a", "one") + STEP("b", "two")
    assert weakened_keys(both, STEP("c", "two")) == ["scenarios.a.steps.a"]
    assert weakened_keys(both, STEP("a", "one") + STEP("c", "true")) == ["scenarios.a.steps.c.command"]


def test_a_command_that_gains_a_reader_must_keep_all_its_words():
    assert weakened_keys('command = "make all test"', 'command = "make test"' + COUNTED)


def test_a_comparison_may_come_but_not_go_or_change_its_reference():
    plain, by_a, by_b = 'command = "a"\n', COMPARE('oracle = "a"'), COMPARE('oracle = "b"')
    assert weakened_keys(plain, plain + by_a) == []
    assert weakened_keys(by_a, by_b) == ["scenarios.a.compare.oracle"]
    assert "scenarios.a.compare" in weakened_keys(by_a, plain)
    assert "scenarios.a.command" in weakened_keys(plain, by_a)


@pytest.mark.parametrize(
    ("before", "after", "is_weaker"),
    [
        ("", "min_passed = 1", False),
        ("min_passed = 1", "", True),
        ("", "runs = 2", False),
        ("runs = 2", "runs = 3", False),
        ("runs = 1", "", False),
        ("seeds = [1]", "", True),
        ("", "seeds = [1]", False),
        ('requires = { os = "a" }', 'requires = { os = "a", arch = "b" }', False),
        ('checks = [{ metric = "a", max_decrease = 0 }]', 'checks = [{ metric = "a", max = 1 }]', True),
        (f"waiver = {{ {UNTIL} }}", "", False),
        ("test_files = []", "test_files = []", False),
        ("max_age_days = 40", "max_age_days = 30", False),
    ],
)
def test_a_key_of_a_capability_weakens_in_one_direction_only(before, after, is_weaker):
    start = f'[scenarios.a]\ncommand = "a"{COUNTED}\n[capabilities.c]\nscenario = "a"\n'
    weakened, warned = changes(f"{before}\n# end", f"{after}\n# end", f"{start}{before}\n# end")
    assert (bool(weakened), warned) == (is_weaker, [])


def test_the_keys_of_the_whole_file_are_named_as_they_are_written():
    stores = ("", 'store.url = "git:origin"')
    base, head = (parse_config(f'{store}\n[scenarios.a]\ncommand = "a"'.encode()) for store in stores)
    found = policy_changes(base, head, [], {}, ["a.pub"]).findings
    assert [each.subjects[0].name for each in found] == ["store.url", "trust.keys"]
    assert policy_changes(head, base, [], {}, []) == ([], [])


def test_a_scenario_that_weakens_does_not_warn_too_and_one_that_gains_a_part_only_warns():
    assert changes('products = ["dist/*"]', "")[1] == []
    assert "its parts" in changes('scenario = "golden"', 'scenario = "golden+test"')[1][0]
