import pytest

from tests.slurm.cluster import Cluster, why_it_cannot_start


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    if reason := why_it_cannot_start():
        pytest.skip(reason)
    with Cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster
