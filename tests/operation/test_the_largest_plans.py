import pytest

from tests.people import refresh
from tests.plans import runs, task

SIZE = 5000
SHAPES = {
    "chain": [task("step 0!"), *(task(f"step {n}!", f"step {n - 1}!") for n in range(1, SIZE))],
    "fan": [task("split"), *(task(f"part {n}!", "split") for n in range(SIZE))],
}


def test_a_long_chain_and_a_wide_fan_get_estimates_from_the_models(owner, outsider):
    outsider.upload(*runs(10))
    refresh()
    for shape, tasks in SHAPES.items():
        runtime_s = 110 * SIZE if shape == "chain" else 900
        plan = {"engine": "nextflow", "run_id": shape, "runtime_s": runtime_s, "tasks": tasks}
        unseen = owner.estimate(plan)
        assert (len(unseen["tasks"]), unseen["novel"]) == (len(tasks), True)
        assert unseen["tasks"][-1]["memory"]["class"] is None
        owner.upload(plan)
        assert owner.estimate(plan)["runtime_s"]["p50"] == pytest.approx(runtime_s, rel=0.1)
