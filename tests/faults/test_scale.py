"""The work that a command does, counted in file-system accesses."""

import os
import shutil
import sys

import pytest

from evidence.model.layout import new_run_id
from tests.faults.injection import Child

_ACCESSES = {"open", "os.listdir", "os.scandir", "subprocess.Popen"}


def work_of(repo, *args):
    """One for each file opened or examined, and for each name in a folder that is listed."""
    tally, real_stat = [], os.stat

    def audit(event, details):
        if event == "subprocess.Popen" or (event in _ACCESSES and str(details[0]).startswith(str(repo.path))):
            tally.append(1)

    def listing(real):
        def counted(path="."):
            if str(path).startswith(str(repo.path)):
                tally.append(len(real_listdir(path)))
            return real(path)

        return counted

    def prepare():
        sys.addaudithook(audit)
        os.stat = lambda *args, **options: tally.append(1) or real_stat(*args, **options)
        os.listdir, os.scandir = listing(os.listdir), listing(os.scandir)

    real_listdir = os.listdir
    child = Child(repo, args, notes=tally, prepare=prepare)
    assert child.wait().status == 0
    return sum(child.notes)


def add_runs(repo, many, year=""):
    original = min(repo.path.glob("artifacts/evidence/2*"))
    for _ in range(many):
        shutil.copytree(original, original.with_name(year + new_run_id()[len(year) :]), copy_function=os.link)


def test_the_gate_opens_only_the_runs_that_are_newer_than_the_pin(pinned):
    before = work_of(pinned, "gate")
    add_runs(pinned, 200, year="2001")
    assert work_of(pinned, "gate") == before + 200  # their names
    add_runs(pinned, 100)
    assert work_of(pinned, "gate") == before + 200 + 100 * 3  # and each one's manifest and checksums


@pytest.mark.parametrize("command", ["list", "prune --keep 0 --yes"])
def test_work_grows_linearly_with_the_store(pinned, command):
    add_runs(pinned, 40)
    small = work_of(pinned, *command.split())
    add_runs(pinned, 401 - len(list(pinned.path.glob("artifacts/evidence/2*"))))
    assert small < work_of(pinned, *command.split()) <= 10 * small
