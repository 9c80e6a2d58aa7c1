import pytest

from tests.plans import run, runs
from tracehub.traces import index_scan
from tracehub.traces.changes import quarantine
from tracehub.traces.models import TaskName, Trace, Withdrawal

START = 1715617910


def uploaded(person, workflow, options=""):
    return f"traces/{person.upload(workflow, options=options)['trace_ids'][0]}/"


def test_others_see_neutral_labels_the_day_and_no_contributor(owner, outsider):
    route = uploaded(owner, run(started_at=START), "task_names=true")
    seen = outsider.get(route)
    assert [(task["id"], task["parents"]) for task in seen["tasks"]] == [
        ("t1", []),
        ("t2", ["t1"]),
        ("t3", ["t2"]),
    ]
    assert (seen["started_at"], seen["run_id"], seen["uploaded_at"]) == (1715558400, None, None)
    assert "owner" not in str(seen)


def test_a_workspace_sees_the_names_that_it_chose_to_keep(owner, teammate):
    seen = teammate.get(uploaded(owner, run(started_at=START), "task_names=true"))
    assert [task["id"] for task in seen["tasks"]] == ["trim", "align", "count"]
    assert seen["started_at"] == START


def test_private_and_quarantined_traces_are_for_their_workspace_alone(owner, outsider, staff):
    routes = [uploaded(owner, run("a"), "visibility=private"), uploaded(owner, run("b"))]
    quarantine(Trace.objects.filter(visibility="shared"), reason="Impossible values")
    assert [owner.get(route)["quarantine_reason"] for route in routes] == ["", "Impossible values"]
    assert {other.send("GET", route).status_code for route in routes for other in (outsider, staff)} == {404}
    assert outsider.traces() == []


def test_pages_cover_every_trace_once(owner):
    owner.upload(*runs(7))
    page = owner.get("traces/?page_size=3")
    ids = [trace["id"] for trace in page["results"]]
    while page["next"]:
        page = owner.api.get(page["next"]).json()
        ids += [trace["id"] for trace in page["results"]]
    assert len(ids) == len(set(ids)) == 7


@pytest.mark.parametrize(
    ("filters", "runtimes"),
    [
        ("engine=Spark", [2]),
        ("workflow=rnaseq", [1]),
        ("mine=true", [1, 2]),
        ("mine=false", [3]),
        ("status=failed", [2]),
        ("min_runtime_s=2&max_tasks=3", [2, 3]),
        ("started_from=2024-05-13&started_until=2024-05-13", [1]),
        ("search=c5.", [1]),
    ],
)
def test_filters_narrow_the_list(owner, outsider, filters, runtimes):
    owner.upload(run("a", 1, started_at=START, metadata={"workflow": "RNAseq", "machine_type": "c5.large"}))
    owner.upload(run("b", 2, engine="spark", status="failed"))
    outsider.upload(run("c", 3))
    assert sorted(trace["runtime_s"] for trace in owner.traces(filters)) == runtimes


def test_a_patch_sets_and_removes_metadata_keys(owner):
    route = uploaded(owner, run(metadata={"keep": 1, "drop": 2}))
    changed = owner.send("PATCH", route, {"metadata": {"drop": None, "new": "x"}, "tags": ["größe"]}).json()
    assert (changed["metadata"], changed["tags"]) == ({"keep": 1, "new": "x"}, ["größe"])
    assert len(owner.traces("tag=größe")) == 1


def test_a_bad_patch_changes_nothing(owner):
    route = uploaded(owner, run())
    response = owner.send("PATCH", route, {"visibility": "private", "metadata": {"input_bytes": -1}})
    assert (response.status_code, response.json()["place"]) == (400, "metadata.input_bytes")
    assert owner.send("PATCH", route, {"visiblity": "private"}).status_code == 400
    assert owner.get(route)["visibility"] == "shared"


def test_only_its_workspace_changes_or_withdraws_a_trace(owner, teammate, outsider):
    route = uploaded(owner, run())
    assert outsider.send("PATCH", route, {"visibility": "private"}).status_code == 403
    assert outsider.send("DELETE", route).status_code == 403
    assert teammate.send("DELETE", route).status_code == 204
    assert (Trace.objects.count(), TaskName.objects.count(), Withdrawal.objects.count()) == (0, 0, 1)


def test_deleting_an_account_withdraws_its_traces(owner, outsider):
    owner.upload(*runs(2))
    owner.user.delete()
    assert (outsider.traces(), Withdrawal.objects.count()) == ([], 2)


@pytest.mark.parametrize("longest_walk", [0, 1000])
def test_pages_of_a_rare_filter_lead_on_and_back(owner, outsider, monkeypatch, longest_walk):
    monkeypatch.setattr(index_scan, "_SAMPLE", 2)
    monkeypatch.setattr(index_scan, "_LONGEST_WALK", longest_walk)
    owner.upload(*runs(40, 5), *runs(5, 7200, "long"))
    outsider.upload(*runs(3, 7200), options="visibility=private")
    long = [trace["id"] for trace in owner.traces() if trace["runtime_s"] > 3600]

    pages = [owner.get("traces/?page_size=2&min_runtime_s=3600")]
    while pages[-1]["next"]:
        pages.append(owner.api.get(pages[-1]["next"]).json())

    assert [[trace["id"] for trace in page["results"]] for page in pages] == [long[:2], long[2:4], long[4:]]
    assert pages[0]["previous"] is None
    assert owner.api.get(pages[2]["previous"]).json()["results"] == pages[1]["results"]


@pytest.mark.parametrize(("query", "status"), [("cursor=cD1ub25l", 404), ("min_tasks=many", 400)])
def test_a_mangled_list_address_is_refused(owner, query, status):
    assert owner.send("GET", f"traces/?{query}").status_code == status
