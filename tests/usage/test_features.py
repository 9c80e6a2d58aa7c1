from math import log
from random import Random

import numpy as np
import pytest

from encoders.dag_transformer import inputs
from encoders.dag_transformer.columns import is_finished
from encoders.dag_transformer.features import plan_features, progress_features
from encoders.dag_transformer.masking import mask_at_random, sample_tasks
from encoders.dag_transformer.retrieval import NONE, RetrievalIndex
from tests.usage.making import GB, HEAVY, LIGHT, MIDDLING, ask, chain, job, jobs, task
from tracehub.estimates.learned.usage_columns import as_graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Workflow


def packed(*runs):
    return as_graphs(map(Graph, runs))


def test_features_match_values_worked_out_by_hand():
    tasks = [task("a", "", (1, GB, 10), 2), task("b", "", (4, GB, 40), 8), task("c"), task("d", "a b c")]
    features = {
        name: values[3] for name, values in inputs.all_features(packed(Workflow(tasks=tasks))).items()
    }
    assert features["sum instances of parents"] == pytest.approx(log(1 + 11))
    assert features["mean cpu mean of parents"] == pytest.approx(log(2))
    assert features["mean cpu mean of slowest parent"] == pytest.approx(log(4))
    assert features["wait over the quickest parent"] == pytest.approx(log(4))
    assert features["mean finished of run"] == 0.5


def test_a_plan_that_has_not_begun_has_no_progress_even_beside_one_that_has():
    graphs = packed(chain(None, None, None), chain(LIGHT, None))
    progress = progress_features(graphs, plan_features(graphs))
    assert [name for name, values in progress.items() if not np.isnan(values[:3]).all()] == []


def test_a_masked_run_shows_nothing_of_the_tasks_to_come_nor_of_their_children():
    masked, to_come = mask_at_random(packed(*jobs(50)), np.random.default_rng(0))
    assert not is_finished(masked.nodes)[to_come].any()
    assert to_come[masked.children[to_come[masked.parents]]].all()
    assert 0.3 < to_come.mean() < 0.8


def test_one_huge_run_leaves_most_of_the_sample_to_the_others():
    graphs = packed(*jobs(100), Workflow(tasks=[task(str(at), "", LIGHT) for at in range(3000)]))
    tasks = np.concatenate(sample_tasks(graphs, np.ones(len(graphs.nodes), bool), 100_000))
    assert (graphs.owners[tasks] < 100).sum() > (graphs.owners[tasks] == 100).sum()


def test_in_training_a_task_retrieves_its_like_from_other_runs_alone():
    graphs = packed(*[chain(LIGHT, MIDDLING, HEAVY)] * 4)
    found = RetrievalIndex.of(graphs, np.ones(12, bool)).search_out_of_fold(graphs)
    assert set(found[4].tolist()) == {NONE, 1, 7, 10}


def test_a_new_feature_leaves_a_stored_models_answers_as_they_were(model, monkeypatch):
    plan = job(Random(0))
    before = ask(plan, model)
    monkeypatch.setattr(
        inputs, "plan_features", lambda graphs: {"new": graphs.owners} | plan_features(graphs)
    )
    np.testing.assert_equal(ask(plan, model), before)
