import json

import msgspec
import pytest

from tests import plans
from tracehub import exports
from tracehub.client import Client, ClientError, estimates


@pytest.fixture
def past_run(tracehub, proxy, write, runs):
    (run,) = runs(1)
    path = write([run])
    tracehub("upload", path, "--wait", "--private")
    return run, path


def test_one_past_run_gives_an_estimate_under_the_real_names(tracehub, past_run):
    run, path = past_run
    (estimate,) = tracehub("estimate", path, "--json").records
    assert estimate["run_id"] == run.run_id
    assert [task["id"] for task in estimate["tasks"]] == [task.id for task in run.tasks]
    assert estimate["runtime_s"]["p10"] <= run.runtime_s <= estimate["runtime_s"]["p90"]
    table = tracehub("estimate", path).stdout
    assert all(text in table for text in [estimate["basis"], *(task.id for task in run.tasks)])


def test_a_larger_input_size_raises_the_memory_of_tasks_that_list_their_inputs(tracehub, past_run):
    run, path = past_run
    usual, larger = (
        tracehub("estimate", path, "--json", f"--meta=input_bytes={size}").records[0]["tasks"][0]["memory"]
        for size in (run.metadata["input_bytes"], 5 * run.metadata["input_bytes"])
    )
    assert larger["recommended"] > 1.2 * usual["recommended"]


def test_a_config_that_sizes_nothing_says_what_to_do(tracehub, proxy, write, past_run):
    unknown = write([{"tasks": [{"id": "never run"}]}], "plan.json")
    assert "Give a finished run too" in tracehub("estimate", unknown, "--as", "nextflow").stderr
    assert tracehub("estimate", past_run[1], "--as", "nextflow").stderr == ""


def test_outcomes_are_sent_only_where_they_are_to_count(tracehub, proxy, write, runs):
    path = write(runs(1))
    for options in ([], ["--as", "nextflow"]):
        tracehub("estimate", path, "--plan-only", *options)
    with Client() as client:
        client.estimate(path)
        list(client.answers(path))
    assert [
        b"measured" in sent.body or b"start_offset_s" in sent.body for sent in proxy.posts("estimates")
    ] == [False] * 4


def test_a_run_at_hand_leaves_the_machine_without_its_names(tracehub, proxy, write):
    run = plans.run("SECRET-run", names=("SECRET_A", "SECRET_B"), job_key="SECRET-user")
    run["tasks"][0] |= {"tool": "SECRET_TOOL"}
    run["tasks"][0]["measured"]["execution_id"] = ["SECRET-hash"]
    tracehub("estimate", write([run]), "--meta", "machine_count=2")
    tracehub("report", write([run]))
    with Client() as client:
        client.estimate(run, use_outcomes=True)
        client.estimate(run | {"past_runs": [run]})
        client.upload(run | {"past_runs": [run]}, private=True)
    assert sum(b"memory_peak" in sent.body for sent in proxy.posts("estimates")) == 4
    assert not any(
        b"secret" in sent.body.lower() for sent in proxy.posts("estimates") + proxy.posts("uploads")
    )


def test_the_table_fits_80_columns_without_the_prefix_of_every_name(tracehub, proxy, write, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    steps = ["TRIM", "ALIGN_AND_SORT:A_VERY_LONG_SUBWORKFLOW:WITH_A_VERY_LONG_PROCESS"]
    asked = {"cpu_cores": 12, "memory": 72 * plans.GIB, "runtime_s": 57_600}
    plan = {
        "tasks": [{"id": f"LAB_FLOW:FLOW:{step}", "instances": 1200, "requested": asked} for step in steps]
    }
    lines = tracehub("estimate", write([plan])).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    named = [line.split()[0] for line in lines if line.startswith(("TRIM", "ALIGN", "WITH", "LAB"))]
    assert named == ["TRIM", "WITH_A_VERY_LONG_PROCESS"]
    assert sum("72 GiB" in line and "evidence: none" in line for line in lines) == 2


@pytest.mark.parametrize(("count", "batches"), [(3, 0), (70, 2)])
def test_answers_keep_the_order_of_the_input(
    tracehub, proxy, write, runs, cyclic, monkeypatch, count, batches
):
    monkeypatch.setattr(estimates, "BATCH_PLANS", 30)
    first, *rest = runs(count)
    records = tracehub("estimate", write([first, cyclic, *rest]), "--json").records
    assert [record["run_id"] for record in records] == [first.run_id, "loop", *(run.run_id for run in rest)]
    assert "cycle" in records[1]["error"]
    assert [record["tasks"][-1]["id"] for record in records[2:]] == [run.tasks[-1].id for run in rest]
    assert len(proxy.posts("estimate-batches")) == batches
    assert sum(seen.method == "DELETE" for seen in proxy.seen) == batches


def test_many_estimates_make_a_row_each(tracehub, proxy, write, runs):
    many = runs(25)
    rows = tracehub("estimate", write(many)).stdout.splitlines()[2:]
    assert [row.split()[0] for row in rows] == [run.run_id for run in many]


def test_a_plan_that_the_hub_refuses_costs_no_other(tracehub, proxy, write, runs):
    first, second = runs(2)
    proxy.spoil("estimates", (413, {}))
    refused, answered = tracehub("estimate", write([first, second]), "--json").records
    assert (refused["run_id"], set(refused)) == (first.run_id, {"run_id", "error"})
    assert answered["run_id"] == second.run_id
    proxy.spoil("estimates", (413, {}))
    assert "no valid workflow" in tracehub("estimate", write([first]), exit_code=1).stderr


def test_a_config_has_the_real_names_and_the_caps(tracehub, past_run):
    run, path = past_run
    config = tracehub("estimate", path, "--as", "nextflow").stdout
    assert all(task.id in config for task in run.tasks)
    for cap in (["--max-cpus", "1"], ["--max-memory", "1GB"], ["--max-time", "2m"]):
        assert tracehub("estimate", path, "--as", "nextflow", *cap).stdout != config


def test_a_config_for_another_engine_is_refused(tracehub, proxy, write):
    plans = [{"engine": engine, "tasks": [{"id": f"of_{engine}"}]} for engine in ("spark", "slurm")]
    refused = tracehub("estimate", write(plans), "--as", "nextflow", exit_code=1)
    assert "does not fit a run of slurm: ask for slurm" in refused.stderr
    mixed = tracehub("estimate", write(plans), "--as", "slurm")
    assert ("of_slurm" in mixed.stdout, "of_spark" in mixed.stdout, "spark" in mixed.stderr) == (
        True,
        False,
        True,
    )


def test_a_report_recommends_less_than_was_requested(tracehub, past_run):
    (report,) = tracehub("report", past_run[1], "--json").records
    memory = report["tasks"][0]["memory"]
    assert memory["used"] <= memory["recommended"] < memory["requested"]


def test_the_client_says_why_it_cannot_estimate_one_plan(proxy, runs, write, cyclic):
    with Client() as client:
        for plan, cause in ((cyclic, "cycle"), (write(runs(2)), "several"), ("gone.json", "No such file")):
            with pytest.raises(ClientError, match=cause):
                client.estimate(plan)


def test_others_runs_of_a_tool_count_though_the_plan_sends_no_name(tracehub, proxy, write, hub):
    with Client(hub.url, hub.create_user().token) as other:
        other.upload(plans.run(tasks=[plans.task("theirs", tool="Rare_Tool")]), tool_names=True, wait=True)
    (estimate,) = tracehub(
        "estimate", write([{"tasks": [{"id": "a", "tool": "RARE_TOOL"}]}]), "--json"
    ).records
    assert estimate["tasks"][0]["evidence"] == "tool"
    assert b"rare_tool" not in proxy.posts("estimates")[0].body.lower()


def test_of_the_input_only_its_count_and_size_are_sent(tracehub, proxy, past_run, tmp_path):
    reads = [tmp_path / f"patient{number}_R{read}.fq" for number in range(3) for read in (1, 2)]
    for path in reads:
        path.write_text("ACGT" * 250)
    result = tracehub("estimate", past_run[1], "--input", *reads, "--json")
    assert "3 samples" in result.stderr
    (sent,) = proxy.posts("estimates")
    assert json.loads(sent.body)["metadata"].items() >= {("samples", 3), ("input_bytes", 6000)}
    assert b"patient" not in sent.body
    assert "gone.fq" in tracehub("estimate", past_run[1], "--input", "gone.fq", exit_code=1).stderr


def test_a_workflows_name_and_a_sheet_give_one_answer_in_the_command_and_in_python(
    tracehub, proxy, write, runs, tmp_path
):
    (run,) = runs(1)
    tracehub("upload", write([run]), "--wait", "--private", "--task-names")
    for name in "abc":
        (tmp_path / f"{name}.fq").write_text("ACGT")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("sample,fastq_1\na,a.fq\nb,b.fq\nc,c.fq\n")
    name = run.metadata["workflow"]
    asking = ("estimate", "--workflow", name, "--input", sheet)
    with Client() as client:
        estimate = client.estimate_workflow(name, inputs=sheet)
        assert name in [known.name for known in client.workflows()]
    assert max(task.instances for task in estimate.plan.tasks) == 3
    assert tracehub(*asking, "--json").records == [json.loads(msgspec.json.encode(estimate))]
    assert run.tasks[0].id in tracehub(*asking).stdout
    configured = tracehub(*asking, "--as", "nextflow")
    assert configured.stdout == exports.render("nextflow", estimate.plan, estimate).text
    assert "Runtime" in configured.stderr
    assert f"Did you mean: {name}" in tracehub("estimate", "--workflow", f"{name}x", exit_code=1).stderr
    assert "--workflow" in tracehub("estimate", exit_code=2).stderr


def test_with_a_path_the_workflows_name_is_only_its_metadata(tracehub, proxy, past_run):
    tracehub("estimate", past_run[1], "--workflow", "renamed", "--json")
    assert json.loads(proxy.posts("estimates")[0].body)["metadata"]["workflow"] == "renamed"
