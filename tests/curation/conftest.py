import pytest

from tests.visiting import signed_in


@pytest.fixture
def admin_site(staff):
    return signed_in(staff)
