import json

import pytest
import yaml

from tests.argo.runs import container, dag, etl, manifest, read, step, steps
from tests.formats.inputs import read_content
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB, MIB

WORK = container("work")


def shape(plan):
    return {task.id: (task.parents, task.instances) for task in plan.tasks}


def requested(*templates, **spec):
    return read(manifest(*templates, **spec)).only.tasks[0].requested


def test_a_manifest_is_a_plan_with_its_requests():
    plan = read(etl()).only
    assert (plan.engine, plan.status, plan.run_id, plan.metadata) == ("argo", "planned", None, {})
    assert shape(plan) == {"extract": ([], 1), "transform": (["extract"], 3), "load": (["transform"], 1)}
    assert [task.requested for task in plan.tasks] == [
        Requested(0.5, 4 * GIB, 36_000),
        Requested(8, 16 * GIB, gpus=1),
        Requested(2, 8 * GIB),
    ]


def test_steps_dags_loops_and_exit_handlers_nest():
    plan = manifest(
        steps(
            "main", [step("a", "work"), step("b", "work")], [step("each", "inner", withItems=[1, {"x": 2}])]
        ),
        dag(
            "inner",
            step("y", "work", depends="(x-1.Succeeded || x-1.Failed) && !db.Errored"),
            step(
                "x-1", "work", withSequence={"start": "9", "end": "7"}, hooks={"exit": {"template": "work"}}
            ),
            step("db", "server"),
        ),
        WORK,
        container("server", daemon=True),
        onExit="work",
    )
    assert shape(read(plan).only) == {
        "a": ([], 1),
        "b": ([], 1),
        "each.x-1": (["a", "b"], 6),
        "each.x-1.onExit": (["each.x-1"], 6),
        "each.db": (["a", "b"], 2),
        "each.y": (["each.x-1.onExit", "a", "b"], 2),
        "onExit": (["each.y"], 1),
    }


def test_a_loop_is_counted_through_parameters_or_is_said_not_to_be():
    def looping(items):
        inner = dag("inner", step("work", withParam="{{ inputs.parameters.items }}"))
        outer = dag(
            "main", step("in", "inner", arguments={"parameters": [{"name": "items", "value": items}]})
        )
        return read(
            manifest(outer, inner, WORK, arguments={"parameters": [{"name": "p", "value": "[1,2,3]"}]})
        )

    assert shape(looping("{{workflow.parameters.p}}").only) == {"in.work": ([], 3)}
    assert not looping("{{tasks.list.outputs.result}}").only.tasks[0].instances_known


def test_recursion_ends_and_a_target_leaves_other_tasks_out():
    again = manifest(steps("main", [step("work")], [step("again", "main")]), WORK)
    assert shape(read(again).only) == {"work": ([], 1)}
    tasks = dag("main", step("a", "work"), step("b", "work", dependencies=["a"]), step("c", "work"))
    tasks["dag"]["target"] = "b"
    assert list(shape(read(manifest(tasks, WORK)).only)) == ["a", "b"]


def test_templates_of_other_files_are_found():
    library = manifest(dag("pair", step("a", "work"), step("b", "work", depends="a")), WORK, name="lib")
    library = library | {"kind": "WorkflowTemplate", "metadata": {"name": "lib"}}
    caller = manifest(dag("main", {"name": "x", "templateRef": {"name": "lib", "template": "pair"}}))
    assert shape(read(caller, library).workflows[0]) == {"x.a": ([], 1), "x.b": (["x.a"], 1)}
    assert "give its WorkflowTemplate" in read(caller).notes
    submitted = caller | {"spec": {"workflowTemplateRef": {"name": "lib"}}}
    assert list(shape(read(submitted, library).workflows[0])) == ["a", "b"]
    assert "not among the files" in read(submitted).fault.cause


def test_a_workflow_is_known_by_the_name_that_its_runs_share():
    cron = manifest(container("main"), kind="CronWorkflow", name="backup")
    cron["spec"] = {"schedules": ["@daily"], "workflowSpec": cron["spec"]}
    names = ["backup-1750000000", "backup-2025-06-01", "backup-x7k2p", "backup-3fa85f64", "backup-db2"]
    runs = [manifest(container("main")) | {"metadata": {"name": name}} for name in names]
    plans = read(cron, *runs, manifest(container("main"))).workflows
    assert [plan.job_key for plan in plans] == ["backup"] * 5 + ["backup-db2", "etl"]


@pytest.mark.parametrize(
    ("text", "amount"),
    [("128974848", 128974848), ("129e6", 129e6), ("129M", 129e6), ("123Mi", 123 * MIB), ("1.5Gi", 1.5 * GIB)],
)
def test_quantities_follow_kubernetes(text, amount):
    assert requested(container("a", {"memory": text, "cpu": 0.1})) == Requested(0.1, amount)


def test_defaults_and_patches_apply_in_argos_order():
    def patch(**requests):
        return json.dumps({"containers": [{"name": "main", "resources": {"requests": requests}}]})

    defaults = {"container": {"resources": {"requests": {"cpu": "3"}}}, "timeout": "1h30m"}
    own = container("a", {"memory": "1Gi"})
    assert requested(own, templateDefaults=defaults) == Requested(3, GIB, 5400)
    patched = own | {"podSpecPatch": patch(memory="{{workflow.parameters.m}}Gi")}
    values = {"parameters": [{"name": "m", "value": 5}]}
    assert requested(patched, podSpecPatch=patch(cpu=2, memory="9Gi"), arguments=values) == Requested(
        2, 5 * GIB
    )
    assert requested(own | {"podSpecPatch": patch(memory="{{=2 * 3}}Gi")}) is None


def test_anchors_and_merges_are_followed_and_names_stay_text():
    text = """
kind: Workflow
apiVersion: argoproj.io/v1alpha1
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: on, template: no}, {name: 010, template: b}]]}
  - &base {name: no, container: {resources: {requests: {cpu: 2}}}, retryStrategy: ~}
  - {<<: *base, name: b, activeDeadlineSeconds: 60}
"""
    tasks = read_content(text).only.tasks
    assert [(task.id, task.requested) for task in tasks] == [
        ("on", Requested(2)),
        ("010", Requested(2, None, 60)),
    ]


def _doubling(levels, *more, **fields):
    templates = [
        steps(f"t{n}", [step(name, f"t{n + 1}", **fields) for name in "ab"], **dict(*more))
        for n in range(levels)
    ]
    return json.dumps(manifest(*templates, container(f"t{levels}")))


_TWICE = {"parameters": [{"name": "p", "value": "{{inputs.parameters.p}}" * 9}]}
_PLAN = yaml.safe_dump(etl())
REFUSED = {
    "cycle": json.dumps(manifest(dag("m", step("a", "work", depends="a")), WORK)),
    "depends on one that it lacks": json.dumps(manifest(dag("m", step("a", "work", depends="b")), WORK)),
    "template that the workflow lacks": json.dumps(manifest(dag("m", step("a")))),
    "not a Kubernetes quantity": json.dumps(manifest(container("a", {"memory": "2GB"}))),
    "not a time": json.dumps(manifest(container("a", timeout="2 days"))),
    "must be finite": json.dumps(manifest(container("a", activeDeadlineSeconds=float("nan")))),
    "repeats a key": _PLAN + _PLAN,
    "render the file first": _PLAN + "image: {{ .Values.image }}\n",
    "limit of 20,000 tasks": _doubling(40),
    "parameters expand": _doubling(14, arguments=_TWICE),
    "templates are nested": json.dumps(manifest(*(dag(f"t{n}", step("a", f"t{n + 1}")) for n in range(99)))),
    "aliases repeat": _PLAN
    + "a0: &a0 x\n"
    + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)),
    "no finished anchor": _PLAN + "a: &a [*a]\n",
    "nested deeper": _PLAN + "a: " + "[" * 100,
    "nest": _PLAN + "a: " + "[" * 200_000,
    "64 levels": _PLAN + "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_invalid_or_past_a_limit_is_refused_with_its_cause(cause):
    results = read_content(REFUSED[cause])
    assert not results.workflows
    assert cause in results.fault.cause


def test_one_bad_workflow_loses_no_other_and_other_resources_are_passed_over():
    results = read({"apiVersion": "v1", "kind": "ConfigMap"}, manifest(dag("m", step("a"))), etl())
    assert (len(results.workflows), results.fault.place) == (1, "workflow 1, spec.templates")
