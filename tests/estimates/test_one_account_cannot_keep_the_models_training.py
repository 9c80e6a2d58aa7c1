from datetime import timedelta

import pytest
from django.utils import timezone

from tests.curation.curating import post
from tests.estimates.test_refreshing import is_due
from tests.people import refresh
from tests.plans import runs
from tracehub.estimates.forgetting import PAUSES
from tracehub.estimates.models import Refresh, Snapshot
from tracehub.traces.changes import enrich, set_visibility, withdraw
from tracehub.traces.models import PoolChange, Trace, Withdrawal


@pytest.fixture
def wait(monkeypatch):
    """Lets time pass, and then the training worker look. Says whether it trained."""
    real, passed = timezone.now, []
    monkeypatch.setattr(timezone, "now", lambda: real() + sum(passed, timedelta()))

    for model in (Withdrawal, PoolChange, Refresh):
        monkeypatch.setitem(vars(model._meta.get_field("created_at")), "_get_default", timezone.now)

    def pass_time(**span):
        passed.append(timedelta(**span))
        return is_due() and bool(refresh())

    return pass_time


@pytest.fixture
def held(owner, outsider, verdict):
    """Thirty of the owner's traces, in two snapshots."""
    outsider.upload(*runs(3))
    ids = owner.upload(*runs(30, metadata={"samples": 1}))["trace_ids"]
    refresh(), refresh()
    return ids


def edit(person, trace, value):
    assert person.send("PATCH", f"traces/{trace}/", {"metadata": {"samples": value}}).status_code == 200


def versions():
    return set(Snapshot.objects.values_list("version", flat=True))


def test_a_stream_of_edits_leaves_a_snapshot_to_roll_back_to_and_is_forgotten_when_it_ends(
    owner, staff, held, wait
):
    before = versions()
    for value in range(2, 32):
        edit(owner, held[0], value)
        assert not wait(seconds=10)
    post(staff, f"models/{min(before)}/publish/")
    assert owner.estimate(runs(1)[0])["model_version"] == min(before)
    assert wait(seconds=30)
    assert not versions() & before


def test_edits_that_never_end_are_forgotten_all_the_same(owner, held, wait):
    before, trained = versions(), 0
    for value in range(2, 95):
        edit(owner, held[0], value)
        trained += wait(seconds=20)
    assert trained == 1
    assert not versions() & before


# Traces that are shared again, once the models have forgotten them, are learned again.
@pytest.mark.parametrize(("way", "most"), [("edit", 10), ("hide and share", 20)])
def test_an_account_gets_a_few_refreshes_a_day_however_it_paces_itself(owner, held, wait, way, most):
    traces, trained = Trace.objects.owned_by(owner.member), 0
    for step in range(72):
        if way == "edit":
            enrich(Trace.objects.filter(pk__in=held[:21]), {"samples": step + 2})
        else:
            set_visibility(traces, "shared" if step % 2 else "private")
        trained += wait(minutes=20)
    assert 3 <= trained <= most


def test_traces_that_come_and_go_between_two_refreshes_start_none(owner, held, wait):
    withdraw(Trace.objects.filter(pk__in=owner.upload(*runs(25, prefix="brief"))["trace_ids"]))
    assert not wait(minutes=5)
    owner.upload(*runs(25, prefix="lasting"))
    assert wait(minutes=5)


def use_up_the_allowance(owner, held, wait):
    for trace in held[:5]:
        owner.send("DELETE", f"traces/{trace}/")
        assert wait(minutes=5)


def test_an_account_that_must_wait_is_still_forgotten_and_cannot_be_rolled_back(owner, staff, held, wait):
    use_up_the_allowance(owner, held, wait)
    [before] = versions()
    owner.send("PATCH", f"traces/{held[5]}/", {"visibility": "private"})
    assert not wait(minutes=5)
    post(staff, f"models/{before}/publish/", status=409)
    assert wait(seconds=max(PAUSES).total_seconds())
    assert before not in versions()


def test_it_delays_neither_other_accounts_nor_staff(owner, outsider, staff, held, wait):
    use_up_the_allowance(owner, held, wait)
    outsider.send("DELETE", f"traces/{outsider.traces('mine=true')[0]['id']}/")
    assert wait(seconds=6)
    post(staff, "traces/quarantine/", {"ids": [held[6]], "reason": "Wrong"})
    assert wait(seconds=6)


def test_while_it_waits_its_edits_cost_no_snapshot(owner, held, wait):
    use_up_the_allowance(owner, held, wait)
    before = versions()
    edit(owner, held[6], 2)
    refresh()
    assert before < versions()
    assert wait(hours=6)
    assert not before & versions()
