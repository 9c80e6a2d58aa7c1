import gzip
import io

import msgspec
import pytest
from django.core.files.storage import default_storage

from tests.people import work_off_queues
from tests.plans import run, runs, task
from tracehub.core import bodies
from tracehub.traces.models import ToolUse, Trace, Upload
from tracehub.traces.uploads import accept_upload, confirm_upload


def counts(upload):
    return upload["status"], upload["accepted"], upload["duplicates"], upload["rejected"]


def as_file(name, content):
    file = io.BytesIO(content)
    file.name = name
    return file


def test_uploading_twice_adds_nothing(owner):
    workflows = [*runs(3), run(None)]
    assert counts(owner.upload(*workflows)) == ("done", 4, 0, 0)
    assert counts(owner.upload(*workflows)) == ("done", 0, 4, 0)
    assert len(owner.traces()) == 4


def test_a_run_is_one_run_by_every_route_and_for_every_teammate(owner, teammate, outsider):
    owner.upload(run())
    workflow = msgspec.convert(run(), type(Trace.objects.get().unpack()))
    assert counts(teammate.upload(owner.workspace.pseudonymizer.anonymize(workflow))) == ("done", 0, 1, 0)
    assert counts(outsider.upload(run())) == ("done", 1, 0, 0)


def test_a_run_sent_again_advances_and_fills_its_gaps(owner):
    owner.upload(run(status="running", runtime_s=None))
    assert counts(owner.upload(run(metadata={"machine_count": 4}))) == ("done", 1, 0, 0)
    [trace] = owner.traces()
    assert (trace["status"], trace["runtime_s"], trace["metadata"]) == (
        "succeeded",
        600,
        {"machine_count": 4},
    )


def test_a_bad_workflow_does_not_cost_the_others(owner):
    cyclic = run("bad", tasks=[task("a", "b"), task("b", "a")])
    upload = owner.upload(run("first"), cyclic, b'{"tasks": [{"id": "a", "runtime_s": -1}]}', run("last"))
    assert counts(upload) == ("done", 2, 0, 2)
    first, second = upload["problems"]
    assert "cycle" in first["cause"]
    assert "line 2" in first["place"]
    assert "negative" in second["cause"]


@pytest.mark.parametrize("content", [b"just some words\n", b"\x1f\x8b\x08\x00cut", b" "])
def test_a_file_with_no_workflow_fails_with_the_cause(owner, content):
    upload = owner.upload(content)
    assert upload["status"] == "failed"
    assert upload["problems"][0]["cause"] in upload["error"]
    assert default_storage.listdir("uploads")[1] == []


def test_files_arrive_as_a_form_or_as_a_zipped_body(owner):
    files = [
        as_file("a.json", msgspec.json.encode(run("a"))),
        as_file("b.gz", gzip.compress(msgspec.json.encode(run("b")))),
    ]
    form = owner.outcome(owner.api.post("/api/v1/uploads/?visibility=private", {"files": files}))
    zipped = gzip.compress(msgspec.json.encode(run("c")))
    body = owner.outcome(owner.send("POST", "uploads/", zipped, headers={"Content-Encoding": "gzip"}))
    assert (form["accepted"], body["accepted"]) == (2, 1)
    assert sorted(trace["visibility"] for trace in owner.traces()) == ["private", "private", "shared"]


def test_a_repeated_request_is_one_upload(owner):
    first, second = (
        owner.send("POST", "uploads/", run(), headers={"Idempotency-Key": "k"}) for _ in range(2)
    )
    assert first.json()["id"] == second.json()["id"]
    assert counts(owner.outcome(second)) == ("done", 1, 0, 0)


def test_a_key_that_is_used_again_loses_neither_another_run_nor_a_wish_for_privacy(owner):
    for route, run_id in (("uploads/", "a"), ("uploads/", "b"), ("uploads/?visibility=private", "b")):
        owner.outcome(owner.send("POST", route, run(run_id), headers={"Idempotency-Key": "k"}))
    assert sorted(trace["visibility"] for trace in owner.traces()) == ["private", "shared"]


def test_a_problem_keeps_a_tasks_name_only_on_request(owner):
    bad = run(tasks=[task("secret", runtime_s=-1)])
    assert "secret" not in str(owner.upload(bad))
    assert owner.upload(bad, options="task_names=true")["problems"][0]["task_id"] == "secret"


@pytest.mark.parametrize("options", ["visibility=secret", "visiblity=private", "private=true", "visibility="])
def test_a_mistyped_option_shares_nothing(owner, options):
    response = owner.send("POST", f"uploads/?{options}", run())
    assert response.status_code == 400
    assert response.json()["place"] == options.partition("=")[0]


def test_of_two_visibilities_for_one_run_the_private_one_holds(owner, outsider):
    owner.upload(run("a"))
    owner.upload(run("a", metadata={"patient": "x"}), run("b"), options="visibility=private")
    owner.upload(run("b"))
    assert outsider.traces() == []


def test_tools_are_kept_only_on_request(owner):
    owner.upload(run("a", tasks=[task("x", tool="FASTQC")]))
    assert not ToolUse.objects.exists()
    [trace_id] = owner.upload(run("b", tasks=[task("x", tool="FASTQC")]), options="tool_names=true")[
        "trace_ids"
    ]
    assert owner.get(f"traces/{trace_id}/")["tasks"][0]["tool"] == "FASTQC"


def test_a_preview_stores_nothing_until_it_is_confirmed(owner):
    files = [("run.json", io.BytesIO(msgspec.json.encode(run(tasks=[task("x", tool="FASTQC")]))))]
    upload = accept_upload(member=owner.member, files=files, preview=True)
    work_off_queues()
    assert (owner.traces(), Upload.objects.get().found) == ([], 1)
    assert confirm_upload(upload, visibility="private", tool_names=False, metadata={"workflow": "qc"})
    work_off_queues()
    trace = Trace.objects.get()
    assert (trace.visibility, trace.metadata, trace.unpack().tasks[0].tool) == (
        "private",
        {"workflow": "qc"},
        None,
    )


def test_a_body_past_the_limit_is_refused(owner, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 100)
    response = owner.send("POST", "uploads/", run())
    assert response.status_code == 413
    assert "limit" in response.json()["error"]
