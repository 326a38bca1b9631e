import pytest

from tests.recorder.isolation_support import Environment


@pytest.fixture
def env(repo):
    return Environment(repo.path / ".venv")
