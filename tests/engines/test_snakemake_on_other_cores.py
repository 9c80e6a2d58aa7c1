from itertools import permutations

import pytest

from tests.asking import answer, own
from tests.engines.installed import needs
from tests.engines.sleeping import read_run, run_sleepers, runs_by_cores
from tracehub.workflow.metadata import with_typed

pytestmark = needs("snakemake")

JOBS = {"seconds": 2, "samples": 10}
CLOCK = 2  # a log's times are whole seconds, at both ends of a run


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return runs_by_cores(tmp_path_factory.mktemp("sleepers"), **JOBS)


def test_one_run_predicts_those_on_other_cores(runs):
    for seen, asked in permutations(runs, 2):
        expected = answer(with_typed(runs[seen], {"cluster_cores": asked}), own(runs[seen])).runtime_s.p50

        # What the clock lost in a short run grows with the prediction.
        clock = CLOCK * max(expected / runs[seen].runtime_s, 1)
        assert expected == pytest.approx(runs[asked].runtime_s, rel=0.15, abs=clock), (seen, asked)


def test_a_dry_runs_cores_count(runs, tmp_path):
    (tmp_path / "dry.log").write_text(run_sleepers(tmp_path / "work", 4, "--dry-run", **JOBS))
    plan = read_run(tmp_path / "dry.log")

    assert (plan.status, plan.metadata["cluster_cores"]) == ("planned", 4)
    assert answer(plan, own(runs[1])).runtime_s.p50 == pytest.approx(runs[4].runtime_s, rel=0.15, abs=CLOCK)
