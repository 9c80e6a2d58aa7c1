import numpy as np

from tracehub.estimates.training.dataset import validation_split
from tracehub.estimates.training.evaluation import Evaluation


def test_the_newest_fifth_of_each_workspace_is_held_out():
    held_out = validation_split(np.arange(20) // 10, np.arange(20.0), np.arange(20))
    assert np.flatnonzero(held_out).tolist() == [8, 9, 18, 19]


def test_repeats_with_no_date_stay_on_one_side():
    held_out = validation_split(np.zeros(600), np.full(600, np.nan), np.arange(200).repeat(3)).reshape(-1, 3)
    assert (held_out == held_out[:, :1]).all()
    assert 0.15 < held_out.mean() < 0.25


def objection(ours, accounts, plans, **kind):
    evaluation = Evaluation()
    evaluation.add("error", {"model": ours, "current": np.full(len(ours), 0.5)}, accounts, plans, **kind)
    return evaluation.objection()


def test_the_gate_holds_back_only_a_model_that_is_clearly_worse():
    who = np.zeros(50, int), np.arange(50)
    assert "0.90, against 0.50 for the published snapshot" in objection(np.full(50, 0.9), *who, loss=True)
    assert objection(np.full(50, 0.55), *who, loss=True) is None
    assert objection(np.full(50, 0.9), *who, accuracy=True) is None
    assert objection(np.full(50, 0.1), *who, accuracy=True)


def test_neither_one_account_nor_one_plan_holds_a_model_back():
    accounts = np.minimum(np.arange(1000) // 20, 3)
    assert objection(np.where(accounts == 3, 1.0, 0.4), accounts, np.arange(1000), loss=True) is None
    assert objection(np.ones(1000), np.zeros(1000, int), np.zeros(1000, int), loss=True) is None
