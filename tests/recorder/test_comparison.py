"""Cases x runners, against an oracle or golden files."""

import hashlib
import json
import os
import shutil
import tracemalloc

import pytest

from tests.recorder.running import (
    FOREVER,
    attachments,
    cases,
    counts,
    log,
    outcome,
    run,
    run_together,
    step,
    steps,
)

CAT = ["cat", "{case}"]


def compare(repo, files, runners, *args, **keys):
    """`files` are the cases. Without `expected`, the oracle `ref` prints the case unless it is given."""
    if "expected" not in keys:
        runners, keys = {"ref": CAT} | runners, {"oracle": "ref"} | keys
    files = {name if "/" in name else f"cases/{name}": text for name, text in files.items()}
    return run(repo, *args, files=files, compare={"cases": "cases/*", "runners": runners} | keys)


def verdicts(done):
    return {name.removeprefix("cases/"): row["verdict"] or row["status"] for name, row in cases(done).items()}


def rule(pattern, replace=""):
    return {"pattern": pattern, "replace": replace, "reason": "a test"}


def test_each_verdict(repo):
    runners = {
        "passed": "cat {case}",
        "wrong_output": "echo one; echo 2",
        "extra_output": "cat {case} {case}",
        "missing_output": "head -n1 {case}",
        "wrong_exit": "cat {case}; echo it broke >&2; exit 3",
        "crash": "cat {case}; kill -SEGV $$",
        "timeout": f"cat {{case}}; {FOREVER}",
    }
    done = compare(repo, {"a": "one\ntwo\n"}, runners, case_timeout=2)
    assert (outcome(done), counts(done)) == (("FAIL",), (1, 6, 0))
    assert verdicts(done) == {f"a::{name}": name for name in runners}
    diffs = attachments(done)
    assert diffs["cases--a.wrong_output.diff"].endswith(b"@@ -1,2 +1,2 @@\n one\n-two\n+2\n")
    assert diffs["cases--a.wrong_exit.diff"] == b"exit status 3, not 0\nits stderr ends:\nit broke\n"
    assert b"SIGSEGV" in diffs["cases--a.crash.diff"]
    assert repo.ask("validate", done.path, "--require-verified").status == 0


def test_golden_files_case_stems_and_expected_exit(repo):
    files = {"a.b.in": "x\n", "want/a.b.txt": "a.b\n"}
    runners = {"right": "echo {case_stem}; exit 2", "zero": "echo {case_stem}"}
    done = compare(repo, files, runners, expected="want/{case_stem}.txt", expected_exit=2)
    assert verdicts(done) == {"a.b.in::right": "passed", "a.b.in::zero": "wrong_exit"}


@pytest.mark.parametrize(("stderr", "verdict"), [(False, "passed"), (True, "wrong_output")])
def test_stderr_is_compared_only_when_asked(repo, stderr, verdict):
    runners = {"ref": "echo 1; echo a >&2", "mine": "echo 1; echo b >&2"}
    assert verdicts(compare(repo, {"a": ""}, runners, stderr=stderr)) == {"a::mine": verdict}


def test_a_golden_file_holds_both_streams_when_stderr_is_compared(repo):
    done = compare(repo, {"a": "1\n2\n"}, {"both": "echo 1; echo 2 >&2"}, expected="{case}", stderr=True)
    assert outcome(done) == ("PASS",)


def test_writing_to_dev_stdout_erases_no_earlier_output(repo):
    runners = {"ref": "echo 1; echo done > /dev/stdout", "mine": "echo 2; echo done > /dev/stdout"}
    assert verdicts(compare(repo, {"a": ""}, runners)) == {"a::mine": "wrong_output"}


def test_sort_lines_ignores_order_and_nothing_else(repo):
    runners = {"reversed": "sort -r {case}", "unique": "sort -u {case}"}
    done = compare(repo, {"a": "b\na\na\n"}, runners, sort_lines=True)
    assert verdicts(done) == {"a::reversed": "passed", "a::unique": "wrong_output"}


def test_normalize_applies_in_order_to_both_sides_and_replaces_with_plain_text(repo):
    rules = [rule("0x[0-9a-f]+", r"\1 é \g<0> $1 \n"), rule("é+", "→"), rule(" *$")]
    files = {"a": b"\xff at 0x1f  \n", "want/a": b"\xff at \\1 \xe2\x86\x92 \\g<0> $1 \\n\n"}
    runners = {"same": CAT, "other": "sed s/at/in/ {case}"}
    done = compare(repo, files, runners, expected="want/{case_stem}", normalize=rules)
    assert verdicts(done) == {"a::same": "passed", "a::other": "wrong_output"}


def test_an_output_file_is_compared_and_never_left_over_from_another_case(repo):
    runners = {
        "writes": "echo noise; cp {case} {output}",
        "once": "test {case_stem} = b || cp {case} {output}",
        "folder": "mkdir {output}; touch {output}/x",
        "link": "ln -s $PWD/{case} {output}",
    }
    done = compare(repo, {"a": "1\n", "b": "1\n"}, runners, jobs=1)
    assert [name for name, verdict in verdicts(done).items() if verdict != "missing_output"] == [
        *("a::writes", "a::once", "b::writes")
    ]


def test_a_runner_that_does_not_name_the_case_reads_it_from_stdin(repo):
    done = compare(repo, {"a": "1\n", "b": "2\n"}, {"stdin": ["cat"], "both": "cat {case} -"})
    assert (outcome(done), counts(done)) == (("PASS",), (4, 0, 0))


def test_names_with_spaces_and_quotes(repo):
    names = ["a b", "it's", 'say "hi"', "$(id)`id`", "*", "é\t\\n", "-n", "{seed}", os.fsdecode(b"\xff")]
    runners = {"bare": "cat {case}", "single": "cat '{case}'", "double": 'cat "{case}"', "ref": CAT}
    files = {f"{name}.in": f"{number}\n" for number, name in enumerate(names)}
    done = run(repo, files=files, compare={"cases": "*.in", "runners": runners, "oracle": "ref"})
    assert (outcome(done), counts(done)) == (("PASS",), (27, 0, 0))


def test_exemptions_are_skips_and_unused_ones_are_reported(repo):
    exempt = [
        {"case": "cases/[a]", "runner": "mine", "reason": "known"},
        {"case": "cases/b*", "reason": "for all"},
        {"case": "cases/c", "reason": "fixed long ago"},
    ]
    wrong = "cat {case}; test {case_stem} = c"
    done = compare(repo, {"[a]": "1", "b1": "1", "c": "1"}, {"mine": wrong, "other": wrong}, exempt=exempt)
    assert [row["status"] for row in cases(done).values()] == [
        *("skipped", "failed", "skipped", "skipped", "passed", "passed")
    ]
    assert cases(done)["cases/[a]::mine"]["message"] == "exempt: known"
    [warning] = done.json["warnings"]
    assert (warning["code"], "cases/c" in warning["message"]) == ("unused_exemption", True)


@pytest.mark.parametrize(
    ("a", "b", "odd"), [(CAT, "echo 2", "b"), ("echo 2", "echo 2", "ref"), ("echo 2", "echo 3", None)]
)
def test_the_odd_one_out_of_three_is_named(repo, a, b, odd):
    message = cases(compare(repo, {"x": "1\n"}, {"a": a, "b": b}))["cases/x::b"]["message"]
    assert message.startswith(f"odd one out: {odd}" if odd else r"its output differs\n--- ref")


def test_cases_run_in_parallel_and_are_listed_in_order(repo):
    waits = "test {case_stem} = b || until test -f b; do sleep 0.01; done; touch {case_stem}; cat {case}"
    done = compare(repo, {"a": "1", "b": "2"}, {"mine": waits}, jobs=2)
    assert log(done) == b"passed cases/a::mine\npassed cases/b::mine\n"


def test_an_earlier_step_generates_the_cases_from_the_seed(repo):
    generate = step(
        "generate", "echo seed={seed}; for n in 1 2 3; do echo $(({seed} * n)) > {out}/$n.in; done"
    )
    check = {"cases": "{out}/*.in", "runners": {"a": "echo $(< {case})", "b": CAT}, "oracle": "b"}
    listed = [generate, {"name": "check", "compare": check}]
    done = run(repo, steps=listed, seed={"default": 7, "pattern": r"seed=(\d+)"})
    assert (outcome(done), list(cases(done))) == (("PASS",), ["1.in::a", "2.in::a", "3.in::a"])


def test_each_runners_executable_is_identified(repo):
    files = {"a": "1\n", "bin/mine": "#!/bin/sh\necho 1\n"}
    done = compare(repo, files, {"mine": "X=1 bin/mine {case} | cat"})
    [recorded] = json.loads((done.path / "effective-config.redacted.json").read_text())["steps"]
    assert recorded["executables"]["mine"]["sha256"] == hashlib.sha256(files["bin/mine"].encode()).hexdigest()
    assert recorded["executables"]["ref"]["path"] == os.path.realpath(shutil.which("cat"))


def test_a_comparison_that_proves_nothing_is_an_error_with_its_cause(repo):
    def both(command, **keys):
        return {"cases": "cases/*", "runners": {"a": command, "ref": command}, "oracle": "ref"} | keys

    def golden(command, expected):
        return {"cases": "cases/*", "runners": {"a": command}, "expected": expected}

    only_on_1 = "cat {case}; test {case_stem} = 2 || kill -SEGV $$"
    suites = {
        "no_cases": (both(CAT, cases="nothing/*"), "no case matches"),
        "dangling": (both("cat {case} || echo", cases="broken"), "not a readable file"),
        "no_golden": (golden(CAT, "want/{case_stem}"), "golden file is missing: want/2"),
        "empty_golden": (golden("true", "empty"), "hold nothing"),
        "no_runner": (both(["no-such-program"]), "could not start"),
        "no_runner_in_shell": (both("no-such-program"), "no-such-program: command not found"),
        "silent": (both("true"), "printed nothing"),
        "failing": (both("echo usage; false"), "failed or printed nothing"),
        "no_output_file": (both("echo {output}"), "printed nothing"),
        "all_normalized": (both(CAT, normalize=[rule(".+")]), "`normalize`"),
        "both_crash_once": (both(only_on_1), "the oracle died of SIGSEGV on cases/1"),
        "all_exempt": (
            golden("echo", "{case}") | {"exempt": [{"case": "*", "reason": "r"}]},
            "no test passed",
        ),
        "removes_case": (both("cat {case}; rm {case}", cases="spare"), "removed"),
    }
    (repo.path / "broken").symlink_to("nowhere")
    files = {"cases/1": "1\n", "cases/2": "2\n", "want/1": "1\n", "empty": "", "spare": "1"}
    done = run_together(repo, {name: {"compare": suite} for name, (suite, _) in suites.items()}, files=files)
    for name, (_, cause) in suites.items():
        row = steps(done)[f"{name}.run"]
        assert (row["result"], cause in row["detail"]) == ("ERROR", True), row


def test_a_failure_stands_though_a_later_case_cannot_start(repo):
    done = compare(repo, {"a": "1", "b": "1"}, {"mine": "test {case_stem} = a || exit 127"}, jobs=1)
    assert outcome(done) == ("FAIL", "abnormal_exit")


def test_the_scenarios_timeout_ends_a_comparison(repo):
    done = compare(repo, {"a": "1", "b": "1"}, {"mine": FOREVER}, "--timeout", 0.3)
    assert (outcome(done), counts(done)) == (("ERROR", "abnormal_exit"), (0, 0, 0))


def test_what_a_diff_shows(repo):
    numbers = b"".join(b"%d\n" % number for number in range(1, 20001))
    pairs = {
        "deep": (numbers, numbers.replace(b"\n15000\n", b"\n15000\nnew\n")),
        "unlike": (numbers, numbers.replace(b"\n", b"!\n")),
        "wide": ("é".encode() * 50000 + b"a" * 50000, "é".encode() * 50000 + b"b" * 50000),
        "binary": (b"abc\0def", b"abc\0dEf"),
        "short_binary": (b"\xff", b"\xfe"),
        "crlf": (b"a\nb\n", b"a\r\nb\r\n"),
        "unended": (b"a\n", b"a"),
    }
    files = {
        f"{side}/{name}": pair[side == "cases"] for name, pair in pairs.items() for side in ("want", "cases")
    }
    done = compare(repo, files, {"x": CAT}, expected="want/{case_stem}")
    shown = {name.split("--")[1].split(".")[0]: text.decode() for name, text in attachments(done).items()}
    assert shown["deep"].splitlines()[3:-1] == [
        *("@@ -14998,6 +14998,7 @@", " 14998", " 14999", " 15000", "+new", " 15001", " 15002", " 15003")
    ]
    assert {"-1", "+1!"} < set(shown["unlike"].splitlines())
    assert "éaaa" in shown["wide"]
    assert "ébbb" in shown["wide"]
    assert shown["binary"] == "binary output first differs at offset 5\n"
    assert shown["short_binary"] == "binary output first differs at offset 0\n"
    assert "CRLF" in shown["crlf"]
    assert shown["unended"].endswith("-a\n+a [no line end]\n")
    assert max(map(len, shown.values())) < 1000


def test_a_runners_output_is_never_held_whole(repo):
    size = 32 * 2**20
    flood = f"head -c {size} /dev/zero | tr '\\0' x; echo "
    tracemalloc.start()
    try:
        done = compare(repo, {"a": ""}, {"ref": flood + "1", "mine": flood + "2"}, normalize=[rule("y")])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert verdicts(done) == {"a::mine": "wrong_output"}
    assert peak < size * 2 / 3


def test_each_glob_must_match_a_case(repo):
    done = compare(repo, {"a": "1\n"}, {"mine": CAT}, cases=["cases/*", "typo/*"])
    assert outcome(done) == ("ERROR",)
    assert "no case matches typo/*" in steps(done)["run"]["detail"]


@pytest.mark.parametrize(
    "keys",
    [
        {"runners": {"ref": "echo other | tee {case}", "mine": CAT}, "oracle": "ref"},
        {"runners": {"mine": "echo other | tee {out}/golden"}, "expected": "{out}/golden"},
    ],
    ids=["case", "golden"],
)
def test_a_runner_cannot_pass_by_changing_what_is_compared(repo, keys):
    generate = step("generate", "echo one | tee {out}/1.in {out}/golden")
    done = run(repo, steps=[generate, {"name": "compare", "compare": {"cases": "{out}/*.in"} | keys}])
    assert done.json["result"] == "ERROR"
    assert "changed or removed" in steps(done)["compare"]["detail"]
