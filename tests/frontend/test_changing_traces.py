import pytest

from tests.frontend.reading import Page, Visitor, as_shown, change, enrich
from tests.people import PASSWORD
from tests.plans import run, runs, task
from tracehub.accounts.services import create_workspace
from tracehub.traces.models import Withdrawal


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

    assert "is enriched" in mine.post(f"/traces/{pk}/enrich/", as_shown(page)).text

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


def test_a_form_that_was_left_open_saves_only_what_was_changed_on_it(mine, owner):
    (pk,) = owner.upload(run(metadata={"site": "north", "queue": "long", "gone": 1}))["trace_ids"]
    owner.send("PATCH", f"traces/{pk}/", {"tags": ["old", "dropped"]})
    left_open = mine.get(f"/traces/{pk}/enrich/")
    newer = {"site": "south", "gone": None, "machine_count": 4}
    owner.send("PATCH", f"traces/{pk}/", {"metadata": newer, "tags": ["old", "newer"]})

    mine.post(f"/traces/{pk}/enrich/", as_shown(left_open, queue="short", tags="dropped, typed"))

    (trace,) = owner.traces()
    assert trace["metadata"] == {"site": "south", "queue": "short", "machine_count": 4}
    assert trace["tags"] == ["newer", "typed"]


@pytest.mark.parametrize(("typed", "saved"), [("east", {"site": "east"}), ("", {})])
def test_a_value_that_someone_changed_meanwhile_is_overruled_only_knowingly(mine, owner, typed, saved):
    (pk,) = owner.upload(run(metadata={"site": "north"}))["trace_ids"]
    left_open = mine.get(f"/traces/{pk}/enrich/")
    owner.send("PATCH", f"traces/{pk}/", {"metadata": {"site": "south"}})

    warned = mine.post(f"/traces/{pk}/enrich/", as_shown(left_open, site=typed))
    assert "site was set to south after you opened this page" in warned.text
    assert owner.traces()[0]["metadata"] == {"site": "south"}

    mine.post(f"/traces/{pk}/enrich/", as_shown(warned))
    assert owner.traces()[0]["metadata"] == saved


def test_a_tag_is_one_tag_in_any_letter_case(mine, owner):
    first, second, _ = owner.upload(*runs(3))["trace_ids"]
    owner.send("PATCH", f"traces/{first}/", {"tags": ["Prod", "PROD", "keep"]})
    enrich(mine, second, {}, tags="prod")
    mine.post(f"/traces/{second}/enrich/", as_shown(mine.get(f"/traces/{second}/enrich/"), tags="PROD"))
    assert [trace["tags"] for trace in owner.traces("tag=prod")] == [["PROD"], ["Prod", "keep"]]

    page = change(mine, "enrich", {"remove_tags": "prod"}, all="1")

    assert "Enriched 2 traces. The other 1 needed no change." in page.text
    assert owner.traces("tag=prod") == []
    assert "Nothing changed" in change(mine, "enrich", {"remove_tags": "prod"}, all="1").text


def test_sharing_names_the_tools_that_others_will_see(mine, owner):
    sent = run("named", tasks=[task("call_variants", tool="call_variants")])
    named, unnamed = owner.upload(sent, run(), options="visibility=private&tool_names=true")["trace_ids"]

    with_tools, without = (
        mine.post("/traces/change/", {"action": "share", "trace": pk}) for pk in (named, unnamed)
    )

    assert "call_variants" in with_tools.text
    assert "no task names" not in with_tools.text
    assert "no task names" in without.text


@pytest.mark.parametrize(
    ("referer", "lands_on"),
    [
        ("http://testserver/traces/?tag=keep", "/traces/?tag=keep"),
        ("http://testserver/traces/change/?tag=keep", "/traces/?tag=keep"),
        ("http://elsewhere.invalid/traces/", "/"),
        ("", "/"),
    ],
)
def test_a_sign_in_that_expires_during_a_change_leads_back_to_its_page(mine, owner, referer, lands_on):
    owner.upload(run())
    asked = mine.post("/traces/change/", {"action": "withdraw", "all": "1"})
    mine.client.logout()

    refused = mine.client.post("/traces/change/", asked.hidden, headers={"Referer": referer}, follow=True)
    assert "Your sign-in had expired, so nothing was changed" in Page(refused).text
    back = mine.client.post(
        refused.redirect_chain[-1][0], {"username": "owner", "password": PASSWORD}, follow=True
    )

    assert (back.status_code, back.redirect_chain[-1][0]) == (200, lands_on)
    assert len(owner.traces()) == 1
