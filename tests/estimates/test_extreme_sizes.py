import math

from tests.plans import run, task


def test_an_input_far_beyond_any_seen_still_gets_a_finite_recommendation(owner):
    def sized(run_id, size, memory):
        return run(run_id, tasks=[task("only", memory=memory, input_bytes=[size])])

    owner.upload(*[sized(f"run-{step}", step * 1e-300, step**3 * 2**30) for step in range(1, 7)])
    recommended = owner.estimate(sized("next", 1e18, 0))["tasks"][0]["memory"]["recommended"]
    assert 216 * 2**30 <= recommended < math.inf
