import pytest

from evidence.model.limits import CHUNK
from tests.readers.reading import names, outcome, read

PASSING = '<testsuite name="s"><testcase classname="c" name="a"/></testsuite>'


def suite(body, header=""):
    return f'<testsuite name="s" {header}>{body}</testsuite>'


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (suite('<testcase name="a" status="fail"/>'), ("FAIL", 0, 1, 0)),
        (suite('<testcase name="a"/><testcase name="b" result="suppressed"/>'), ("PASS", 1, 0, 1)),
        (suite('<testcase name="a"><rerunFailure/></testcase>'), ("FAIL", 0, 1, 0)),
        (suite('<testcase name="a"><flakyError/></testcase>', 'errors="1"'), ("PASS", 1, 0, 0)),
        (suite('<testcase name="a"><flakyError/></testcase>', 'errors="2"'), ("ERROR", 1, 0, 0)),
        (suite('<testcase name="a"/>', 'failures="1"'), ("ERROR", 1, 0, 0)),
        (suite('<testcase name="a"/><failure/>'), ("ERROR", 1, 0, 0)),
        (suite('<testcase name="a"/><testcase><error/></testcase>'), ("FAIL", 1, 0, 0)),
        (suite('<testcase name="p"><testcase name="a"/><failure/></testcase>'), ("FAIL", 1, 0, 0)),
        (
            '<testsuite xmlns:j="u"><j:testcase name="a"><j:error/></j:testcase></testsuite>',
            ("FAIL", 0, 1, 0),
        ),
        ('<testsuite><testcase name="a"/><testcase name="b"><failure>cut', ("FAIL", 0, 1, 0)),
        ("<testrun>" + PASSING, ("ERROR", 0, 0, 0)),
        (PASSING + "\nnoise <\n" + suite('<testcase name="b"><error/></testcase>'), ("FAIL", 1, 1, 0)),
        (PASSING + '<?xml version="1.0"?><testsu', ("ERROR", 1, 0, 0)),
        (
            '<testsuite/><?xml version="1.0"?><other/>got <?xml version="1.0"?> & ' + PASSING,
            ("PASS", 1, 0, 0),
        ),
        (f'<?xml version="1.0"?><!-- {PASSING} --><testsuites/>', ("ERROR", 0, 0, 0)),
        (
            suite(f'<testcase name="a"><system-out><![CDATA[{PASSING}]]></system-out></testcase>'),
            ("PASS", 1, 0, 0),
        ),
    ],
)
def test_counts(report, expected):
    assert outcome(read("junit", report)) == expected


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ('<!DOCTYPE testsuite [<!ENTITY a "aa">]>' + suite("&a;"), "entities"),
        ('<?xml version="1.0"?><!DOCTYPE x [<!ENTITY a SYSTEM "other.txt">]>' + suite("&a;"), "entities"),
        ('<!DOCTYPE testsuite SYSTEM "other.dtd">' + suite("&a;"), "entities"),
        ("<testsuite>" * 200, "nested"),
        ('<?xml version="1.0" encoding="nonesuch"?>' + PASSING, "encoding"),
        ('<?xml version="1.0" encoding="shift_jis"?>' + PASSING, "encoding"),
        ("<html></html>", "no JUnit"),
        (suite("<a></b>"), "not well-formed"),
    ],
)
def test_names_the_cause(report, cause):
    assert cause in read("junit", report).problem


def test_an_endless_tag_is_refused():
    assert "limit_exceeded" in read("junit", b'<testsuite name="' + b"x" * 18 * CHUNK).problem


def test_reads_a_declared_encoding_after_blank_lines():
    report = '\r\n\r\n<?xml version="1.0" encoding="windows-1252"?>' + suite('<testcase name="é€"/>')
    assert names(read("junit", report.encode("cp1252"))) == ["s::é€"]


def test_names_say_each_thing_once():
    report = """
        <testsuites name="all">
          <testsuite name="pytest"><testcase classname="tests.test_a" name="test_x[1]"/></testsuite>
          <testsuite name="a.B"><testcase classname="a.B" name="x"/></testsuite>
          <testsuite name="cart">
            <testsuite name="empty"><testcase classname="test" name="x"/></testsuite>
          </testsuite>
          <testcase name="$WORKDIR/snapshot/test/a.js" classname="test"/>
        </testsuites>"""
    assert names(read("junit", report)) == [
        "tests.test_a::test_x[1]",
        "a.B::x",
        "cart::empty::x",
        "test/a.js",
    ]


def test_keeps_the_failure_text_and_output_without_colour():
    body = '<failure message="no">\x1b[31mtrace\x1b[0m\x07</failure><system-out>chatter</system-out>'
    (case,) = read("junit", suite(f'<testcase name="a" time="1.50">{body}</testcase>')).cases
    assert (case.seconds, case.message) == ("1.5", "no\ntrace\nchatter")


def test_characters_that_xml_forbids_are_dropped_wherever_a_chunk_ends(monkeypatch):
    name = b"a&#x1B;[31mb&#27;[0m&#x7;\0&#xD800;&#xFFFF;&#xE9;&#x9;&amp;#1;"
    report = b'<testsuite><testcase name="' + name + b'"/></testsuite>'
    assert names(read("junit", report)) == ["ab\xe9\t&#1;"]
    for size in range(3, len(report)):
        monkeypatch.setattr("evidence.readers.streams.CHUNK", size)
        assert outcome(read("junit", report)) == ("PASS", 1, 0, 0)


def test_a_hole_of_lost_data_is_an_error():
    report = b'<testsuite><testcase name="a">' + bytes(512) + b"</testcase></testsuite>"
    assert outcome(read("junit", report)) == ("ERROR", 0, 0, 0)


@pytest.mark.parametrize(("tag", "expected"), [("skipped", ("PASS", 1, 0, 1)), ("error", ("FAIL", 1, 1, 0))])
def test_a_class_that_surefire_reports_as_a_whole_is_one_test(tag, expected):
    whole_class = f'<testcase name="" classname="p.B"><{tag}/></testcase>'
    tally = read("junit", f'<testsuite name="p.B"><testcase name="a"/>{whole_class}</testsuite>')
    assert (outcome(tally), names(tally)[1]) == (expected, "p.B")
