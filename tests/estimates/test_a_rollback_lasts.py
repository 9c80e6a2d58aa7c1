import pytest

from tests.curation.curating import post
from tests.estimates.test_refreshing import age, is_due
from tests.people import refresh
from tests.plans import runs
from tracehub.estimates.models import Snapshot
from tracehub.estimates.snapshots import published_snapshot
from tracehub.traces.models import PoolChange, Withdrawal


@pytest.fixture
def rolled_back(owner, outsider, staff, verdict):
    """Five traces in the snapshot that answers, and thirty more in the one after it."""
    early = owner.upload(*runs(5))["trace_ids"]
    first = refresh().snapshot
    late = outsider.upload(*runs(30))["trace_ids"]
    refresh()
    post(staff, f"models/{first.version}/publish/")
    return early, late


def forget(person, trace):
    person.send("DELETE", f"traces/{trace}/")
    age(Withdrawal, seconds=10)
    assert is_due()
    refresh()


def test_new_traces_do_not_end_it_and_a_refresh_by_staff_does(owner, staff, rolled_back):
    owner.upload(*runs(40, 50, "more"))
    age(PoolChange, days=2)
    assert not is_due()
    assert staff.send("POST", "refreshes/").status_code == 202
    assert refresh().snapshot == published_snapshot()
    assert (published_snapshot().trace_count, published_snapshot().pinned) == (75, False)


def test_forgetting_learns_none_of_the_traces_that_were_rolled_back(owner, rolled_back):
    for left, trace in zip((4, 3), rolled_back[0], strict=False):
        forget(owner, trace)
        assert list(Snapshot.objects.values_list("trace_count", "published", "pinned")) == [
            (left, True, True)
        ]


def test_forgetting_a_later_trace_leaves_the_snapshot_that_answers(outsider, rolled_back):
    before = published_snapshot()
    forget(outsider, rolled_back[1][0])
    assert list(Snapshot.objects.all()) == [before] == [published_snapshot()]
    assert not Withdrawal.objects.exists()


def test_publishing_the_newest_again_ends_it(staff, rolled_back):
    post(staff, f"models/{Snapshot.objects.latest('version').version}/publish/")
    assert not Snapshot.objects.filter(pinned=True).exists()
