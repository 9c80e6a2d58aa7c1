"""What Argo's commands print, and what else a manifest's file may hold."""

import json

import pytest
import yaml

from tests.argo.runs import Run, container, dag, etl, etl_run, manifest, read, step, steps
from tests.formats.inputs import read_content, read_files

WORK = container("work")


def bare(document):
    """As the argo command prints it."""
    return {key: value for key, value in document.items() if key not in ("apiVersion", "kind")}


@pytest.mark.parametrize("kind", ["Pod", "Job"])
@pytest.mark.parametrize("printed", [dict, bare])
def test_a_step_may_create_any_object(kind, printed):
    creates = {"name": "main", "resource": {"action": "create", "manifest": "OBJECT"}}
    block = f"|\n        apiVersion: v1\n        kind: {kind}"
    text = yaml.safe_dump(printed(manifest(creates))).replace("OBJECT", block)
    assert [task.id for task in read_content(text).only.tasks] == ["main"]


def test_a_workflow_is_read_beside_a_pod_and_its_own_pod_is_not_taken_for_it():
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "etl-x0"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"ownerReferences": [owner]}, "spec": {}}
    assert read(pod, etl()).only.job_key == "etl"
    assert "unknown format" in read(pod).fault.cause


def test_runs_that_a_loop_appended_to_one_file_are_all_read():
    text = "\n".join(json.dumps(bare(etl_run(number).document), indent=4) for number in range(3))
    assert [run.runtime_s for run in read_content(text).workflows] == [2280] * 3


def test_the_summary_of_an_archived_run_says_how_to_get_its_nodes():
    run = etl_run().ended(9, "Failed").document
    del run["status"]["nodes"]
    assert "argo get NAME" in read(run | {"spec": {"arguments": {}}}).fault.cause


@pytest.mark.parametrize("place", [{"namespace": "data"}, {}])
def test_a_template_as_the_command_prints_it_serves_a_plan(place):
    library = {
        "metadata": {"name": "lib", "uid": "7"} | place,
        "spec": {"templates": [container("work", {"cpu": "3"})]},
    }
    reference = {"name": "lib", "template": "work", "clusterScope": not place}
    plan = manifest(steps("main", [{"name": "a", "templateRef": reference}]))
    files = {"plan.yaml": yaml.safe_dump(plan), "lib.yaml": yaml.safe_dump(library)}
    assert read_files(files).only.tasks[0].requested.cpu_cores == 3
    assert "no template with an entrypoint" in read(library).fault.cause


def test_a_number_that_is_part_of_a_name_keeps_workflows_apart():
    names = ["resnet-50", "resnet-152", "load-mssql", "etl-2024-05-13", "etl-20240513", "etl-3fa9c01"]
    keys = [read(etl(name=name)).only.job_key for name in names]
    assert keys == [*names[:3], "etl", "etl", "etl"]


def test_a_template_has_the_name_that_its_runs_refer_to():
    template = etl(kind="WorkflowTemplate", name="report-2024")
    run = etl() | {"spec": {"workflowTemplateRef": {"name": "report-2024"}}}
    assert [each.job_key for each in read(run, template).workflows] == ["report-2024"] * 2


def test_a_retry_limit_may_be_written_with_a_point():
    plan = manifest(container("a", retryStrategy={"limit": 2.0}))
    assert read_content(json.dumps(plan)).only.templates[0].attempts == 3


def test_a_run_under_way_does_not_wait_for_an_omitted_task():
    tasks = [step("a", "work"), step("b", "work", depends="a.Failed"), step("c", "work", depends="a")]
    run = Run(manifest(dag("main", *tasks), WORK)).pod(".a", "work", 0, 10)
    run.node(".b", "Skipped", 10, 10, "Omitted")
    assert [task.id for task in run.read().only.tasks] == ["a", "c"]


def without_boundaries(run):
    for node in run.status["nodes"].values():
        node.pop("boundaryID", None)
    return run


def test_nodes_that_were_cut_down_to_a_few_fields_never_become_one_task():
    assert without_boundaries(etl_run()).read().only == etl_run().read().only
    nested = Run(manifest(dag("main", step("a", "inner")), steps("inner", [step("work")]), WORK))
    nested.node(".a", "Steps")
    nested.pod(".a[0].work", "work", 0, 5, within=".a").ended(6)
    assert "boundaryID" in without_boundaries(nested).read().fault.cause
