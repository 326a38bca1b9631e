"""Many bundles are validated on several cores, with the answer that one would give."""

import json
import os
import shutil
import signal
import sys

import pytest

from evidence.verify import parallel
from tests.support import overwrite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
ITEMS = list(range(101))


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    monkeypatch.setattr("threading.active_count", lambda: 1)  # pytest-xdist has an idle one


def test_results_keep_their_order_and_no_child_is_left(three_cores):
    results = parallel.map_on_cores(lambda item: (item, os.getpid()), ITEMS)
    assert [item for item, _ in results] == ITEMS
    children = {pid for _, pid in results} - {os.getpid()}
    assert len(children) == 2
    assert not any(os.path.exists(f"/proc/{pid}") for pid in children)


def test_the_share_of_a_child_that_dies_is_still_checked(three_cores):
    parent = os.getpid()

    def check(item):
        if item == 90 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert parallel.map_on_cores(check, ITEMS) == ITEMS


def test_an_error_in_a_childs_share_is_raised(three_cores):
    with pytest.raises(ZeroDivisionError):
        parallel.map_on_cores(lambda item: 1 / (item - 90), ITEMS)


def test_one_damaged_bundle_among_many_is_found(project, tmp_path):
    sound = project.run().path
    damaged = shutil.copytree(sound, tmp_path / sound.name)
    overwrite(damaged / "run.log", "changed\n")
    paths = [*[sound] * 58, damaged, sound]
    process = project.spawn("validate", "--json", *paths)
    result = json.loads(process.communicate()[0])
    assert process.returncode == 1
    assert [bundle["ok"] for bundle in result["bundles"]] == [path == sound for path in paths]
    assert [found["code"] for found in result["findings"]] == ["checksum_mismatch"]
