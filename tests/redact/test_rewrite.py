import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.redact.fakes import knowing, split, streamed

ALIASED = [
    ("/home/u/repo/a.py /home/u/repo2 /home/u", "$REPO/a.py $HOME/repo2 $HOME"),
    ("PATH=/home/u/bin:/tmp/run-1/work.", "PATH=$HOME/bin:$WORKDIR."),
    ("file:///home/u/a \x1b[1;31m/home/u\x1b[0m", "file://$HOME/a \x1b[1;31m$HOME\x1b[0m"),
    ('"a\\n/home/u\\n" cc -I/home/u/x', '"a\\n$HOME\\n" cc -I$HOME/x'),
    ("/home/user /home/u.old /home/u-2 /mnt/home/u ./home/u /home/ué", None),
]


@pytest.mark.parametrize(("text", "expected"), ALIASED, ids=range(len(ALIASED)))
def test_folders_become_aliases_at_path_boundaries(text, expected):
    assert knowing().text(text) == (expected or text, [])
    for cut in range(len(text)):
        assert streamed(knowing(), split(text.encode(), [cut])) == ((expected or text).encode(), [])


@given(
    st.lists(st.sampled_from(["/a", "/b", "/", ".", " ", "a", "\\n", "file://"])),
    st.lists(st.integers(0, 30)),
)
def test_aliases_do_not_depend_on_the_split(pieces, cuts):
    redactor = knowing(aliases={"/a": "$HOME", "/a/a/b": "$REPO", "/b/a": "$WORKDIR"})
    text = "".join(pieces)
    assert streamed(redactor, split(text.encode(), cuts))[0].decode() == redactor.text(text)[0]


def test_escaped_spellings_of_a_folder_and_never_the_root():
    redactor = knowing(aliases={"/r & é": "$REPO", "/": "$HOME"})
    assert redactor.text("/r%20%26%20%C3%A9/a /r &amp; é /r & \\u00e9 /")[0] == "$REPO/a $REPO $REPO /"


def test_a_large_chunk_is_aliased_unless_it_is_an_attachment():
    data = b"\xff" * 50_000 + b" /home/u "
    assert streamed(knowing(), [data])[0].endswith(b" $HOME ")
    assert streamed(knowing(), [data], aliases=False)[0] == data


def test_a_pattern_does_not_hit_an_alias():
    assert knowing(patterns=["[A-Z]{4}"]).text("/home/u") == ("$HOME", [])


def test_a_report_loses_host_and_user_names():
    template = (
        '<testsuite name="a > b" hostname={0}><property name="user.name" value={0}/>'
        '<property value={0} name="env.HOSTNAME"/><property name="os.name" value="Linux"/>'
        '<system-out> hostname="db"</system-out></testsuite>'
    )
    data = template.format("'kim'").encode()
    assert streamed(knowing(), [data])[0] == data
    for cut in range(len(data)):
        assert streamed(knowing(), split(data, [cut]), report=True) == (template.format('""').encode(), [])
