"""One browser, so one session, with pages open in two workspaces."""

import re

import pytest

from tests.frontend.reading import Page, Visitor, dropped
from tests.people import Person, work_off_queues
from tests.plans import run
from tracehub.accounts.models import Invitation, Member, Token
from tracehub.accounts.services import create_workspace
from tracehub.traces.models import Trace

TOKEN = {"name": "laptop", "scopes": "read", "lifetime": "7"}


@pytest.fixture
def lab(owner):
    return Person(create_workspace(owner=owner.user, name="Lab"))


def switch(visitor, person):
    visitor.post("/workspace/switch/", {"workspace": person.workspace.pk})


def test_every_form_on_a_workspaces_pages_names_it(mine, owner, lab):
    [pk] = owner.upload(run())["trace_ids"]
    addresses = ["/upload/", "/estimate/", "/traces/", "/account/tokens/", mine.preview({"a.json": run("a")})]
    pages = [*map(mine.get, [*addresses, f"/traces/{pk}/", f"/traces/{pk}/enrich/", f"/estimate/{pk}/"])]
    pages.append(mine.post("/traces/change/", {"action": "withdraw", "trace": pk}))
    pages.append(mine.post("/estimate/", dropped({"a.json": run()})))
    for page in pages:
        forms = re.findall("<form.*?</form>", page.html, re.DOTALL)
        assert len(forms) > 2
        assert [
            form for form in forms if f'name="in_workspace" value="{owner.workspace.pk}"' not in form
        ] == []


def test_a_token_is_for_the_workspace_that_its_form_showed(mine, owner, lab):
    form = mine.get("/account/tokens/").hidden
    switch(mine, lab)
    mine.post("/account/tokens/", form | TOKEN)
    assert Token.objects.get(name="laptop").member == owner.member


def test_an_upload_stays_in_the_workspace_in_which_it_began(mine, owner, lab):
    form = mine.get("/upload/").hidden
    switch(mine, lab)
    address = mine.client.post("/upload/", form | dropped({"a.json": run()})).url
    work_off_queues()
    switch(mine, lab)
    assert mine.client.get(f"{address}progress/").json()["over"]
    assert "New token for Lab" in mine.get("/account/tokens/").text
    form = mine.get(address).hidden
    switch(mine, lab)
    mine.post(address, form | {"visibility": "private"})
    work_off_queues()
    assert (len(owner.traces()), lab.traces()) == (1, [])


def test_a_bulk_change_and_a_download_take_the_traces_that_the_list_showed(mine, owner, lab):
    for person in (owner, lab):
        person.upload(run(metadata={"site": person.workspace.name}), options="visibility=private")
    listing = mine.get("/traces/")
    switch(mine, lab)
    [download] = [link["href"] for link in listing.find("a") if "traces.jsonl" in link["href"]]
    assert b'"site":"owner"' in mine.client.get(download).getvalue()
    question = mine.post("/traces/change/", listing.hidden | {"action": "withdraw", "all": "1"})
    switch(mine, lab)
    assert "Withdrew 1 trace" in mine.post("/traces/change/", question.hidden).text
    assert (owner.traces(), len(lab.traces())) == ([], 1)


def test_a_form_from_a_workspace_that_one_has_lost_does_nothing_elsewhere(teammate):
    visitor = Visitor(teammate)
    switch(visitor, teammate)
    form = visitor.get("/account/tokens/").hidden
    Member.objects.filter(pk=teammate.member.pk).delete()
    assert "no longer in" in visitor.post("/account/tokens/", form | TOKEN).text
    assert not Token.objects.filter(name="laptop").exists()
    own = teammate.user.memberships.get().workspace_id
    assert visitor.post("/workspace/switch/", form | {"workspace": own}).status == 200


@pytest.mark.parametrize("visibility", ["private", "shared"])
def test_a_link_to_ones_own_trace_leads_to_its_workspace(mine, owner, lab, theirs, visibility):
    [pk] = lab.upload(run(), options=f"visibility={visibility}&task_names=true")["trace_ids"]
    for address in (f"/traces/{pk}/", f"/traces/{pk}/enrich/", f"/estimate/{pk}/"):
        switch(mine, owner)
        assert "This is in your workspace Lab" in mine.get(address).text
        assert "This is in your workspace" not in mine.get(address).text
    switch(mine, owner)
    assert b"align" in mine.client.get(f"/traces/{pk}/trace.json").content
    assert theirs.client.get(f"/traces/{pk}/enrich/").status_code == 404
    assert Trace.objects.get().workspace == lab.workspace


def test_reloading_makes_no_second_token_or_link(mine, owner):
    for address, answers, rows in (
        ("/account/tokens/", TOKEN, Token.objects.filter(name="laptop")),
        (f"/account/workspaces/{owner.workspace.pk}/", {}, Invitation.objects.all()),
    ):
        form = mine.get(address).hidden | answers
        first = Page(mine.client.post(address, form))
        assert "It will not be shown again" in first.text
        assert "was made already" in mine.post(address, form).text
        assert rows.count() == 1
        mine.post(address, first.hidden | answers)
        assert rows.count() == 2
