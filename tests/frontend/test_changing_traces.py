from tests.frontend.reading import Visitor
from tests.plans import run, runs
from tracehub.accounts.services import create_workspace
from tracehub.traces.models import Withdrawal


def change(visitor, action, answers=(), **selection):
    """Asks, and then confirms with what the confirming page carries."""
    page = visitor.post("/traces/change/", {"action": action} | selection)
    return visitor.post("/traces/change/", page.hidden | dict(answers))


def enrich(visitor, pk, entries, tags=""):
    form = visitor.get(f"/traces/{pk}/enrich/").hidden
    return visitor.post(
        f"/traces/{pk}/enrich/", form | {"key": list(entries), "value": list(entries.values()), "tags": tags}
    )


def test_enriching_sets_changes_and_removes_keys(mine, owner):
    (pk,) = owner.upload(run(metadata={"site": "north", "queue": "long"}))["trace_ids"]

    enrich(mine, pk, {"site": "south", "queue": "", "input_bytes": "1.5 KB", "depth": "30"}, tags="b, a")

    (trace,) = owner.traces()
    assert trace["metadata"] == {"site": "south", "input_bytes": 1536, "depth": 30}
    assert trace["tags"] == ["a", "b"]


def test_saving_an_untouched_form_changes_nothing(mine, owner):
    metadata = {"batch": "12", "spot": True, "ratio": 0.5, "items": " padded ", "note": ""}
    (pk,) = owner.upload(run(metadata=metadata))["trace_ids"]
    owner.send("PATCH", f"traces/{pk}/", {"tags": ["one, two"]})
    page = mine.get(f"/traces/{pk}/enrich/")

    typed = {
        name: [field["value"] for field in page.find("input", name=name)] for name in ("key", "value", "tags")
    }
    assert "is enriched" in mine.post(f"/traces/{pk}/enrich/", page.hidden | typed).text

    (trace,) = owner.traces()
    assert (trace["metadata"], trace["tags"]) == (metadata, ["one, two"])
    assert not Withdrawal.objects.exists()


def test_known_keys_are_suggested_and_a_bad_value_saves_nothing(mine, owner):
    (pk,) = owner.upload(run())["trace_ids"]

    page = enrich(mine, pk, {"workflow": "demo", "input_bytes": "huge"})

    assert page.find("option", value="machine_type")
    assert "a size like 8 GB" in page.text
    assert "at most 20 tags" in enrich(mine, pk, {"workflow": "demo"}, tags="x" * 51).text
    assert owner.traces()[0]["metadata"] == {}


def test_many_are_enriched_even_when_that_takes_them_out_of_the_filter(mine, owner):
    owner.upload(*runs(3, metadata={"site": "north"}), run("apart"))

    answers = {"key": "workflow", "value": "demo", "remove_keys": "site", "add_tags": "moved"}
    page = change(mine, "enrich", answers, all="1", query="search=north")

    assert "Enriched 3 traces" in page.text
    assert [trace["metadata"] for trace in owner.traces("tag=moved")] == [{"workflow": "demo"}] * 3


def test_nothing_changes_before_it_is_confirmed(mine, owner):
    ids = owner.upload(*runs(2))["trace_ids"]

    assert "Withdraw 2 traces?" in mine.post("/traces/change/", {"action": "withdraw", "trace": ids}).text
    assert len(owner.traces()) == 2


def test_a_confirmation_covers_only_what_it_showed(mine, owner):
    owner.upload(run("shown"))
    asked = mine.post("/traces/change/", {"action": "withdraw", "all": "1"})
    owner.upload(run("later"))

    assert "The selection has changed" in mine.post("/traces/change/", asked.hidden).text
    assert len(owner.traces()) == 2


def test_ticked_traces_are_hidden_shared_and_withdrawn(mine, owner, outsider):
    first, second = owner.upload(*runs(2))["trace_ids"]

    change(mine, "hide", trace=first)
    assert [trace["id"] for trace in outsider.traces()] == [second]
    change(mine, "share", trace=first)
    change(mine, "withdraw", trace=second)
    assert [trace["id"] for trace in outsider.traces()] == [first]


def test_no_selection_reaches_another_workspaces_traces(theirs, owner, outsider):
    ids = owner.upload(run())["trace_ids"]
    outsider.upload(run())

    theirs.post("/traces/change/", {"action": "withdraw", "trace": ids, "confirmed": "1"})
    change(theirs, "withdraw", all="1")

    assert [trace["id"] for trace in owner.traces()] == ids


def test_all_that_match_an_unreadable_filter_are_none(mine, owner):
    owner.upload(run())

    mine.post("/traces/change/", {"action": "withdraw", "all": "1", "query": "max_tasks=x", "confirmed": "1"})

    assert len(owner.traces()) == 1


def test_switching_the_workspace_changes_whose_traces_are_ones_own(owner, outsider):
    ids = owner.upload(run(), options="visibility=private")["trace_ids"]
    lab = create_workspace(owner=owner.user, name="Lab")
    visitor = Visitor(owner)
    assert visitor.get("/traces/").trace_ids == ids

    visitor.post("/workspace/switch/", {"workspace": lab.workspace_id})

    assert visitor.get("/traces/").trace_ids == []
    assert visitor.post("/workspace/switch/", {"workspace": outsider.workspace.pk}).status == 404
