import json
import math
import os

from examples.running import run_snakemake, write_texts
from tests.docs.pages import block
from tests.engines.installed import needs
from tests.formats.engine_files import read_folder
from tests.running_hub import free_port

pytestmark = needs("snakemake")

SNAKEFILE = """
rule copy:
    output: "copies/{name}.txt"
    shell: "echo {wildcards.name} > {output}"
"""


def test_the_second_run_has_the_recommended_values_in_force(hub, tmp_path):
    user = hub.create_user()
    write_texts(tmp_path / "data", [2_000_000, 3_000_000])
    run_snakemake(tmp_path)
    first = read_folder(tmp_path)
    assert first.parents == {
        "compress": [],
        "count_pairs": [],
        "merge_counts": ["count_pairs"],
        "rank": ["merge_counts"],
        "all": ["compress", "rank"],
    }
    sizes = sorted(text.stat().st_size for text in (tmp_path / "data").iterdir())
    assert sorted(first.tasks["count_pairs"].input_bytes) == sizes

    uploaded = user.tracehub("upload", tmp_path, "--wait", "--json")
    assert json.loads(uploaded.stdout)["accepted"] == 1, uploaded.stderr
    estimate = json.loads(user.tracehub("estimate", tmp_path, "--json").stdout)
    profile = tmp_path / "profiles" / "tracehub"
    profile.mkdir(parents=True)
    (profile / "config.yaml").write_text(user.tracehub("estimate", tmp_path, "--as", "snakemake").stdout)

    run_snakemake(tmp_path, "--forceall", "--workflow-profile", str(profile))
    _, second = read_folder(tmp_path).workflows
    assert second.status == "succeeded"
    granted = {task.id: task for task in second.tasks}
    for advice in (task for task in estimate["tasks"] if task["id"] in ("count_pairs", "merge_counts")):
        task, before = granted[advice["id"]], first.tasks[advice["id"]]
        with_overhead = (math.ceil(advice["memory"]["recommended"] / 1e6) + 250) * 1e6
        assert task.requested.memory == min(with_overhead, before.requested.memory)
        assert task.requested.runtime_s == math.ceil(advice["runtime_s"]["recommended"] / 60) * 60
        assert task.requested.cpu_cores == (advice["cpu"]["recommended"] or before.requested.cpu_cores)
        assert max(task.measured.memory_peak) < task.requested.memory < before.requested.memory


def run_with_recipes(workdir, environment):
    snakefile = workdir / "Snakefile"
    recipes = (block("engines.md", words).text for words in ("for each in", "onsuccess"))
    snakefile.write_text(SNAKEFILE + "".join(recipes))
    return run_snakemake(workdir, "copies/a.txt", snakefile=snakefile, environment=environment)


def test_the_recipes_measure_every_rule_and_upload_the_run(hub, tmp_path):
    user = hub.create_user()
    run_with_recipes(tmp_path, user.environment)
    assert read_folder(tmp_path).workflow.sampled_peaks
    again = json.loads(user.tracehub("upload", tmp_path, "--wait", "--json").stdout)
    assert (again["accepted"], again["duplicates"]) == (0, 1)


def test_a_hub_that_is_down_does_not_fail_the_pipeline(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    homes = {f"XDG_{kind}_HOME": str(tmp_path / ".home") for kind in ("CONFIG", "CACHE", "STATE", "DATA")}
    printed = run_with_recipes(tmp_path, os.environ | homes | {"TRACEHUB_URL": url, "TRACEHUB_TOKEN": "none"})
    assert url in printed
    assert read_folder(tmp_path).workflow.status == "succeeded"
