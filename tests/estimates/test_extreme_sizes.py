import math

from tests.plans import run, task


def test_an_input_far_beyond_any_seen_still_gets_a_finite_recommendation(owner):
    def sized(run_id, size, memory):
        return run(run_id, tasks=[task("only", memory=memory, input_bytes=[size])])

    owner.upload(*[sized(f"run-{step}", step * 1e-300, step**3 * 2**30) for step in range(1, 7)])
    plan = sized("next", 1e18, 0)
    plan["tasks"][0]["requested"] = {"memory": 2**30}
    memory = owner.estimate(plan)["tasks"][0]["memory"]
    assert 216 * 2**30 <= memory["recommended"] < math.inf
    assert memory["expected"] <= memory["recommended"]
