import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.airflow.exports import (
    EDGES,
    GRAPH,
    POD,
    START,
    as_the_command_lists,
    at,
    folder,
    instance,
    instances,
    page,
    run,
    table,
    tasks,
)
from tests.formats.inputs import read_content, read_files
from tracehub.formats.kubernetes import quantity
from tracehub.workflow.types import Requested

PARENTS = {"extract": [], "load": ["transform"], "transform": ["extract"]}


def by_id(workflow):
    return {task.id: task for task in workflow.tasks}


def parents(workflow):
    return {task.id: task.parents for task in workflow.tasks}


def pages(entries, size, total=None):
    cuts = range(0, len(entries), size)
    return [page("task_instances", entries[cut : cut + size], total or len(entries)) for cut in cuts]


def read_pages(texts):
    return read_files({f"{number}.json": text for number, text in enumerate(texts)})


def test_a_run_has_its_times_edges_and_mapped_instances():
    trace = read_files(folder()).only

    assert (trace.run_id, trace.job_key, trace.status) == ("etl/r1", "etl", "succeeded")
    assert (trace.started_at, trace.runtime_s, trace.metadata) == (START, 152, {})
    assert parents(trace) == PARENTS
    mapped = by_id(trace)["transform"]
    assert (mapped.instances, mapped.start_offset_s, mapped.runtime_s) == (3, 70, 50)
    assert mapped.measured.runtime_s == [30, 40, 50]
    assert mapped.measured.memory_peak is mapped.measured.cpu_mean_cores is None


def test_tries_are_attempts_and_one_that_ran_out_of_time_says_so():
    last = instance("load", 130, 150, try_number=3)
    earlier = [instance("load", 70, 72, "failed"), instance("load", 75, 126, "failed", try_number=2)]
    files = folder([*instances()[:-1], last], its_tasks=tasks(load=50))

    load = by_id(read_files(files | {"tries.json": page("task_instances", [last, *earlier])}).only)["load"]

    assert load.measured.outcome == ["failed", "timeout", "succeeded"]
    assert (load.instances, load.requested.runtime_s) == (1, 50)
    assert "earlier attempts are missing" in read_files(files).notes


def test_a_pod_s_requests_are_read_and_a_limit_stands_in_for_one():
    trace = read_files(folder(instances(executor_config=POD))).only
    assert {task.requested for task in trace.tasks} == {Requested(0.5, 8 * 2**30)}


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("500m", 0.5),
        ("2", 2),
        ("1.5Gi", 1.5 * 2**30),
        ("2G", 2e9),
        ("129e6", 129e6),
        ("3k", 3e3),
        ("2GB", None),
    ],
)
def test_quantities_are_those_of_kubernetes(text, amount):
    assert quantity(text) == amount


def test_what_never_ran_has_no_outcome():
    listed = [
        instance("extract", 9, 9, try_number=0),
        instance("transform", 10, 10, "skipped"),
        instance("load", None, None, "upstream_failed"),
    ]
    assert [task.has_outcome for task in read_files(folder(listed)).only.tasks] == [False] * 3


def test_a_run_under_way_has_outcomes_only_for_tasks_that_are_over():
    listed = [*instances()[:3], instance("transform", 70, None, "deferred", map_index=2)]
    listed.append(instance("load", None, None, None))

    for its_run in (run(end=None, state="running"), run()):
        trace = read_files(folder(listed, its_run)).only

        assert (trace.status, trace.runtime_s) == ("running", None)
        assert [task.id for task in trace.tasks if task.has_outcome] == ["extract"]


def test_a_run_under_way_waits_for_no_skipped_task():
    listed = [instances()[0], instance("transform", 66, 66, "skipped"), instance("load", None, None, None)]
    trace = read_files(folder(listed, run(end=None, state="running"))).only
    assert parents(trace) == {"extract": [], "load": ["extract"]}


def test_a_run_whose_task_was_cleared_teaches_no_runtime():
    listed = [*instances()[:-1], instance("load", 90_000, 90_020, try_number=2)]

    assert read_files(folder(listed, run(89_990, 90_022))).only.full_runtime_s is None
    assert read_content(page("task_instances", listed)).only.runtime_s is None


@pytest.mark.parametrize("its_run", [run(end=90_000), run(-90_000, logical_date=at(-90_000))])
def test_a_run_that_was_marked_much_later_or_made_by_dags_test_teaches_no_runtime(its_run):
    assert read_files(folder(its_run=its_run)).only.runtime_s is None


def test_task_instances_alone_give_what_they_can_and_say_what_is_missing():
    results = read_content(page("task_instances", instances()))
    trace = results.only

    assert (trace.runtime_s, trace.status_inferred, trace.edges_known) == (145, True, False)
    assert "edges are unknown" in results.notes
    failed = [*instances()[:-1], instance("load", 130, 150, "failed")]
    assert read_content(page("task_instances", failed)).only.status == "failed"


@given(runs=st.integers(1, 4), size=st.integers(1, 19), order=st.randoms(), data=st.data())
def test_pages_in_any_order_give_the_runs_and_any_missing_page_is_noticed(runs, size, order, data):
    entries = [each for number in range(runs) for each in instances(dag_run_id=f"r{number}")]
    order.shuffle(entries)
    texts = pages(entries, size)
    whole = read_pages(order.sample(texts, len(texts)))

    if "may be missing" not in str(whole.faults):
        assert [by_id(each)["transform"].instances for each in whole.workflows] == [3] * runs
    if len(texts) > 1:
        del texts[data.draw(st.integers(0, len(texts) - 1))]
        lacking = read_pages(texts)
        assert not lacking.workflows
        assert all("a page is missing" in fault.cause for fault in lacking.faults)


def test_each_run_s_own_pages_are_counted_apart():
    texts = pages(instances(), 3) + pages(instances(dag_run_id="r2"), 3)[:1]

    results = read_pages(texts)

    assert results.run_ids == ["etl/r1"]
    assert (results.fault.run_id, "3 of 5" in results.fault.cause) == ("etl/r2", True)


def test_two_runs_first_halves_do_not_pass_for_one_whole_list():
    halves = [pages(instances(dag_run_id=name)[:4], 2)[0] for name in ("r1", "r2")]
    assert not read_pages(halves).workflows


def test_a_page_fetched_twice_does_not_stand_in_for_another():
    first, _ = pages(instances()[:4], 2)
    assert "2 of 4" in read_pages([first, first]).fault.cause


def test_cursors_with_no_total_must_lead_to_an_end():
    first = json.dumps({"task_instances": instances()[:4], "total_entries": None, "next_cursor": "a"})
    last = json.dumps({"task_instances": instances()[4:], "total_entries": None, "previous_cursor": "b"})

    assert len(read_pages([first, last]).only.tasks) == 3
    assert "next_cursor" in read_pages([first]).fault.cause
    assert "next_cursor" in read_pages([last]).fault.cause


def test_a_gap_in_a_mapped_task_is_noticed_without_totals():
    listed = instances()
    del listed[2]
    assert "instances of a mapped task are missing" in read_content(json.dumps(listed)).fault.cause


@pytest.mark.parametrize(
    "text",
    [
        "".join(pages(instances(), 2)),
        f"[{','.join(pages(instances(), 2))}]",
        "\n".join(json.dumps(each, indent=2) for each in instances()),
    ],
    ids=["appended", "slurped", "one by one"],
)
def test_pages_may_be_joined_in_one_file(text):
    assert read_files(folder() | {"etl/instances.json": text}).only == read_files(folder()).only


def test_a_bad_value_loses_its_run_and_no_part_of_it_passes_for_the_whole():
    listed = [*instances()[:-1], instance("load", 130, 150) | {"end_date": "soon"}]

    results = read_files(folder(listed))

    assert not results.workflows
    assert results.faults[0].place == "entry 5, end_date"


@pytest.mark.parametrize("logical_date", ["", at(-60)])
@pytest.mark.parametrize("spell", [json.dumps, table, lambda rows: table(rows, width=12)])
def test_the_command_s_output_gives_the_same_run_as_the_api(spell, logical_date):
    log = "[2025-06-15T15:06:40.000+0000] {plugins.py:37} INFO - loaded\n"
    runs = [{"dag_id": "etl", "run_id": "r1", "state": "success", "logical_date": logical_date}]
    runs[0] |= {"start_date": at(0), "end_date": at(152)}
    listed = as_the_command_lists(instances(), logical_date)

    trace = read_files({"runs": log + spell(runs), "states": log + spell(listed), "dag": log + GRAPH}).only

    assert trace == read_files(folder()).only


def test_airflow_2_names_its_dates_otherwise():
    listed = [each | {"execution_date": at(-60)} for each in instances()]
    of_the_command = [
        each | {"execution_date": each.pop("logical_date")} for each in as_the_command_lists(listed, at(-60))
    ]

    assert (
        read_files(folder(listed) | {"states": json.dumps(of_the_command)}).only == read_files(folder()).only
    )


def test_a_list_of_tasks_or_a_graph_alone_is_a_plan():
    named = {
        "etl/tasks.json": tasks(load=50),
        "etl/dag.json": json.dumps({"dag_id": "etl", "fileloc": "a.py"}),
    }

    for plan in (read_files(named).only, read_content(GRAPH).only):
        assert (plan.status, plan.job_key, parents(plan)) == ("planned", "etl", PARENTS)
    assert by_id(read_files(named).only)["load"].requested.runtime_s == 50
    assert "does not name its DAG" in read_content(tasks()).notes
    assert "cut short" in read_content(GRAPH[:-30]).faults[0].cause
    assert "cycle" in read_content(tasks(EDGES | {"load": ["extract"]})).fault.cause


def test_each_dag_gets_its_own_edges():
    fan = {"extract": ["transform", "load"], "transform": [], "load": []}
    other = {"b/i.json": page("task_instances", instances(dag_id="b")), "b/tasks.json": tasks(fan)}
    files = folder() | other

    etl, b = read_files(files).workflows
    in_one_folder = read_files({name.replace("/", "-"): text for name, text in files.items()}).workflows

    assert (parents(etl), parents(b)["load"]) == (PARENTS, ["extract"])
    assert [each.edges_known for each in in_one_folder] == [False, False]


def test_a_task_that_the_dag_has_gained_since_is_looked_past():
    grown = EDGES | {"extract": ["clean"], "clean": ["transform"]}
    assert parents(read_files(folder(its_tasks=tasks(grown))).only) == PARENTS


def test_runs_alone_are_skipped_with_what_to_add():
    results = read_content(page("dag_runs", [run()], total=3))

    assert "taskInstances" in results.fault.cause
    assert "a page of the list of runs is missing (2 runs)" in results.notes


def test_lists_that_a_script_put_into_one_object_are_all_read():
    listed = {"task_instances": instances(), "tasks": json.loads(tasks())["tasks"]}
    expected = read_files(folder()).only
    for bundle in (listed | {"dag_runs": [run()]}, listed | {"dag_run": run()}, [run() | listed]):
        assert read_content(json.dumps(bundle)).only == expected
    assert read_content(json.dumps({"dag_id": "etl", "tasks": listed["tasks"]})).only.job_key == "etl"


def test_a_long_rendered_field_hides_no_export():
    listed = instances(rendered_fields={"sql": "select 1; " * 5000})
    text = json.dumps({"task_instances": listed, "total_entries": 5}, sort_keys=True)
    assert read_content(text).only.runtime_s == 145


def test_the_commands_yaml_is_read_as_its_json():
    rows = as_the_command_lists(instances(), at(0))
    text = f"[2025-06-15T15:06:40.000+0000] {{plugins.py:37}} INFO - loaded\n{yaml.safe_dump(rows)}"
    assert read_content(text).only == read_content(json.dumps(rows)).only


def test_an_empty_operator_takes_no_time_and_a_task_marked_by_hand_has_none():
    untried = [instance(name, 1, 1, try_number=0, operator=f"{name}Operator") for name in ("Empty", "Python")]
    found = by_id(read_content(page("task_instances", [*untried, *instances()])).only)
    assert (found["Empty"].runtime_s, found["Python"].runtime_s) == (0, None)


def test_a_row_of_the_command_that_lost_its_task_is_not_passed_over():
    rows = as_the_command_lists(instances())
    del rows[-1]["task_id"]
    found = read_content(json.dumps(rows))
    assert (found.workflows, found.faults[0].place) == ([], "entry 5, task_id")
