import statistics

import pytest

from tests.curation.curating import unmeasured
from tests.people import refresh
from tests.plans import run, runs
from tests.visiting import signed_in, text
from tracehub.estimates import cluster_runs
from tracehub.estimates.models import Cluster
from tracehub.workflow.units import format_duration


@pytest.fixture
def number(owner):
    """A cluster of two runs of 100 s and two of 400 s."""
    owner.upload(*unmeasured(*runs(2, 100, "short"), *runs(2, 400, "long")))
    refresh()
    return Cluster.objects.get().number


def listed(visitor, address):
    page = visitor.get(address)
    ids = page.trace_ids[1:]  # the first is the typical run's
    return ids + (
        listed(visitor, address.split("?")[0] + link.split("#")[0]) if (link := page.link("next")) else []
    )


def test_the_median_of_an_even_count_is_the_ordinary_one(theirs, outsider, number):
    assert outsider.get(f"clusters/{number}/")["median_runtime_s"] == 250
    assert f"Median runtime {format_duration(250)}" in theirs.get(f"/clusters/{number}/").text


def test_count_median_and_list_agree_everywhere_as_runs_come_and_go(theirs, owner, outsider, staff, number):
    theirs.get(f"/clusters/{number}/")
    gone, *_ = owner.upload(*unmeasured(*(run(f"later-{n}", 1000 + 60 * n) for n in range(49))))["trace_ids"]
    owner.upload(*unmeasured(run("failed", 5, status="failed")))
    owner.upload(*unmeasured(run("private", 5)), options="visibility=private")
    owner.send("DELETE", f"traces/{gone}/")

    ids, pool = listed(theirs, f"/clusters/{number}/"), outsider.traces()
    assert sorted(ids) == sorted(trace["id"] for trace in pool)
    assert len(ids) == 53
    first = outsider.get(f"clusters/{number}/traces/?page_size=40")
    rest = outsider.api.get(first["next"]).json()
    assert [trace["id"] for trace in first["results"] + rest["results"]] == ids

    median = statistics.median(trace["runtime_s"] for trace in pool if trace["status"] == "succeeded")
    for cluster in (outsider.get(f"clusters/{number}/"), *outsider.get("clusters/")["results"]):
        assert (cluster["size"], cluster["whole_runs"], cluster["median_runtime_s"]) == (53, 52, median)
    shown = format_duration(median)
    assert f"Runs 53 Distinct plans 1 Median runtime {shown}" in theirs.get(f"/clusters/{number}/").text
    assert f" 53 1 {shown}" in theirs.get("/clusters/").text
    assert f"53 runs, median {shown}" in theirs.get(f"/traces/{ids[0]}/").text
    for address in ("", f"{Cluster.objects.get().pk}/change/"):
        page = text(signed_in(staff).get(f"/admin/estimates/cluster/{address}"))
        assert ">53<" in page
        assert f">{shown} (" in page


def test_a_cluster_takes_the_name_that_most_of_its_runs_have(theirs, owner, outsider, number):
    def name(ids, workflow):
        for pk in ids:
            owner.send("PATCH", f"traces/{pk}/", {"metadata": {"workflow": workflow}})
        return outsider.get(f"clusters/{number}/")["workflow"]

    newest, *others = (trace["id"] for trace in outsider.traces())
    assert name([newest], "stray") is None
    assert "stray" not in theirs.get("/clusters/").text
    assert name(others, "rnaseq") == "rnaseq"
    assert f"Cluster {number} rnaseq" in theirs.get("/clusters/").text
    assert f"Cluster {number} rnaseq" in theirs.get(f"/clusters/{number}/").text


def test_a_very_large_clusters_figures_are_not_read_again_at_each_change(owner, number, monkeypatch, request):
    monkeypatch.setattr(cluster_runs, "_MANY_RUNS", 4)
    request.addfinalizer(cluster_runs.cache.clear)
    cluster_runs.cache.clear()
    assert owner.get(f"clusters/{number}/")["size"] == 4
    owner.upload(*unmeasured(run("one more")))
    assert owner.get(f"clusters/{number}/")["size"] == 4
    monkeypatch.setattr(cluster_runs, "_MANY_RUNS", 5)
    assert owner.get(f"clusters/{number}/")["size"] == 5
