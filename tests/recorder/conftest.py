from types import SimpleNamespace

import pytest

from evidence.recorder.isolation import open_watch
from tests.recorder.isolation_support import Environment


@pytest.fixture
def env(repo):
    return Environment(repo.path / ".venv")


@pytest.fixture(params=["linux", "darwin"])
def each_watch(request, monkeypatch, tmp_path):
    """Watch files with this system's means, and then by access time as on macOS."""
    if request.param != "linux":
        if not open_watch.OpenWatch(str(tmp_path)).keeps_access_times(str(tmp_path)):
            pytest.skip("the file system keeps no access times")
        monkeypatch.setattr(open_watch, "sys", SimpleNamespace(platform=request.param))
