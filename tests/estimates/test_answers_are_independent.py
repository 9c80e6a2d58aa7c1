"""What a process keeps from earlier plans changes no later answer."""

import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from django.db import connection

from tests.plans import GIB
from tracehub.core.revision import advance_revision
from tracehub.estimates.answers import answer, estimate_plan, prepare
from tracehub.workflow.types import Workflow

NAMES = ["trim", "align", "sort", "count", "report"]
PARENTS = [[], [0], [0], [1, 2], [3]]


def some_run(rng, run_id=None):
    """Few choices, so that many have one fingerprint and one set of names, and differ in all else."""
    names = rng.choice([NAMES, NAMES, NAMES[::-1], [*NAMES[:3], "call", "plot"], [f"M{n}" for n in range(5)]])
    instances, requested = rng.choice([(3, {"cpu_cores": 2, "memory": 4 * GIB})] * 3 + [(1, None)])
    tasks = []
    for position, name in enumerate(names):
        sizes = [rng.randint(1, 9) * GIB for _ in range(instances)]
        measured = {
            "runtime_s": [100 * (position + 1) * size / GIB for size in sizes],
            "cpu_mean_cores": [rng.uniform(1, 4) for _ in sizes],
            "memory_peak": [size * rng.uniform(1, 1.1) for size in sizes],
        }
        task = {"id": name, "parents": [names[parent] for parent in PARENTS[position]]}
        task |= {"instances": instances, "requested": requested, "tool": name if position < 2 else None}
        tasks.append(task | {"measured": measured, "input_bytes": rng.choice([sizes, None])})
    metadata = {"input_bytes": rng.randint(1, 3) * 50 * GIB, "machine_count": rng.randint(1, 3)}
    metadata |= {"workflow": "rnaseq"}
    return {
        "engine": "nextflow",
        "run_id": run_id,
        "started_at": 1.7e9 + rng.randrange(10**6),
        "runtime_s": rng.uniform(3000, 9000),
        "metadata": {key: value for key, value in metadata.items() if rng.random() < 0.7},
        "tasks": tasks,
    }


def variants(rng, run):
    """The run as a plan, and then with one thing changed at a time."""
    tasks = run["tasks"]
    swapped = {tasks[1]["id"]: tasks[3]["id"], tasks[3]["id"]: tasks[1]["id"]}
    renamed = [
        task
        | {"id": swapped.get(task["id"], task["id"]), "parents": [swapped.get(p, p) for p in task["parents"]]}
        for task in tasks
    ]
    changes = [
        {},
        {"tasks": renamed},
        {"tasks": rng.sample(tasks, len(tasks))},
        {"tasks": [task | {"input_bytes": None} for task in tasks]},
        {"tasks": [task | {"input_bytes": [20 * GIB] * task["instances"]} for task in tasks]},
        {"tasks": [task | {"tool": other["tool"]} for task, other in zip(tasks, tasks[::-1], strict=True)]},
        {"metadata": run["metadata"] | {"input_bytes": 900 * GIB}},
        {"metadata": run["metadata"] | {"machine_count": 8}},
        {"metadata": run["metadata"] | {"samples": 1}},
        {"metadata": {}},
        {"tasks": [task | {"requested": {"memory": 9 * GIB}} for task in tasks]},
        {"status": "running", "tasks": tasks[:2] + [task | {"measured": None} for task in tasks[2:]]},
    ]
    return [msgspec.convert(run | change, Workflow) for change in changes]


@pytest.mark.parametrize("seed", range(2))
def test_an_answer_is_the_same_first_after_others_in_a_batch_and_among_threads(owner, outsider, seed):
    rng = random.Random(seed)
    for person, options in ((owner, "visibility=private"), (outsider, "tool_names=true")):
        assert person.upload(*(some_run(rng, str(n)) for n in range(12)), options=options)["accepted"] == 12
    plans = [plan for _ in range(5) for plan in variants(rng, some_run(rng))]
    asked = [(rng.choice([owner, owner, outsider]).workspace, plan) for plan in plans]

    def ask(question):
        return estimate_plan(workspace=question[0], plan=question[1])

    def ask_and_disconnect(question):
        try:
            return ask(question)
        finally:
            connection.close()

    first = []
    for question in asked:
        advance_revision()
        first.append(ask(question))
    assert sum(bool(each.runtime_s and each.tasks[0].memory.recommended) for each in first) > len(plans) / 2

    advance_revision()
    assert [ask(question) for question in asked] == first
    advance_revision()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask_and_disconnect, asked[::-1])) == first[::-1]
    advance_revision()
    own = [(plan, each) for (asker, plan), each in zip(asked, first, strict=True) if asker == owner.workspace]
    batch, alone = map(list, zip(*own, strict=True))
    assert answer(owner.workspace, batch, [prepare(owner.workspace, plan) for plan in batch]) == alone
