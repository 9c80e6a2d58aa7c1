import base64
import gzip
import json

import pytest
import yaml
import zstandard

from tests.argo.runs import START_S, Run, container, dag, etl, etl_run, manifest, read, step, steps
from tests.formats.engine_files import read_folder
from tests.formats.inputs import json_lines, read_content, read_files
from tests.real_data import real_data
from tracehub.workflow.outcomes import as_plan, merge
from tracehub.workflow.units import GIB

WORK = container("work", limits={"memory": "1Gi"}, activeDeadlineSeconds=100)


def tasks_of(run):
    return {task.id: task for task in run.read().only.tasks}


def test_published_runs_give_the_values_in_their_files():
    retried, diamond, failing = read_folder(real_data("argo")).workflows
    (task,) = retried.tasks
    assert (task.id, task.instances, task.runtime_s, retried.started_at) == ("step1", 1, 25, 1533118963)
    assert task.measured.runtime_s == [7, 9, 7]
    assert task.measured.outcome == ["failed", "failed", "succeeded"]
    assert (retried.status, retried.status_inferred, retried.runtime_s) == ("succeeded", True, 26)
    assert diamond.status == "running"
    assert [(each.id, each.parents, each.start_offset_s, each.runtime_s) for each in diamond.tasks] == [
        ("A", [], 0, 9),
        ("B", ["A"], 10, 5),
        ("C", ["A"], 10, 8),
        ("D", ["B", "C"], None, None),
    ]
    # Its pods end days before they start.
    assert [(each.id, each.measured.runtime_s, each.measured.outcome) for each in failing.tasks] == [
        (name, None, ["failed", "failed"]) for name in ("fail", "delayed-fail")
    ]


def test_a_run_takes_usage_and_pods_starts_from_prometheus():
    results = etl_run().read()
    run, transform = results.only, results.only.tasks[1]
    assert (run.status, run.started_at, run.runtime_s, run.sampled_peaks) == (
        "succeeded",
        START_S,
        2280,
        True,
    )
    assert (transform.start_offset_s, transform.runtime_s) == (370, 1260)
    assert transform.measured.runtime_s == [1200, 1230, 1260]
    assert transform.measured.memory_peak == [3 * GIB] * 3
    assert transform.measured.cpu_mean_cores == [2] * 3
    assert transform.measured.memory_granted == [32 * GIB] * 3
    assert not results.notes
    assert as_plan(run).tasks == read(etl()).only.tasks


def test_without_prometheus_there_is_no_usage_and_a_note_says_how_to_get_it():
    run = etl_run()
    for node in run.status["nodes"].values():
        node["resourcesDuration"] = {"cpu": 900, "memory": 9000}
    results = read(run.document)
    measured = results.only.tasks[1].measured
    assert (measured.memory_peak, measured.cpu_mean_cores, measured.runtime_s[0]) == (None, None, 1260)
    assert "container_memory_working_set_bytes" in results.notes
    assert "wait for a node" in results.notes
    assert "names no tasks" in read_content(run.metrics).fault.cause


@pytest.mark.parametrize(
    "spoil",
    [
        lambda series: series.update(values=series["values"][:1]),
        lambda series: series.update(values=series["values"][:5]),
        lambda series: series.update(values=[[time - 86_400, value] for time, value in series["values"]]),
        lambda series: series.update(values=[[time, "NaN"] for time, _ in series["values"]]),
        lambda series: series["metric"].update(namespace="other"),
    ],
)
def test_samples_that_do_not_cover_a_pod_give_no_usage(spoil):
    run = etl_run()
    for series in run.series:
        spoil(series)
    results = run.read()
    assert not any(task.measured.memory_peak or task.measured.cpu_mean_cores for task in results.only.tasks)
    assert "too few samples" in results.notes


def test_old_pod_names_two_scrapers_and_an_export_in_parts_give_the_same_usage():
    run, expected = etl_run(), etl_run().read().only
    for series in run.series:
        series["metric"]["pod"] = f"{run.name}-{series['metric']['pod'].rpartition('-')[2]}"
    run.series += [each | {"metric": each["metric"] | {"job": "second"}} for each in run.series]
    parts = {
        f"{number}.json": json.dumps([each | {"values": each["values"][part]} for each in run.series])
        for number, part in enumerate((slice(7, None), slice(9)))
    }
    assert read_files({"run.json": json.dumps(run.document)} | parts).only == expected


def test_a_query_that_dropped_the_metrics_names_is_refused():
    run = etl_run()
    for series in run.series:
        del series["metric"]["__name__"]
    results = run.read()
    assert "no raw samples" in results.fault.cause
    assert len(results.workflows) == 1


@pytest.mark.parametrize(
    ("message", "seconds", "outcome"),
    [
        ("OOMKilled (exit code 137)", 9, "out_of_memory"),
        ("main: OOMKilled (exit code 137)", 9, "out_of_memory"),
        ("wait: OOMKilled (exit code 137)", 9, "failed"),
        ("The node was low on resource: memory.", 9, "failed"),
        ("Pod was active on the node longer than the specified deadline", 101, "timeout"),
        ("Step exceeded its deadline", 9, "failed"),
    ],
)
def test_only_a_kill_at_the_steps_own_limit_counts_as_one(message, seconds, outcome):
    run = Run(manifest(dag("main", step("work")), WORK)).pod(
        ".work", "work", 0, seconds, "Failed", message=message
    )
    assert tasks_of(run)["work"].measured.outcome == [outcome]


def test_loops_make_instances_and_retries_of_a_pod_or_a_whole_dag_make_attempts():
    plan = manifest(
        steps("main", [step("each", "inner", withParam="{{steps.x.outputs.result}}")]),
        dag("inner", step("work"), retryStrategy={}),
        WORK | {"retryStrategy": {}},
    )
    run, first, second = Run(plan, kind="Steps"), "[0].each(0:a.b(1))", "[0].each(1:c)"
    for name in (f"{first}(0)", f"{first}(1)", f"{second}(0)"):
        run.node(name, "DAG")
        run.node(f"{name}.work", "Retry", within=name)
    run.pod(f"{first}(0).work(0)", "work", 0, 5, "Failed", within=f"{first}(0)")
    run.pod(f"{second}(0).work(0)", "work", 1, 7, "Error", within=f"{second}(0)")
    run.pod(f"{second}(0).work(1)", "work", 8, 15, within=f"{second}(0)")
    run.pod(f"{first}(1).work(0)", "work", 9, 17, within=f"{first}(1)")
    task = tasks_of(run.ended(20))["each.work"]
    assert (task.instances, task.measured.instance, task.measured.runtime_s) == (
        2,
        [0, 1, 1, 0],
        [5, 6, 7, 8],
    )


def test_recursion_makes_instances_and_skipped_steps_pass_their_edges_on():
    plan = manifest(
        steps(
            "main", [step("a", "work")], [step("maybe", "work"), step("again", "main")], [step("z", "work")]
        ),
        WORK,
        onExit="work",
    )
    run = Run(plan, kind="Steps").pod("[0].a", "work", 0, 5)
    run.node("[1].maybe", "Skipped", phase="Skipped")
    run.node("[1].again", "Steps")
    run.pod("[1].again[0].a", "work", 6, 9, within="[1].again")
    assert {name: task.parents for name, task in tasks_of(run).items()} == {
        "a": [],
        "z": ["a"],
        "onExit": ["z"],
    }
    run.pod("[2].z", "work", 10, 12).pod(".onExit", "work", 13, 14, within=None).ended(15)
    assert {name: task.instances for name, task in tasks_of(run).items()} == {"a": 2, "z": 1, "onExit": 1}


def test_a_run_under_way_has_finished_only_what_ended_and_gives_way_to_its_end():
    run = Run(etl()).pod(".extract", "extract", 0, 300).pod(".transform(0:0)", "transform", 310, 1570)
    early = run.pod(".transform(1:1)", "transform", 310, None, "Running").read().only
    assert [(task.has_outcome, task.instances) for task in as_plan(early).tasks] == [
        (True, 1),
        (False, 3),
        (False, 1),
    ]
    whole = etl_run().read().only
    assert early.run_id == whole.run_id
    assert merge(early, whole).tasks == whole.tasks
    assert merge(read(etl_run().document).only, whole).tasks == whole.tasks


def test_reused_results_teach_no_runtime():
    run = Run(etl(1)).pod(".extract", "extract", 0, 0, memoizationStatus={"hit": True})
    trace = (
        run.pod(".transform(0:0)", "transform", -900, -100).pod(".load", "load", 1, 9).ended(10).read().only
    )
    assert trace.full_runtime_s is None
    assert [(task.measured.cached, task.measured.runtime_s) for task in trace.tasks] == [
        ([True], None),
        ([True], [800]),
        (None, [8]),
    ]


def test_a_run_from_a_template_is_read_from_what_its_status_stored():
    run, expected = etl_run(), etl_run().read().only.tasks
    stored, run.document["spec"] = run.document["spec"], {"workflowTemplateRef": {"name": "etl"}}
    run.status["storedWorkflowTemplateSpec"] = stored
    run.status["storedTemplates"] = {"namespaced/lib/load": stored["templates"].pop()}
    stored["templates"][0]["dag"]["tasks"][2] |= {
        "template": "",
        "templateRef": {"name": "lib", "template": "load"},
    }
    assert run.read().only.tasks == expected


def _packed(run, content):
    status = {key: value for key, value in run.status.items() if key != "nodes"}
    return run.document | {"status": status | {"compressedNodes": base64.b64encode(content).decode()}}


def test_every_form_of_a_run_gives_the_same_trace():
    run = etl_run()
    nodes, expected = json.dumps(run.status["nodes"]).encode(), read(run.document).only
    forms = [
        *(yaml.safe_dump(_packed(run, pack(nodes))) for pack in (gzip.compress, zstandard.compress)),
        json.dumps([run.document], indent=1),
        json.dumps({"kind": "List", "apiVersion": "v1", "items": [run.document]}),
        yaml.safe_dump(run.document, default_flow_style=False, default_style='"').replace("\n", "\r\n"),
    ]
    assert [read_content(form).only for form in forms] == [expected] * len(forms)
    assert read_content(json_lines([run.document] * 2)).workflows == [expected] * 2


def test_nodes_that_are_absent_cut_or_too_large_are_refused():
    run = etl_run()
    text = run.files[f"{run.name}.yaml"]
    assert "cut short" in read_content(text[: text.rindex("      type: Pod\n") + 16]).fault.cause
    assert "cut short" in read(_packed(run, gzip.compress(b'{"a": 1}')[:-9])).fault.cause
    assert "times its size" in read_content(json.dumps(_packed(run, gzip.compress(b" " * 2**25)))).fault.cause
    assert "none of Argo's" in read_content(text.replace("Succeeded", "succeeded")).fault.cause
    assert "only gzip and zstd" in read(_packed(run, b"\x1b\x03brotli")).fault.cause
    assert "ARGO_SERVER" in read(run.document | {"status": {"offloadNodeStatusVersion": "fnv:1"}}).fault.cause
