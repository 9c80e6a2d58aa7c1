import re

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.curation.curating import unmeasured
from tests.people import refresh
from tests.plans import run, runs
from tests.runtime.making import jobs
from tracehub.estimates.clusters import label_cluster
from tracehub.estimates.models import Cluster
from tracehub.traces.changes import set_visibility
from tracehub.traces.models import Trace

DAY = 86_400


def daily_runs(prefix, count, names="abcd", **fields):
    made = [run(f"{prefix}-{n}", 600 + n, names, started_at=DAY * (1 + n), **fields) for n in range(count)]
    return unmeasured(*made)


@pytest.fixture
def addresses(owner):
    pk = owner.upload(*daily_runs("first", 30))["trace_ids"][0]
    refresh()
    cluster = f"/clusters/{Cluster.objects.get().number}/"
    lists = [
        f"/traces/{rest}" for rest in ("", "?sort=-runtime", "?search=next", "traces.csv", "traces.jsonl")
    ]
    return [
        "/",
        "/upload/",
        "/estimate/",
        "/clusters/",
        cluster,
        f"/traces/{pk}/",
        f"/estimate/{pk}/",
        *lists,
    ]


def test_an_empty_hub_shows_the_next_step(mine):
    for address in ("/", "/traces/", "/clusters/", "/estimate/"):
        assert "Upload a run" in mine.get(address).text


def test_home_counts_again_only_what_is_quick_to_count(mine, owner, monkeypatch, request):
    monkeypatch.setattr("frontend.counts._MANY_TRACES", 3)
    request.addfinalizer(cache.clear)
    owner.upload(*runs(3), options="visibility=private")
    assert "Shared traces 0 In this workspace 3" in mine.get("/").text
    owner.upload(run("shared"))
    assert "Shared traces 1 In this workspace 3" in mine.get("/").text


def test_home_scores_the_runtimes_once_enough_plans_train_a_model(theirs, owner):
    owner.upload(*jobs(200))
    refresh()

    home = theirs.get("/")

    assert "40 of them for the runtimes" in home.text
    assert re.search(r"Mean error of a runtime \d", home.text)


def test_home_and_a_cluster_show_the_live_pool(theirs, addresses):
    cluster = Cluster.objects.get()
    label_cluster(cluster, "<b>Nightly</b>")
    address = f"/clusters/{cluster.number}/"

    home, page = theirs.get("/"), theirs.get(address)

    assert "Shared traces 30 In this workspace 0 Clusters 1" in home.text
    assert "<b>Nightly</b>: 30 runs" in theirs.get("/clusters/").text
    assert "<b>Nightly</b>" in page.text
    assert len(page.find("circle", **{"class": "run"})) == 30
    assert len(page.find("g", **{"class": "node critical"})) == 4

    set_visibility(Trace.objects.all(), "private")
    assert "have left the pool" in theirs.get(address).text
    assert "no traces yet" in theirs.get("/").text


def test_private_traces_change_nothing_that_another_workspace_sees(theirs, owner, addresses):
    def seen():
        return [(page.text, page.trace_ids, page.link("next")) for page in map(theirs.get, addresses)]

    owner.upload(*daily_runs("more", 30))
    before = seen()
    private = daily_runs("private", 60, metadata={"workflow": "next"}) + runs(5, engine="secret")
    owner.upload(*private, options="visibility=private")

    assert seen() == before


def test_no_pages_queries_grow_with_its_rows(mine, owner, outsider, addresses):
    def queries(address):
        mine.get(address)
        with CaptureQueriesContext(connection) as captured:
            mine.get(address)
        return len(captured)

    before = {address: queries(address) for address in addresses}
    for names in ("ab", "abc", "abcd", "abcde", "abcdef"):
        owner.upload(*daily_runs(names, 10, names, metadata={"site": names}))
        outsider.upload(*daily_runs(names, 10, names))
    refresh()

    assert Cluster.objects.filter(snapshot__published=True).count() > 1
    grown = {address: more for address in addresses if (more := queries(address) - before[address]) > 0}
    # A filter that few traces pass takes a second look at own traces and at others', however many there are.
    assert grown == {"/traces/?search=next": 2}
