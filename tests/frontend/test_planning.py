import pytest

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
