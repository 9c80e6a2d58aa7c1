import json
import re
import uuid
from datetime import timedelta

from django.utils import timezone

from tests.people import refresh
from tests.plans import run, runs
from tests.visiting import signed_in, text
from tracehub.accounts.closing import delete_account
from tracehub.curation import moderation
from tracehub.estimates.answers import prepare
from tracehub.estimates.evidence.matching import attach_evidence
from tracehub.estimates.models import Refresh, Snapshot
from tracehub.estimates.refreshes import refresh_if_due
from tracehub.estimates.snapshot_files import holds_any
from tracehub.formats import native
from tracehub.traces.models import PoolChange, Trace, Withdrawal


def with_tools(workflow):
    return workflow | {"tasks": [task | {"tool": task["id"]} for task in workflow["tasks"]]}


def is_refresh_due():
    for change in (PoolChange, Withdrawal):
        change.objects.update(created_at=timezone.now() - timedelta(days=2))
    refresh_if_due()
    return Refresh.objects.filter(status="queued").exists()


def test_private_traces_change_nothing_that_another_workspace_can_observe(owner, outsider, person):
    person("third").upload(*map(with_tools, runs(5)), options="tool_names=true")
    outsider.upload(run("mine", 500))
    refresh()
    browser = signed_in(outsider)

    def observe():
        routes = [
            "traces/",
            "traces/?search=secret",
            "traces/?mine=false",
            "clusters/",
            "models/",
            "metadata-keys/",
        ]
        pages = [text(browser.get(page)) for page in ("/", "/traces/", "/clusters/")]
        return (
            [outsider.get(route) for route in routes],
            [outsider.estimate(plan) for plan in (with_tools(run()), run(engine="secret", names=("a", "b")))],
            [re.sub(r'name="csrfmiddlewaretoken" value="\w+"', "", page) for page in pages],
        )

    before = observe()
    hidden = [
        *runs(30, 9, "fast", metadata={"secret": 1}),
        *runs(30, engine="secret", names=("a", "b")),
        run("next"),
    ]
    [trace_id, *_] = owner.upload(*map(with_tools, hidden), options="visibility=private&tool_names=true")[
        "trace_ids"
    ]
    owner.send("PATCH", f"traces/{trace_id}/", {"metadata": {"secret": 2}})
    assert observe() == before
    guessed, unknown = (outsider.send("GET", f"traces/{pk}/") for pk in (trace_id, uuid.uuid4()))
    assert (guessed.status_code, guessed.content) == (unknown.status_code, unknown.content)
    owner.send("DELETE", f"traces/{trace_id}/")
    assert not is_refresh_due()
    assert outsider.upload(run("next"))["duplicates"] == 0


def test_however_a_trace_leaves_the_pool_it_leaves_answers_at_once_and_then_the_models(
    person, outsider, staff
):
    def quarantine(_, pk):
        moderation.quarantine(actor=staff.user, traces=Trace.objects.filter(pk=pk), reason="False")

    ways = {
        "withdrawn": lambda owner, pk: owner.send("DELETE", f"traces/{pk}/"),
        "private": lambda owner, pk: owner.send("PATCH", f"traces/{pk}/", {"visibility": "private"}),
        "quarantined": quarantine,
        "deleted": lambda owner, _: delete_account(owner.user),
    }
    outsider.upload(*runs(3, names=("stays",)))
    owners = {way: person(way) for way in ways}
    ids = {way: owners[way].upload(run(engine=way))["trace_ids"][0] for way in ways}
    assert set(refresh().snapshot.engines) == {"nextflow", *ways}
    for way, leave in ways.items():
        assert stored_evidence(outsider, run(engine=way))
        Refresh.objects.filter(status="queued").delete()
        Withdrawal.objects.update(
            trace_id=uuid.uuid4()
        )  # so that each way must ask for the refresh by itself
        assert not is_refresh_due()
        leave(owners[way], ids[way])
        assert outsider.traces(f"engine={way}") == []
        assert not stored_evidence(outsider, run(engine=way))
        assert is_refresh_due()
    refresh()
    [snapshot] = Snapshot.objects.all()
    assert (snapshot.published, snapshot.engines) == (True, {"nextflow": 3})
    assert not holds_any(snapshot, list(map(uuid.UUID, ids.values())))
    assert {cluster["engine"] for cluster in outsider.get("clusters/")["results"]} == {"nextflow"}


def stored_evidence(person, plan):
    query = prepare(person.workspace, native.decode(json.dumps(plan).encode()))
    attach_evidence(person.workspace, [query])
    return query.evidence.shared
