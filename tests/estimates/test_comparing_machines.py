import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.people import refresh
from tests.plans import GIB, per_sample_run, run
from tracehub.estimates.methods.distribution import Distribution
from tracehub.workflow.cost import SURE, format_chance

HOUR = 3600
NODE = {"machine_type": "node", "price_per_hour": 2, "cores": 16, "memory": 64 * GIB}
LARGER = per_sample_run() | {"metadata": {"samples": 64}, "original_metadata": {"samples": 8}}


@pytest.fixture
def compare(owner):
    def ask(plan, *machines, status=200, **fields):
        response = owner.send(
            "POST", "costs/?use_outcomes=true", {"plan": plan, "machines": machines} | fields
        )
        assert response.status_code == status, response.content
        return response.json()

    return ask


def taken(answer):
    return [
        (each["machine_type"], each["machine_count"]) for each in answer["choices"] if each["recommended"]
    ]


def job(machine_type, count, size):
    """Synthetic: its work spreads over the machines, and `fast` ones do it twice as quickly."""
    seconds = 300 + size * 3600 / count / (2 if machine_type == "fast" else 1)
    metadata = {
        "workflow": "spread",
        "machine_type": machine_type,
        "machine_count": count,
        "slots": 8 * count,
        "input_bytes": size * GIB,
    }
    tasks = [{"id": "job", "runtime_s": seconds}]
    return run(f"{machine_type}-{count}-{size}", seconds, engine="spark", metadata=metadata, tasks=tasks)


@pytest.fixture
def jobs(owner):
    owner.upload(
        *[job(kind, count, size) for kind in ("slow", "fast") for count in (2, 4, 8) for size in (2, 4, 8)]
    )
    return job("slow", 2, 6) | {"status": "planned"}


def test_a_choice_has_the_runtime_of_an_estimate_with_the_same_keys_and_costs_its_machines_hours(
    owner, compare
):
    (choice,) = compare(LARGER, NODE | {"machine_count": 4})["choices"]

    keys = {"machine_type": "node", "machine_count": 4, "machine_cores": 16, "machine_memory": 64 * GIB}
    keys |= {"samples": 64, "cluster_cores": 64, "cluster_memory": 256 * GIB}
    estimate = owner.send("POST", "estimates/?use_outcomes=true", LARGER | {"metadata": keys}).json()
    assert choice["runtime_s"] == estimate["runtime_s"]
    assert 4 * HOUR < choice["runtime_s"]["p50"] < 5.5 * HOUR  # four waves of an hour
    assert choice["cost"] == pytest.approx(4 * 2 * choice["runtime_s"]["p50"] / HOUR, rel=1e-3)
    assert choice["meets_deadline"] is None


def test_with_no_count_the_fewest_machines_that_are_sure_of_the_deadline_are_found(compare):
    every = compare(LARGER, *[NODE | {"machine_count": count} for count in range(1, 17)], deadline_s=6 * HOUR)
    searched = compare(LARGER, NODE, deadline_s=6 * HOUR)

    sure = [each for each in every["choices"] if each["meets_deadline"] >= SURE]
    assert taken(every) == [("node", min(sure, key=lambda each: each["cost"])["machine_count"])]
    assert sure[0]["machine_count"] in [each["machine_count"] for each in searched["choices"]]
    assert all(each["runtime_s"]["p90"] <= 6 * HOUR for each in sure)
    assert "its cores are taken to be as fast" in searched["advice"]


def test_where_no_choice_is_sure_none_is_recommended_and_the_likeliest_is_named(compare):
    answer = compare(LARGER, NODE | {"machine_count": 2}, NODE | {"machine_count": 4}, deadline_s=4 * HOUR)

    assert taken(answer) == []
    assert "No choice is 90% sure to finish within 4h. The likeliest is 4 x node" in answer["advice"]


def test_a_limit_on_cores_bounds_the_counts_that_are_tried(compare):
    assert [each["machine_count"] for each in compare(LARGER, NODE, max_cores=48)["choices"]] == [1, 2, 3]
    bare = {"machine_type": "node", "price_per_hour": 2}
    assert "needs each machine's cores" in compare(LARGER, bare, max_cores=48, status=400)["error"]


def test_a_machine_that_a_task_does_not_fit_is_passed_over_until_its_request_is_cut(compare):
    small = NODE | {"machine_type": "small", "price_per_hour": 0.01, "memory": 12 * GIB, "machine_count": 8}
    machines = small, NODE | {"machine_count": 2}

    answer = compare(per_sample_run(), *machines, deadline_s=99 * HOUR)

    assert taken(answer) == [("node", 2)]
    assert answer["choices"][0]["warnings"] == [
        "align cannot fit a machine of 12 GiB as requested, but can as recommended."
    ]
    assert answer["choices"][0]["meets_deadline"] == 0
    assert taken(compare(per_sample_run(), *machines, as_recommended=True)) == [("small", 8)]


def test_nothing_is_recommended_where_the_count_changes_nothing_or_the_runtime_is_unknown(compare):
    bare = {"machine_type": "node", "price_per_hour": 2, "machine_count": 3}

    for plan, cause in (
        (LARGER, "add cores and memory to the table"),
        ({"tasks": [{"id": "new"}]}, "unknown"),
    ):
        answer = compare(plan, bare, deadline_s=99 * HOUR)
        assert taken(answer) == []
        assert cause in answer["advice"]


def test_metadata_that_follows_from_the_plans_old_machines_spoils_no_choice(compare, jobs):
    answer = compare(jobs, *[{"machine_type": kind, "price_per_hour": 1} for kind in ("slow", "FAST")])

    assert answer["warnings"] == ["Left out of the plan, as they follow from the machines: slots."]
    assert [each["machine_count"] for each in answer["choices"]] == [2, 4, 8] * 2
    for each in answer["choices"]:
        truth = job(each["machine_type"].lower(), each["machine_count"], 6)["runtime_s"]
        assert each["runtime_s"]["p50"] == pytest.approx(truth, rel=0.1)
        assert each["warnings"] == []


def test_a_cheap_type_that_no_run_has_used_gives_way_to_one_with_evidence(compare, jobs):
    tiny, fast = (
        {"machine_type": kind, "price_per_hour": price} for kind, price in (("tiny", 0.01), ("fast", 1))
    )

    assert taken(compare(jobs, tiny, fast)) == [("fast", 2)]
    assert "No run is known to have used this type" in compare(jobs, tiny)["advice"]
    assert "extrapolated" in compare(jobs, fast | {"machine_count": 64})["advice"]


@pytest.mark.parametrize(
    ("machines", "fields"),
    [
        ([], {}),
        ([NODE] * 63, {}),
        ([NODE | {"price_per_hour": -1}], {}),
        ([NODE | {"machine_count": 0}], {}),
        ([NODE], {"deadline_s": 0}),
        ([NODE], {"deadline": "8h"}),
    ],
)
def test_a_question_out_of_bounds_is_refused(compare, machines, fields):
    assert compare(LARGER, *machines, status=400, **fields)["error"]


@given(st.floats(1, 1e6), st.floats(1.01, 9), st.floats(1.01, 9), st.floats(0.01, 1e8))
def test_a_deadline_is_sure_from_p90_on_and_reads_so(p50, below, above, deadline):
    runtime = Distribution.of_quantiles(p50 / below, p50, p50 * above)

    chances = [runtime.chance_within(each) for each in (p50 / below, p50, p50 * above)]
    assert chances == pytest.approx([0.1, 0.5, 0.9], abs=1e-4)
    chance = round(runtime.chance_within(deadline), 4)
    assert (int(format_chance(chance).strip("<>%")) >= 90) == (chance >= SURE)


def test_another_account_chooses_from_the_pools_runs_once_a_snapshot_is_trained(outsider, jobs):
    refresh()
    plan = jobs | {"run_id": None}
    machines = [{"machine_type": kind, "price_per_hour": 1} for kind in ("slow", "fast")]

    answer = outsider.send(
        "POST", "costs/", {"plan": plan, "machines": machines, "deadline_s": 9 * HOUR}
    ).json()

    assert taken(answer) == [("fast", 2)]
