import pytest

from tests.runner.isolation_support import Environment


@pytest.fixture
def env(repo):
    return Environment(repo.path / ".venv")
