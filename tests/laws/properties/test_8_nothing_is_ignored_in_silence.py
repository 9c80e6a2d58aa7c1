import pytest

from tests.laws.checks import ask, figures
from tests.laws.pipelines import GIB, Pipeline, with_metadata, with_tasks
from tracehub import exports

SETTINGS = {
    "input_bytes": 600 * GIB,
    "samples": 96,
    "machine_count": 16,
    "cluster_cores": 8,
    "cluster_memory": 64 * GIB,
    "machine_type": "never-seen",
    "genome": "never-seen",
}


@pytest.mark.parametrize("known", [True, False], ids=["known pipeline", "unknown pipeline"])
def test_a_setting_changes_the_figures_or_is_named_in_a_warning(asker, pipeline, known):
    plan = with_tasks((pipeline if known else Pipeline(6)).plan(), input_bytes=None)
    usual = figures(ask(asker.person, plan))

    answers = {key: ask(asker.person, with_metadata(plan, **{key: value})) for key, value in SETTINGS.items()}

    unused = [key for key, answer in answers.items() if figures(answer) == usual]
    assert [key for key in unused if not any(key in warning for warning in answers[key].warnings)] == []


def test_a_plan_like_the_own_runs_has_nothing_to_warn_of(asker_with_runs, pipeline):
    assert ask(asker_with_runs.person, pipeline.plan()).warnings == []


def test_requests_that_were_kept_are_in_the_warnings_and_the_config(asker):
    plan = Pipeline(6).plan()

    answer = ask(asker.person, plan)

    assert any(task.memory.kept for task in answer.tasks)
    assert any("kept" in warning or "keep" in warning for warning in answer.warnings)
    comments = " ".join(exports.render("nextflow", plan, answer).text.replace("//", " ").split())
    assert all(warning in comments for warning in answer.warnings)
