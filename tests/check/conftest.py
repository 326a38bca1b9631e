import pytest

from tests.check.check_support import Checked


@pytest.fixture
def it(repo, tmp_path, monkeypatch):
    return Checked(repo, tmp_path / "cues", monkeypatch)
