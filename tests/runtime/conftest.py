import pytest

from tests.runtime.making import jobs, train


@pytest.fixture(scope="session")
def history():
    return jobs(900)


@pytest.fixture(scope="session")
def trained(history):
    return train(history)


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]
