import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from django.db import connection

from tests.frontend.reading import dropped
from tests.people import Person
from tests.plans import run
from tests.visiting import signed_in, text
from tracehub.accounts import large_requests
from tracehub.accounts.services import create_workspace
from tracehub.core.claims import claim_next
from tracehub.estimates import answers
from tracehub.estimates.models import EstimateBatch

LARGE = run(names=[f"step-{number}" for number in range(600)])


@pytest.fixture
def under_way(owner, monkeypatch):
    """One of the owner's large estimates has begun, and lasts until this is called."""
    begun, may_end, attach = threading.Event(), threading.Event(), answers.attach_evidence

    def slowly(*arguments, **options):
        if not begun.is_set():
            begun.set()
            may_end.wait(60)
        return attach(*arguments, **options)

    def ask():
        try:
            return owner.send("POST", "estimates/", LARGE).status_code
        finally:
            connection.close()

    monkeypatch.setattr(answers, "attach_evidence", slowly)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(ask)
        assert begun.wait(60)
        yield may_end.set
        may_end.set()
        assert first.result() == 200


def test_once_no_more_may_wait_a_large_estimate_is_told_to_come_back_by_every_route(
    owner, under_way, monkeypatch
):
    monkeypatch.setattr(large_requests, "_places", threading.Semaphore(0))
    [trace] = owner.upload(LARGE)["trace_ids"]
    elsewhere, browser = Person(create_workspace(owner=owner.user, name="Lab")), signed_in(owner)
    zipped = gzip.compress(json.dumps(LARGE).encode())
    for response in (
        owner.send("POST", "estimates/", LARGE),
        elsewhere.send("POST", "estimates/", LARGE),
        owner.send("POST", "estimates/", zipped, headers={"Content-Encoding": "gzip"}),
        owner.send("POST", "estimate-batches/", {"plans": [LARGE]}),
        browser.post("/estimate/", dropped({"plan.json": LARGE})),
        browser.get(f"/estimate/{trace}/"),
        browser.get(f"/traces/{trace}/"),
    ):
        assert (response.status_code, response["Retry-After"]) == (429, "2")
        assert "Another large estimate" in text(response)


def test_small_estimates_and_other_accounts_go_on(owner, outsider, under_way):
    assert len(owner.estimate(run())["tasks"]) == 3
    assert len(outsider.estimate(LARGE)["tasks"]) == 600


def test_a_batch_a_page_and_its_config_wait_their_turn_and_only_a_fourth_is_refused(owner, under_way):
    browsers = [signed_in(owner) for _ in range(3)]

    def send(browser):
        try:
            if browser is None:
                return owner.send("POST", "estimate-batches/", {"plans": [LARGE]}).status_code
            return browser.post("/estimate/", dropped({"plan.json": LARGE})).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        sent = [pool.submit(send, browser) for browser in (None, *browsers)]
        refused = next(as_completed(sent))
        under_way()
    assert refused.result() == 429
    assert sum(each.result() in (200, 202) for each in sent) == 3


def test_a_refused_plan_does_not_block_the_next(owner):
    assert owner.send("POST", "estimates/", LARGE | {"status": "?"}).status_code == 400
    assert len(owner.estimate(LARGE)["tasks"]) == 600


def test_a_batch_does_not_wait_behind_another_accounts_backlog(owner, outsider):
    senders = [owner, owner, Person(create_workspace(owner=owner.user, name="Lab")), outsider]
    ids = [each.send("POST", "estimate-batches/", {"plans": [run()]}).json()["id"] for each in senders]
    assert [ids.index(str(claim_next(EstimateBatch).pk)) for _ in ids] == [0, 3, 1, 2]
