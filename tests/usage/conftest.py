import pytest

from encoders.dag_transformer import trees
from tests.usage.making import jobs, train


@pytest.fixture(scope="session")
def runs():
    return jobs(300)


@pytest.fixture(scope="session")
def trained(runs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_LEAST_EXAMPLES", 500)
        return train(runs)


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]
