"""From Argo's files to a hub's answers, by the command, the API and the page."""

import json

import msgspec
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.argo.runs import Run, container, dag, etl, etl_run, manifest, read, step
from tests.formats.samples import MARK, argo
from tests.frontend.reading import Visitor, dropped
from tests.laws import checks
from tests.laws.pipelines import with_metadata
from tracehub import exports
from tracehub.exports.usage import task_usage


def as_files(*runs):
    return [SimpleUploadedFile(name, text.encode()) for run in runs for name, text in run.items()]


def upload(person, *runs, options=""):
    return person.outcome(person.api.post(f"/api/v1/uploads/?{options}", {"files": as_files(*runs)}))


@pytest.fixture
def member(owner):
    assert upload(owner, *(etl_run(number).files for number in range(3)))["accepted"] == 3
    return owner


def plan(parts=3):
    return read(etl(parts)).only


def test_the_laws_hold_for_an_owner(member):
    answers = [checks.ask(member, plan(parts)) for parts in (1, 3, 30, 300)]
    checks.assert_never_less(list(map(checks.figures, answers)))
    for answer in answers:
        checks.assert_one_answer(answer)
        checks.assert_survives(etl_run(4).read().only, answer)
        assert answer.runtime_s.p50 >= checks.ROUNDING * checks.longest_chain(plan(), answer)
    assert answers[1].runtime_s.p10 <= 2280 <= answers[1].runtime_s.p90
    assert checks.ask(member, with_metadata(plan(), input_bytes=10**12)).warnings


def test_a_loop_over_an_output_counts_as_in_the_past_runs(member):
    document = etl()
    loop = document["spec"]["templates"][0]["dag"]["tasks"][1]
    loop |= {"withSequence": None, "withParam": "{{tasks.extract.outputs.result}}"}
    single, unknown, known = (checks.ask(member, each) for each in (plan(1), read(document).only, plan()))
    assert unknown.core_hours.p50 == pytest.approx(known.core_hours.p50, rel=0.02)
    assert unknown.runtime_s.p50 == pytest.approx(known.runtime_s.p50, rel=0.02)
    assert [task.instances for task in unknown.tasks] == [None, 3, None]
    page = Visitor(member).post("/estimate/", dropped({"plan.json": document}))
    assert "transform 3 " in page.text
    assert single.core_hours.p50 < known.core_hours.p50 / 2


def test_a_workflow_of_one_step_takes_as_long_as_its_runs_with_their_retries(owner):
    document = manifest(dag("main", step("work")), container("work", retryStrategy={"limit": 5}))
    run = Run(document).pod(".work(0)", "work", 0, 590, "Failed").pod(".work(1)", "work", 600, 1200)
    upload(owner, run.ended(1210).files)
    answer = checks.ask(owner, read(document).only)
    checks.assert_one_answer(answer)
    assert (answer.runtime_s.p50, answer.tasks[0].runtime_s.p50) == pytest.approx((1210, 600), rel=0.01)


def test_a_report_counts_the_request_as_held_and_not_the_limit():
    run = etl_run().read().only
    assert task_usage(run.tasks[1], run).memory.held == pytest.approx(16 * (1200 + 1230 + 1260) / 3600)


def test_small_runs_push_out_no_large_ones(member):
    upload(member, *(etl_run(number, size=0.01).files for number in range(5, 15)))
    checks.assert_survives(etl_run().read().only, checks.ask(member, plan()))


def test_a_stranger_moves_nothing_and_gets_no_cut(member, outsider):
    before = checks.ask(member, plan())
    checks.assert_nothing_lowered(plan(), checks.ask(outsider, plan()))
    upload(outsider, etl_run(9, size=0.01).files)
    assert checks.ask(member, plan()).tasks == before.tasks


def test_another_workflow_with_the_same_steps_gets_no_cut(member):
    other = read(etl(name="billing")).only
    checks.assert_nothing_lowered(other, checks.ask(member, other))


def test_with_no_usage_cores_and_memory_are_kept(owner):
    upload(owner, {"run.json": json.dumps(etl_run().document)})
    answer = checks.ask(owner, plan())
    assert all(task.cpu.kept and task.memory.kept and task.memory.expected is None for task in answer.tasks)
    assert "/podSpecPatch" not in exports.render("argo", plan(), answer).text


def test_the_page_gives_the_patch_of_the_api_and_says_why_a_stored_trace_has_none(member):
    visitor = Visitor(member)
    form = visitor.post("/estimate/", dropped({"plan.json": etl()})).hidden
    patch = visitor.post("/estimate/", form | {"download": "config"}).html
    assert patch == exports.render("argo", plan(), checks.ask(member, plan())).text
    native = msgspec.structs.replace(plan(), templates=None)
    assert "needs the workflow's manifest" in visitor.post("/estimate/", dropped({"plan.json": native})).text


def test_the_hub_keeps_no_private_field_and_no_template(owner):
    state = upload(owner, argo.MARKED["run"], options="tool_names=true")
    trace = json.dumps(owner.get(f"traces/{state['trace_ids'][0]}/"))
    assert "memory_peak" in trace
    assert MARK not in trace + json.dumps(state)
    assert "templates" not in trace
