import pytest

from tests.runtime.making import jobs, train
from tracehub.estimates.methods.runtime.recipe import Recipe


@pytest.fixture(scope="session")
def history():
    return jobs(900)


@pytest.fixture(scope="session")
def trained(history):
    return train(history, recipe=Recipe(epochs=12))


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]
