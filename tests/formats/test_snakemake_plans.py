import json

import pytest

from tests.formats.engine_files import read_files, snakemake_job, snakemake_log
from tracehub.workflow.types import Requested

DOT = r"""Building DAG of jobs...
digraph snakemake_dag {
    node[shape=box, style=rounded];
	0[label = "merge", color = "0.00 0.6 0.85", style="rounded"];
	1[label = "align\nsample: liver", color = "0.53 0.6 0.85", style="rounded,dashed"];
	2[label = "align\nsample: lung", color = "0.53 0.6 0.85", style="rounded"];
	1 -> 0
	2 -> 0
}
"""
MERMAID = """---\ntitle: DAG\n---
flowchart TB
	id0[merge]
	id1[align - sample: liver]
	id2[align - sample: lung]
	id1 --> id0
	id2 --> id0
"""
NODES = [{"id": n, "value": {"jobid": n, "rule": rule}} for n, rule in enumerate(["merge", "align", "align"])]
D3 = json.dumps({"nodes": NODES, "edges": [{"u": 1, "v": 0}, {"u": 2, "v": 0}]})
DRY_RUN = snakemake_log(
    {"align": 2, "merge": 1},
    snakemake_job(1, "align", 0, output="a", threads=2, resources="mem_mb=<TBD>"),
    snakemake_job(2, "align", 0, output="b", threads=2, resources="mem_mib=64"),
    snakemake_job(0, "merge", 0, input="a, b"),
    opening="",
    ending="This was a dry-run (flag -n).\n",
)


@pytest.mark.parametrize("text", [DOT, MERMAID, D3, DRY_RUN])
def test_a_graph_or_a_dry_run_is_a_plan(text):
    plan = read_files({"plan": text}, in_folder=False).workflow
    assert (plan.status, plan.has_outcome, plan.edges_known) == ("planned", False, True)
    tasks = [(task.id, task.instances, task.parents) for task in plan.tasks]
    assert tasks == [("align", 2, []), ("merge", 1, ["align"])]


def test_a_dry_run_has_the_requests():
    assert read_files({"plan": DRY_RUN}).tasks["align"].requested == Requested(2, 64 * 2**20)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"nodes": NODES, "edges": []}),
        snakemake_log({"align": 2, "merge": 1}, opening="", ending=""),
        "Job counts:\n\tcount\tjobs\n\t2\talign\n\t1\tmerge\n\t3\n",
    ],
)
def test_a_plan_without_edges_says_so(text):
    read = read_files({"plan": text})
    assert {task.id: task.instances for task in read.workflow.tasks} == {"align": 2, "merge": 1}
    assert not read.workflow.edges_known
    assert "edges" in read.said("note")


def test_plans_that_lie_beside_a_run_are_not_taken_for_runs():
    log = snakemake_log({"merge": 1}, snakemake_job(0, "merge", 0, 5))
    read = read_files({".snakemake/log/2023-11-14T230000.1.snakemake.log": log, "dag": DOT, "dry": DRY_RUN})
    assert read.workflow.status == "succeeded"
    assert read.said("skipped").count("name it alone") == 2
