import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.frontend.reading import dropped
from tests.plans import GIB, per_sample_run


@pytest.fixture
def page(mine):
    return mine.post("/estimate/", dropped({"run.json": per_sample_run()}))


def test_the_what_if_form_gives_the_answer_of_the_same_keys_in_rest(mine, owner, page):
    typed = {"samples": "40", "cluster_cores": "80", "cluster_memory": "128 GB"}
    answer = mine.client.post("/estimate/", page.hidden | typed | {"download": "estimate"}).json()

    keys = {"samples": 40, "cluster_cores": 80, "cluster_memory": 128 * GIB}
    plan = per_sample_run() | {"metadata": keys, "original_metadata": {"samples": 8}}
    assert answer == owner.send("POST", "estimates/?use_outcomes=true", plan).json()
    assert answer["runtime_s"]["p50"] == pytest.approx(5.2 * 3600, rel=0.1)


def test_no_memory_at_all_is_marked_and_the_other_changes_stand(mine, page):
    changed = mine.post("/estimate/", page.hidden | {"samples": "40", "cluster_memory": "0 GB"})

    assert "This must be more than 0." in changed.text
    assert "Without your changes" in changed.text


TABLE = "machine_type\tprice_per_hour\tcores\tmemory\n<b>large\t1,50\t16\t64\nsmall\t0,1\t4\t8\n"


def test_a_dropped_run_leads_on_to_a_chart_of_time_against_cost_with_the_apis_answer(mine, owner, page):
    assert page.find("button", formaction="/cost/")
    form = mine.post("/cost/", page.hidden | {"samples": "8"}).hidden | {"machines": TABLE, "deadline": "2h"}

    compared = mine.post("/cost/", form)

    machines = [
        {"machine_type": "<b>large", "price_per_hour": 1.5, "cores": 16, "memory": 64 * GIB},
        {"machine_type": "small", "price_per_hour": 0.1, "cores": 4, "memory": 8 * GIB},
    ]
    body = {"plan": per_sample_run(), "machines": machines, "deadline_s": 7200}
    answer = owner.send("POST", "costs/?use_outcomes=true", body).json()
    assert mine.client.post("/cost/", form | {"download": "costs"}).json() == answer
    assert answer["advice"] in compared.text
    assert "align cannot fit" in compared.text
    assert len(compared.find("circle", **{"class": "dot"})) == len(answer["choices"]) - 1
    assert len(compared.find("circle", **{"class": "chosen"})) == 1
    assert "<b>large" not in compared.html


def test_a_tables_file_is_carried_on_as_text_and_a_fault_in_it_is_marked(mine, owner):
    (pk,) = owner.upload(per_sample_run())["trace_ids"]

    compared = mine.post(f"/cost/{pk}/", {"table": SimpleUploadedFile("prices.tsv", TABLE.encode())})
    faulty = mine.post(f"/cost/{pk}/", {"machines": TABLE + "huge\task"})

    assert "small,0.1,,4,8 GiB" in compared.text
    assert "Take 1 x <b>large" in compared.text
    assert "Line 4: price_per_hour must be" in faulty.text
    assert not faulty.find("table", id="choices")


def test_the_cost_page_starts_from_files_too(mine):
    assert mine.get("/cost/").find("input", name="files")
    assert mine.post("/cost/", dropped({"run.json": per_sample_run()})).find("textarea", name="machines")
    assert "No workflow was found" in mine.post("/cost/", dropped({"notes.txt": "hello"})).text


def test_a_workflow_that_is_asked_about_by_name_has_a_schedule_and_costs_too(mine, owner):
    owner.upload(per_sample_run(metadata={"workflow": "priced"}))
    assert "Expected schedule" in mine.get("/estimate/workflow/?workflow=priced&samples=16").text

    form = mine.get("/cost/workflow/?workflow=priced").hidden | {"machines": TABLE}

    assert "Take 1 x <b>large" in mine.post("/cost/workflow/", form).text


def test_the_page_says_what_limits_the_run_and_what_the_config_gains_and_draws_the_schedule(mine, page):
    changed = mine.post("/estimate/", page.hidden | {"samples": "16", "cluster_cores": "8"})

    assert "Limited by cores, held most by align." in changed.text
    assert "As requested As recommended Runtime 8h" in changed.text
    assert "The cluster: 8" in changed.text
    assert len(changed.find("rect", **{"class": "bar critical"})) == 1
    assert changed.find("rect", **{"class": "held"})


def test_the_schedule_of_a_huge_run_is_no_larger_to_draw(mine, page):
    changed = mine.post("/estimate/", page.hidden | {"samples": "1000000", "cluster_cores": "4000"})

    assert 0 < len(changed.find("rect", **{"class": "held"})) <= 240
