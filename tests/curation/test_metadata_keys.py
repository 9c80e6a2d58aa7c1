import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.curation.curating import audit_log, post
from tests.plans import run
from tests.visiting import text
from tracehub.curation import metadata
from tracehub.estimates.models import Refresh
from tracehub.traces.metadata_keys import parse_entry, without_synonyms
from tracehub.traces.models import MetadataKey
from tracehub.workflow.errors import InvalidWorkflow


def merge(staff, name, into, status=200):
    return post(staff, "metadata-keys/merge/", {"name": name, "into": into}, status)


def stored(person):
    return sorted((trace["metadata"] for trace in person.traces()), key=str)


def test_a_merge_renames_stored_traces_and_loses_no_value(owner, staff, monkeypatch):
    monkeypatch.setattr(metadata, "_PORTION", 3)
    unfit, contradicting = {"größe": "four"}, {"größe": 2, "machine_count": 3}
    owner.upload(run("a", metadata={"größe": 4}), run("b", metadata=unfit), run("c", metadata=contradicting))
    owner.upload(run("d", metadata={"größe": 8}), options="visibility=private")
    merge(staff, "größe", "machine_count")
    for _ in range(2):
        metadata.rename_portion()
    assert MetadataKey.objects.get().renamed_until is None
    for expected in ({"machine_count": 4}, {"machine_count": 8}, unfit, contradicting):
        assert expected in stored(owner)
    assert Refresh.objects.get().reason == "Metadata keys were merged"


def test_later_uploads_enrichment_and_plans_use_the_merged_key(owner, staff, admin_site):
    admin_site.post("/admin/traces/metadatakey/merge/", {"name": "pipeline", "into": "workflow"})
    owner.upload(run("a", 600, metadata={"pipeline": "short"}))
    [long] = owner.upload(run("b", 60_000))["trace_ids"]
    owner.send("PATCH", f"traces/{long}/", {"metadata": {"pipeline": "long"}})
    assert stored(owner) == [{"workflow": "long"}, {"workflow": "short"}]
    assert owner.estimate(run(metadata={"pipeline": "short"}))["runtime_s"]["p50"] == pytest.approx(
        600, rel=0.05
    )
    assert owner.upload(run("a", 600, metadata={"pipeline": "short"}))["duplicates"] == 1
    assert audit_log(staff) == [("staff", "merge key", "")]


def test_synonyms_form_neither_chains_nor_cycles(staff):
    post(staff, "metadata-keys/", {"name": "nodes", "kind": "number"})
    merge(staff, "hosts", "nodes")
    for name, into in (("nodes", "hosts"), ("nodes", "nodes"), ("nodes", "unknown"), ("workflow", "nodes")):
        merge(staff, name, into, status=409)
    merge(staff, "nodes", "machine_count")
    assert parse_entry("hosts", "4") == ("machine_count", 4)


def test_a_described_key_is_offered_and_checked_until_it_is_forgotten(owner, staff):
    key = post(
        staff, "metadata-keys/", {"name": "spot", "kind": "boolean", "description": "On spot instances"}
    )
    assert {"name": "spot", "kind": "boolean", "description": "On spot instances"} in owner.get(
        "metadata-keys/"
    )
    assert parse_entry("spot", "Yes") == ("spot", True)
    route, change = f"traces/{owner.upload(run())['trace_ids'][0]}/", {"metadata": {"spot": "maybe"}}
    assert owner.send("PATCH", route, change).json()["place"] == "metadata.spot"
    staff.send("DELETE", f"admin/metadata-keys/{key['id']}/")
    assert owner.send("PATCH", route, change).status_code == 200


def test_a_private_traces_keys_are_shown_to_nobody_else(owner, outsider, staff, admin_site):
    owner.upload(run("a", metadata={"queue": "long"}))
    owner.upload(run("b", metadata={"patient_cohort": 1}), options="visibility=private")
    assert staff.get("admin/metadata-keys/undescribed/") == [{"name": "queue", "traces": 1}]
    page = text(admin_site.get("/admin/traces/metadatakey/"))
    assert "queue" in page
    assert "patient_cohort" not in page + str(outsider.get("metadata-keys/"))


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("input_bytes", "2 KB", 2048),
        ("workflow", "2024", "2024"),
        ("code", "007", "007"),
        ("depth", " 1.5 ", 1.5),
    ],
)
def test_a_typed_value_gets_its_keys_kind(db, key, typed, value):
    assert parse_entry(key, typed) == (key, value)


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        ("machine_count", "four"),
        ("machine_count", "-1"),
        ("input_bytes", "big"),
        ("samples", "1e999"),
        ("", "1"),
    ],
)
def test_a_value_that_does_not_suit_its_key_is_refused(db, key, typed):
    with pytest.raises(InvalidWorkflow):
        parse_entry(key, typed)


@given(st.dictionaries(st.sampled_from("abcd"), st.sampled_from([2, 3, 4.5, "four"])))
def test_renaming_keeps_every_value_and_is_done_after_once(before):
    known = {"a": ("c", "number"), "b": ("c", "number")}
    after = without_synonyms(before, known)
    assert set(after.values()) == set(before.values())
    assert without_synonyms(after, known) == after
