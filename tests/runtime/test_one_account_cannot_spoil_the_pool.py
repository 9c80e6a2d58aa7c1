import numpy as np
import pytest

from tests.asking import stored
from tests.laws.pipelines import Pipeline, as_dag_file
from tests.runtime.making import ask, chain, past, train
from tracehub.estimates.methods.pooling import account_weights

HONEST = [[chain(100)], [chain(112)], [chain(125)]]
OWN = [run for runs in HONEST for run in runs]


def live(*by_account):
    return [run for account, runs in enumerate(by_account) for run in past(runs[-200:], account)]


@pytest.fixture(scope="module", params=[1, 150, 50_000])
def flood(request):
    false_runs = [chain(request.param)] * 10_000
    return false_runs, train(*HONEST, false_runs)[0]


def test_three_own_runs_hold_the_median(flood):
    false_runs, model = flood
    estimate = ask(chain(), model, own=OWN, shared=live(false_runs))
    assert estimate.runtime_s.p50 == pytest.approx(112, rel=0.05)


def test_three_honest_accounts_hold_the_median_and_the_cluster(flood):
    false_runs, model = flood
    estimate = ask(chain(), model, shared=live(*HONEST, false_runs))
    assert estimate.runtime_s.p50 == pytest.approx(112, rel=0.08)
    assert estimate.cluster.median_runtime_s == pytest.approx(112, rel=0.08)


def test_false_runs_with_the_plans_very_metadata_gain_nothing():
    honest = [[chain(100, input_bytes=size)] for size in (0.9e9, 1e9, 1.1e9)]
    plan = chain(input_bytes=2e9)
    before = ask(plan, shared=live(*honest)).runtime_s.p50
    after = ask(plan, shared=live(*honest, [chain(9000, input_bytes=2e9)] * 200)).runtime_s.p50
    assert after == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("false", [{"samples": 100}, {"samples": 1}, {"time": 0.01}])
def test_a_flood_does_not_decide_how_much_a_dag_file_runs(false):
    pipeline = Pipeline(1)
    honest = [stored(pipeline.run(account), account) for account in (1, 2, 3)]
    flood = [stored(pipeline.run(4, **false), 4)] * 300
    before, after = (ask(as_dag_file(pipeline.plan()), shared=runs) for runs in (honest, flood + honest))
    assert after.runtime_s.p50 == pytest.approx(before.runtime_s.p50, rel=0.1)
    assert after.core_hours.p50 == pytest.approx(before.core_hours.p50, rel=0.1)


def test_a_sole_contributor_is_believed():
    runs = [chain(runtime) for runtime in (480, 500, 520)]
    assert ask(chain(), shared=live(runs)).runtime_s == ask(chain(), own=runs).runtime_s


def test_an_account_weighs_no_more_than_its_plans_median_account():
    accounts = np.array([7, 7, 7, 7, 8, 8, 9, 7, 7])
    plans = np.array([1, 1, 1, 1, 1, 1, 1, 2, 2])
    assert account_weights(accounts, plans).tolist() == [0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 1]
