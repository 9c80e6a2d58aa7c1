import shutil

import pytest
from hypothesis import settings as hypothesis_settings

from tests.people import PASSWORD, Person
from tests.running_hub import RunningHub
from tracehub.accounts.models import Member
from tracehub.accounts.services import create_account

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """One running hub for the whole suite: give each test a user of its own."""
    with RunningHub(tmp_path_factory.mktemp("hub")) as running:
        yield running


@pytest.fixture
def person(transactional_db, settings):
    """Makes a member with a workspace of their own. Commits are real, so what waits for one runs."""
    yield lambda name, staff=False: Person(
        create_account(name=name, password=PASSWORD, approved=True, staff=staff)
    )
    shutil.rmtree(settings.DATA_DIR / "files", ignore_errors=True)


@pytest.fixture
def owner(person):
    return person("owner")


@pytest.fixture
def teammate(person, owner):
    return Person(Member.objects.create(user=person("teammate").user, workspace=owner.workspace))


@pytest.fixture
def outsider(person):
    return person("outsider")


@pytest.fixture
def staff(person):
    return person("staff", staff=True)
