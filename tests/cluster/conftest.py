import pytest

from tools.dask_cluster import forbid_discovery, running_scheduler


@pytest.fixture(scope="session")
def _dask():
    utils = pytest.importorskip("distributed.utils")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(utils, "_get_ip", forbid_discovery)
        yield


@pytest.fixture(scope="module")
def cluster(_dask, tmp_path_factory):
    """Two workers that the tests of one file share. None may be killed."""
    with running_scheduler(tmp_path_factory.mktemp("cluster")) as running:
        files = running.files = running.folder / "provided"
        running.workers = running.start(2, {"EVIDENCE_WORKER_FILES": str(files), "PLACE": "worker"})
        yield running


@pytest.fixture
def scheduler(_dask, tmp_path):
    """A cluster of the test's own, with no worker yet."""
    with running_scheduler(tmp_path / "cluster") as running:
        yield running
