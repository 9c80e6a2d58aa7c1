"""The schedule alone, on random DAGs."""

import random
from itertools import pairwise
from math import ceil, inf

import numpy as np
import pytest

from tracehub.estimates.methods.schedule import Load, Provision, Resources, Schedule, packed
from tracehub.workflow.dag import build_dag
from tracehub.workflow.types import Task

SEEDS = pytest.mark.parametrize("seed", range(12))
EXACT = 1 - 1e-6


def random_schedule(seed):
    draw, tasks, loads, demands = random.Random(seed), [], [], []
    for number in range(draw.randint(1, 9)):
        tasks.append(Task(str(number), [task.id for task in tasks if draw.random() < 0.4]))
        instances = draw.choice([1, 1, 5, 12, 70, 900])
        seconds = np.sort([draw.lognormvariate(4, 1) for _ in range(instances)])[::-1]
        loads.append(Load(instances, seconds, instances > 1))
        demands.append(Resources(draw.choice([1, 2, 6, 8]), draw.choice([0, 1, 12, 30])))
    return Schedule(build_dag(tasks), loads), tuple(demands)


def assert_never_less(runtimes):
    assert all(later >= EXACT * earlier for earlier, later in pairwise(runtimes)), runtimes


@SEEDS
def test_less_of_either_resource_never_takes_less_time(seed):
    schedule, demands = random_schedule(seed)
    amounts = [inf, *np.geomspace(3000, 1, 25).tolist()]

    for other in (40, 400, inf):
        assert_never_less([schedule.runtime(Provision(Resources(each, other), demands)) for each in amounts])
        assert_never_less([schedule.runtime(Provision(Resources(other, each), demands)) for each in amounts])


@SEEDS
def test_smaller_machines_never_take_less_time(seed):
    schedule, demands = random_schedule(seed)
    machines = [Resources(cores, 64) for cores in range(24, 0, -1)]
    settings = [
        Provision(Resources(4 * each.cores, 4 * each.memory), tuple(packed(held, each) for held in demands))
        for each in machines
    ]

    assert_never_less(list(map(schedule.runtime, settings)))


@SEEDS
def test_a_slower_task_never_shortens_the_run(seed):
    (schedule, demands), draw = random_schedule(seed), random.Random(seed)
    paces, runtimes = [1.0] * len(demands), []
    for _ in range(20):
        paces[draw.randrange(len(paces))] *= draw.uniform(1, 2)
        runtimes.append(schedule.runtime(Provision(Resources(32, 100), demands, 0, tuple(paces))))

    assert_never_less(runtimes)


@SEEDS
def test_no_moment_holds_more_than_the_capacity_and_all_work_is_done(seed):
    schedule, demands = random_schedule(seed)
    capacity = Resources(48, 200)
    batches = schedule.batches(Provision(capacity, demands))

    for moment in {batch.start for batch in batches}:
        running = [each for each in batches if each.start <= moment < each.end]
        held = np.sum([each.width * np.array(demands[each.task]) for each in running], axis=0)
        assert (EXACT * held <= capacity).all()
    for task, load in enumerate(schedule.loads):
        done = sum((each.end - each.start) * each.width for each in batches if each.task == task)
        assert done == pytest.approx(load.seconds.sum())


@SEEDS
def test_an_unlimited_cluster_takes_the_longest_chain(seed):
    schedule, _ = random_schedule(seed)

    chain = schedule.dag.longest([load.seconds[0] for load in schedule.loads])
    assert schedule.runtime(Provision()) == pytest.approx(chain)


@pytest.mark.parametrize("cores", [1, 3, 4, 16, 19, 20, 50])
def test_equal_jobs_run_in_waves(cores):
    schedule = Schedule(build_dag([Task("job")]), [Load(20, np.full(20, 7.0), True)])

    assert schedule.runtime(Provision(Resources(cores, inf), (Resources(1, 0),))) == 7 * ceil(20 / cores)
