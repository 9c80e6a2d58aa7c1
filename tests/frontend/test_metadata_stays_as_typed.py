import json
from urllib.parse import urlencode

import pytest

from tests.frontend.reading import as_shown, enrich
from tests.plans import run
from tracehub.traces.models import Trace

TEXTS = ["3.10", "1234e10", "12e4567", "007", "1e+16", "-0.0", "0.00001", "9" * 19, "True"]
VALUES = {text: text for text in TEXTS} | {"5": 5, "5.0": 5.0, "-2.5": -2.5, "0.0001": 0.0001, "true": True}


def test_a_typed_value_is_shown_found_and_downloaded_as_typed(mine, owner):
    for typed, value in VALUES.items():
        (pk,) = mine.upload({"run.json": run(typed)}, key="on_preview", value=typed)
        mine.post(f"/traces/{pk}/enrich/", as_shown(mine.get(f"/traces/{pk}/enrich/"), version=typed))

        assert f"on_preview {typed} version {typed} " in mine.get(f"/traces/{pk}/").text
        assert pk in [trace["id"] for trace in owner.traces(urlencode({"search": typed}))]
        downloaded = json.loads(mine.client.get(f"/traces/{pk}/trace.json").content)["metadata"]
        assert list(map(repr, downloaded.values())) == [repr(value)] * 2


def test_an_amount_is_a_number_however_it_is_spelled(mine, owner):
    (pk,) = owner.upload(run())["trace_ids"]

    enrich(mine, pk, {"input_bytes": "8e9", "cluster_memory": "2 GB", "samples": "12.0"})

    assert owner.traces()[0]["metadata"] == {"input_bytes": 8 * 10**9, "cluster_memory": 2**31, "samples": 12}


@pytest.mark.parametrize("key", ["machine_count", "samples", "cluster_cores"])
def test_a_count_is_whole_and_positive_by_every_route(mine, owner, key):
    (pk,) = owner.upload(run())["trace_ids"]

    for value in (0, 2.5):
        assert "Must be a whole number, 1 or more" in enrich(mine, pk, {key: str(value)}).text
        assert owner.send("PATCH", f"traces/{pk}/", {"metadata": {key: value}}).status_code == 400
        assert owner.send("POST", "estimates/", run(metadata={key: value})).status_code == 400
        assert owner.upload(run(metadata={key: value}))["rejected"] == 1
    assert owner.traces()[0]["metadata"] == {}


def test_a_trace_that_was_stored_with_odd_amounts_still_opens_changes_and_moves(mine, owner, outsider):
    odd = {"machine_count": 0, "samples": "many", "cluster_cores": 2.5, "cluster_memory": "64G"}
    (pk,) = owner.upload(run(status="running"))["trace_ids"]
    Trace.objects.update(metadata=odd)

    assert owner.upload(run())["accepted"] == 1
    assert "cluster_memory 64G" in mine.get(f"/traces/{pk}/").text
    assert "Estimate" in mine.get(f"/estimate/{pk}/").text
    assert outsider.estimate(run(metadata={"samples": 4, "cluster_cores": 8}))["runtime_s"]
    mine.post(f"/traces/{pk}/enrich/", as_shown(mine.get(f"/traces/{pk}/enrich/"), site="north"))
    saved = mine.client.get(f"/traces/{pk}/trace.json").content
    owner.send("PATCH", f"traces/{pk}/", {"visibility": "private"})
    outsider.upload(saved)

    assert [trace["metadata"] for trace in owner.traces()] == [odd | {"site": "north"}] * 2
