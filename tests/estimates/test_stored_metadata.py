"""Metadata is stored as it was typed, and release 0.2.0 took amounts that are now refused."""

import pytest

from tests.frontend.reading import Visitor
from tests.plans import run
from tracehub.traces.models import Trace
from tracehub.workflow.metadata_values import as_numbers


def stored_with(person, key, runtimes_by_value):
    for number, (value, runtime_s) in enumerate(runtimes_by_value):
        ids = person.upload(
            run(f"run-{number}", runtime_s, started_at=1e9 + number), options="visibility=private"
        )
        Trace.objects.filter(pk__in=ids["trace_ids"]).update(metadata={key: value})


@pytest.mark.parametrize(
    ("key", "texts", "numbers"),
    [
        ("fraction", ["0.10", "5e-1", "1.00"], [0.1, 0.5, 1.0]),
        ("samples", ["2", "10", "20"], [2, 10, 20]),
        ("cluster_memory", ["64 GiB", "8 GiB", "4 GiB"], [2**36, 2**33, 2**32]),
    ],
)
def test_a_number_that_is_stored_as_text_counts_as_that_number(owner, outsider, key, texts, numbers):
    for person, values in ((owner, texts), (outsider, numbers)):
        stored_with(person, key, zip(values * 2, [200, 1000, 2000] * 2, strict=True))
    typed, plain = (each.estimate(run("next", metadata={key: numbers[2]})) for each in (owner, outsider))
    assert typed == plain


def test_a_plans_text_counts_as_its_number_unless_it_is_a_version(owner):
    stored_with(owner, "fraction", [(0.1, 200), (1.0, 2000)] * 2)
    assert owner.estimate(run("next", metadata={"fraction": "0.50"})) == owner.estimate(
        run("next", metadata={"fraction": 0.5})
    )
    labels = {"pipeline_version": "3.10", "workflow": "1e3", "commit": "12e4567"}
    assert as_numbers(labels) == labels


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("machine_count", 0),
        ("machine_count", 2.5),
        ("samples", "many"),
        ("samples", -3),
        ("cluster_cores", True),
    ],
)
def test_an_amount_that_does_not_suit_its_key_is_named_and_stops_nothing(owner, key, value):
    stored_with(owner, key, [(value, 600), (4, 600)])
    estimate = owner.estimate(run("next", metadata={key: 4}))
    assert estimate["runtime_s"]["p50"] == pytest.approx(600, rel=0.2)
    assert any(f"{key} is no valid amount" in warning for warning in estimate["warnings"])
    visitor, odd = Visitor(owner), Trace.objects.earliest("started_at").pk
    assert f"{key} is no valid amount" in visitor.get(f"/estimate/{odd}/").text
    assert key in visitor.get(f"/traces/{odd}/").text


def test_the_download_of_such_a_trace_can_be_uploaded_and_estimated(owner, outsider):
    stored_with(owner, "machine_count", [(0, 600)])
    download = Visitor(owner).client.get(f"/traces/{Trace.objects.get().pk}/trace.json").content
    assert owner.estimate(download)["runtime_s"]["p50"] == pytest.approx(600, rel=0.2)
    assert outsider.upload(download)["accepted"] == 1
