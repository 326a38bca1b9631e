"""Facts for the rules that compare a change with its base."""

from dataclasses import replace

from evidence.model.check import EditedFile
from evidence.model.rows import CaseRow, LoadFailureRow
from evidence.rules.change_facts import ChangeFacts, Exchanged, Touched
from evidence.rules.removed_tests import Cases
from evidence.rules.test_names import keyed

STATUSES = {"": "passed", "-": "skipped", "!": "failed"}
EDITED = EditedFile("test_a.py", "edited")
BOTH = Touched(tests=[EDITED], code=["app.py"], test_files=["test_a.py", "test_b.py"], is_compared=True)
ONLY_CODE = replace(BOTH, tests=[])
NEW_PACKAGES = replace(BOTH, code=["app.py", "requirements.txt"])


def cell(text="", *, file="test_{}.py", message="boom", **facts):
    """`a b- c!`: a passed, b was skipped and c failed. Each lies in the file of its first letter."""
    rows = []
    for word in text.split():
        name = word.rstrip("-!")
        status = STATUSES[word[len(name) :]]
        rows.append(
            CaseRow("run", name, status, "", "", message * (status == "failed"), file.format(name[0]))
        )
    return {"tests": Cases(keyed(rows), **facts)}


def unloaded(name, file="", message="ImportError"):
    return LoadFailureRow(step="run", name=name, file=file, message=message)


def change(base, head, old=None, touched=BOTH, set_aside=(), **facts):
    base, head, old = (cell(each) if isinstance(each, str) else each for each in (base, head, old))
    exchanged = old and Exchanged(old, "runs/old", set_aside)
    return ChangeFacts(capability="tests", base=base, head=head, old=exchanged, touched=touched, **facts)
