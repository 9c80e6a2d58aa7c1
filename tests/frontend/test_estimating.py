import gzip
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.frontend.reading import dropped, nextflow_folder
from tests.people import work_off_queues
from tests.plans import GIB, run, runs, task
from tracehub import exports
from tracehub.traces.models import Trace, Upload
from tracehub.workflow.limits import MAX_METADATA_KEYS


def test_dropped_files_get_the_apis_answer_and_a_config_under_their_real_names(mine, owner):
    owner.upload(*runs(3))
    plan = run("next")

    page = mine.post("/estimate/", dropped({"plan.json": plan}))
    config = mine.client.post("/estimate/", page.hidden | {"download": "config"})
    answer = mine.client.post("/estimate/", page.hidden | {"download": "estimate"})

    assert "Runtime 10m" in page.text
    assert "withName: 'align'" in config.content.decode()
    assert "attachment" in config["Content-Disposition"]
    assert answer.json() == owner.send("POST", "estimates/?use_outcomes=true", plan).json()


def test_a_plan_is_not_kept_and_opens_only_in_its_own_workspace(mine, theirs):
    page = mine.post("/estimate/", dropped(nextflow_folder()))

    assert "SECRET_ALIGN" in page.text
    assert not Trace.objects.exists()
    assert not Upload.objects.exists()
    assert "SECRET" not in json.dumps(dict(mine.client.session))
    assert "read in another workspace" in theirs.post("/estimate/", {"plans": page.hidden["plans"]}).text
    assert "can no longer be read" in mine.post("/estimate/", {"plans": page.hidden["plans"][0][:-9]}).text


def test_a_larger_input_takes_longer(mine, owner):
    sized = [run(f"run-{size}", 600 * size, metadata={"input_bytes": size * 2**30}) for size in range(1, 9)]
    pk = owner.upload(*sized)["trace_ids"][1]

    def median(query):
        return mine.client.get(f"/estimate/{pk}/?download=estimate&{query}").json()["runtime_s"]["p50"]

    assert median("input_bytes=6GB") == pytest.approx(3 * median(""), rel=0.3)
    assert "Without your changes" in mine.get(f"/estimate/{pk}/?input_bytes=6GB").text


def test_another_input_size_reaches_what_each_task_needs(mine, owner):
    def sized(size):
        columns = {"runtime_s": [100 * size] * 2, "memory_peak": [size * GIB] * 2}
        align = task("align", instances=2, input_bytes=[size * GIB] * 2, measured=columns)
        return run(f"run-{size}", 100 * size, metadata={"input_bytes": 2 * size * GIB}, tasks=[align])

    pk = owner.upload(*map(sized, range(1, 13)))["trace_ids"][5]

    def memory(query):
        answer = mine.client.get(f"/estimate/{pk}/?download=estimate&{query}").json()
        return answer["tasks"][0]["memory"]["recommended"] / GIB

    assert 3 <= memory("input_bytes=6GB") < 6 <= memory("") < 10 <= memory("input_bytes=20GB")


def test_the_nearest_own_runs_are_those_of_the_nearest_input_size(mine, owner):
    sized = [run(f"run-{size}", metadata={"input_bytes": size * GIB}) for size in (1, 3, 4, 6, 9, 20, 50, 99)]
    ids = owner.upload(*sized)["trace_ids"]

    _source, *nearest = mine.get(f"/estimate/{ids[-1]}/?input_bytes=4GB").trace_ids

    assert nearest[:4] == [ids[2], ids[1], ids[3], ids[4]]


def test_a_change_that_the_plan_has_no_room_for_is_refused_with_the_cause(mine, owner):
    (pk,) = owner.upload(run(metadata={f"key{number}": 1 for number in range(MAX_METADATA_KEYS)}))[
        "trace_ids"
    ]

    assert (
        "The plan cannot take this: more than the limit" in mine.get(f"/estimate/{pk}/?machine_count=2").text
    )


def test_the_run_after_an_unfinished_one_has_no_finished_task(mine, owner):
    going = run(runtime_s=None, status="running", tasks=[task("trim"), {"id": "align", "parents": ["trim"]}])
    (pk,) = owner.upload(going)["trace_ids"]

    answer = mine.client.get(f"/estimate/{pk}/?download=estimate").json()

    assert [each["finished"] for each in answer["tasks"]] == [False, False]


def test_the_config_follows_the_chosen_engine_and_caps(mine):
    (pk,) = mine.upload({"run.json": run(engine="custom")})

    config = mine.get(f"/estimate/{pk}/?download=config&engine=slurm&memory=100MB").html

    assert "--mem=100M" in config
    assert "job-name=trim" in config


def test_only_the_configs_that_fit_the_engine_are_offered(mine):
    pages = {
        engine: mine.post("/estimate/", dropped({"run.json": run(engine=engine)}))
        for engine in ("nextflow", "pegasus", "custom")
    }

    offered = {engine: {each["value"] for each in page.find("option")} for engine, page in pages.items()}
    assert offered["nextflow"] & set(exports.ENGINES) == {"nextflow"}
    assert offered["custom"] >= {"nextflow", "snakemake", "slurm"}
    assert not pages["pegasus"].find("pre", id="config-text")
    assert "There is no config for pegasus" in pages["pegasus"].text


def test_the_table_obeys_the_caps_that_the_config_obeys(mine):
    (pk,) = mine.upload(nextflow_folder())

    page = mine.get(f"/estimate/{pk}/?memory=100MB")

    table = page.text[page.text.index("Time limit Evidence") : page.text.index("Figures are for")]
    assert table.count("100 MiB") == 3
    assert "100.MB" in page.text


def test_a_cap_that_cannot_be_read_gives_no_config(mine):
    (pk,) = mine.upload(nextflow_folder())

    for cap, cause in (("memory=64", "write it with a unit"), ("runtime_s=5s", "at least a minute")):
        page = mine.get(f"/estimate/{pk}/?download=config&{cap}")
        assert cause in page.text[page.text.index("There is no config until") :]
        assert [field["name"] for field in page.find("input", autofocus=None)] == [cap.partition("=")[0]]
        assert "withName" not in page.text


def test_without_real_names_there_is_no_config_and_the_page_says_why(mine, theirs, owner):
    (pk,) = owner.upload(run())["trace_ids"]

    assert "only pseudonyms" in mine.get(f"/estimate/{pk}/?download=config").text
    assert "neutral labels" in theirs.get(f"/estimate/{pk}/?download=config").text


def test_an_empty_hub_invents_no_number(mine):
    page = mine.post("/estimate/", dropped(nextflow_folder()) | {"plan_only": "on"})

    assert "Runtime Unknown" in page.text
    assert "no evidence" in page.text
    assert "8 GiB kept" in page.text


@pytest.mark.parametrize(("visibility", "tool_names"), [("private", {}), ("shared", {"tool_names": "on"})])
def test_one_click_stores_a_dropped_run_as_an_upload_of_its_files_would(mine, owner, visibility, tool_names):
    form = mine.post("/estimate/", dropped(nextflow_folder())).hidden

    mine.post("/estimate/", form | {"store": "1", "visibility": visibility} | tool_names)
    work_off_queues()

    (stored,) = owner.traces()
    assert stored["visibility"] == visibility
    assert "SECRET_ALIGN" in mine.get(f"/traces/{stored['id']}/").text
    assert ('"tool"' in mine.get(f"/traces/{stored['id']}/trace.json").html) == bool(tool_names)
    assert mine.upload(nextflow_folder(), visibility=visibility) == [stored["id"]]


def test_nothing_is_stored_without_a_choice_of_who_may_see_it(mine):
    form = mine.post("/estimate/", dropped(nextflow_folder())).hidden

    assert "required" in mine.post("/estimate/", form | {"store": "1"}).text
    assert not Upload.objects.exists()


def test_files_without_a_plan_are_refused_with_the_cause(mine):
    cut = SimpleUploadedFile("plan.json.gz", gzip.compress(json.dumps(run()).encode())[:12])

    assert "Unknown format" in mine.post("/estimate/", dropped({"notes.txt": "hello"})).text
    assert "No workflow was found" in mine.post("/estimate/", {"files": cut}).text


def test_files_past_the_limit_are_refused(mine, monkeypatch):
    monkeypatch.setattr("tracehub.estimates.form_state.MAX_FILES_BYTES", 100)

    assert "limit of 100 B" in mine.post("/estimate/", dropped(nextflow_folder())).text


def test_estimates_are_throttled(mine, owner, settings):
    (pk,) = owner.upload(run())["trace_ids"]
    settings.RATES_PER_MINUTE = settings.RATES_PER_MINUTE | {"estimate": 0}

    assert mine.client.get(f"/estimate/{pk}/").status_code == 429
    assert mine.post("/estimate/", dropped(nextflow_folder())).status == 429
