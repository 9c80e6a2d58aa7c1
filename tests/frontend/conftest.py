import pytest

from tests.frontend.reading import Visitor


@pytest.fixture
def mine(owner):
    return Visitor(owner)


@pytest.fixture
def theirs(outsider):
    return Visitor(outsider)
