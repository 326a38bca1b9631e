"""A placeholder's value stays text, in commands, patterns, globs and console lines."""

import subprocess

import pytest

from evidence.recorder.process.launch import prepare
from tests.recorder.running import SUMMARY, attachments, log, outcome, run, step

AWKWARD = "a  b'c\"d $HOME `id` $(id) \\n * ; & {seed} #é"

# Each script prints the second text, with the value in place of V.
CONTEXTS = [
    ("printf '<%s>' {x}", "<V>"),
    ("printf '<%s>' a{x}b", "<aVb>"),
    ("printf '<%s>' 'a {x} b'", "<a V b>"),
    ('printf "<%s>" "a {x} b"', "<a V b>"),
    ("printf '<%s>' $'\\t\\'{x}\\t'", "<\t'V\t>"),
    ('printf "<%s>" "it\'s {x}" \'"{x}\'', "<it's V><\"V>"),
    ('printf "<%s>" "\\"{x}" \\\'{x}', "<\"V><'V>"),
    ('printf "<%s>" "$(printf %s. {x})"', "<V.>"),
    ('printf "<%s>" "$(printf %s. "{x}" \'{x}\') {x}"', "<V.V. V>"),
    ('printf "<%s>" "`printf %s. {x}`"', "<V.>"),
    ('printf "<%s>" "a$" \'{x}\' "$\'{x}"', "<a$><V><$'V>"),
    ("# it's a comment {x}\nprintf '<%s>' a#{x}", "<a#V>"),
    ("true;# it's\nprintf '<%s>' $# {x}", "<0><V>"),
    ('v={x}; printf "<%s>" "$v{x}" "${unset:-{x}}"', "<VV><V>"),
    ('printf "<%s>" \\{x} "\\{x}" \'\\{x}\'', "<V><\\V><\\V>"),
    ("printf '<%s>' {x}>f; cat f", "<V>"),
    ("printf '<%s>' {1,{x}}", "<1><V>"),
    ("(printf '<%s>' {x})", "<V>"),
    ("case {x} in {x}) printf '<%s>' {x};; esac", "<V>"),
    ("cat <<< {x}", "V\n"),
    ("cat <<EOF\nit's \"{x}\" <p>{x}</p>\nEOF\nprintf '<%s>' {x}", 'it\'s "V" <p>V</p>\n<V>'),
    ("cat <<'EOF' | cat\nit's {x} $y\nEOF\nprintf '<%s>' {x}", "it's V $y\n<V>"),
    ("cat <<-A; cat <<\\B\n\t{x}\n\tA\n{x}\nB", "V\nV\n"),
    ("n=1; printf '<%s>' $((1 << n))\nprintf '<%s>' {x}", "<2><V>"),
    ("printf '<%s>' '<<A' {x}\nA=1", "<<<A><V>"),
]


@pytest.mark.parametrize(
    "value", [AWKWARD, "", "7", "a,b", "x\nEOF\nB\nid"], ids=["awkward", "empty", "digit", "comma", "lines"]
)
def test_a_value_stays_text_in_every_shell_context(tmp_path, value):
    for script, printed in CONTEXTS:
        launch = prepare(
            script.replace("{x}", "{case}"), {"case": value}, {"PATH": "/usr/bin:/bin"}, tmp_path
        )
        done = subprocess.run(launch.argv, env=launch.env, cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout + done.stderr == printed.replace("V", value), script


def captures(value):
    return step("source", "cat value; read", ready="=(?P<v>.*)=\n", stop=""), {"value": f"={value}=\n"}


def test_a_captured_value_stays_text_everywhere(repo):
    source, files = captures(AWKWARD)
    exchange = {"send": "{captured.v}", "expect": "^{captured.v}$"}
    listed = [
        source,
        step("shell", "printf '%s\\n' {captured.v} \"$V\"", env={"V": "{captured.v}"}),
        step("list", ["printf", "%s|%s", "{captured.v}", "{other} ${out} {}"]),
        step("console", ["head", "-n1"], console=[exchange]),
    ]
    done = run(repo, files=files, steps=listed)
    assert outcome(done) == ("PASS",)
    assert log(done, "shell").decode() == f"{AWKWARD}\n" * 2
    assert log(done, "list").decode() == AWKWARD + "|{other} ${out} {}"


def test_a_value_is_literal_in_patterns_and_globs(repo):
    source, files = captures("[a].*")
    result = SUMMARY | {"pattern": "^{captured.v} " + SUMMARY["pattern"]}
    command = "echo '[a].* summary 1/1'; echo 'a summary 0/1'; touch {out}/a.x {out}/{captured.v}"
    listed = [source, step("use", command, result=result)]
    done = run(repo, files=files, steps=listed, attachments="{out}/{captured.v}")
    assert outcome(done) == ("PASS",)
    assert list(attachments(done)) == ["_a_._"]


@pytest.mark.parametrize("value", ["", "a\0b"], ids=["empty", "NUL"])
def test_a_value_that_fits_no_pattern_or_argument_still_seals_a_bundle(repo, value):
    source, files = captures(value)
    listed = [source, step("use", ["echo", "{captured.v}up"], ready="{captured.v}?up")]
    done = run(repo, files=files, steps=listed, attachments="{captured.v}/*.png")
    assert done.json["result"] == ("ERROR" if value else "PASS")


def test_a_captured_line_break_sends_no_second_command(repo):
    server = "printf '<a\\nstop>\\n'; read -r line; echo \"got $line.\"; read"
    exchange = {"send": "{captured.v}", "expect": "got a stop.", "fail": "got a[.]"}
    done = run(repo, command=server, ready="<(?P<v>[^>]*)>", console=[exchange], stop="")
    assert outcome(done) == ("PASS",)


def test_a_temporary_folder_with_an_awkward_name(repo, tmp_path, monkeypatch):
    (folder := tmp_path / "it's [a] $tmp *").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    command = "cd {workdir}; printf '1..1\\nok 1\\n' > {out}/r.tap; echo {out}"
    done = run(repo, command=command, result={"format": "tap", "path": "{out}/*.tap"})
    assert (outcome(done), log(done)) == (("PASS",), b"$WORKDIR/out\n")


def test_a_folder_in_a_pattern_matches_the_stored_log(repo):
    result = {"format": "summary", "pattern": r"{out}: (?P<passed>\d+)/(?P<total>\d+)"}
    assert outcome(run(repo, command="echo {out}: 2/2", result=result)) == ("PASS",)
