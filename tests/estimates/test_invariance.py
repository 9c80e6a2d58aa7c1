"""What an estimate must not depend on, with both models trained."""

import random
import re

from msgspec.structs import replace

from tests.people import refresh
from tracehub.demo.simulator import simulate
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.renaming import rename_tasks


def by_task(answer, names=None):
    names = names or {}
    tasks = {names.get(task["id"], task["id"]): task | {"id": None} for task in answer["tasks"]}
    next_tasks = {names.get(task, task) for task in answer["next_tasks"]}
    # A warning lists tasks in the plan's order.
    warnings = sorted(re.sub(r" for .*[:,] ", " ", warning) for warning in answer["warnings"])
    limit = answer["limited_by"]
    limit = limit and (limit["resource"], [names.get(task, task) for task in limit["tasks"]])
    return answer | {"tasks": tasks, "next_tasks": next_tasks, "warnings": warnings, "limited_by": limit}


def test_an_estimate_ignores_order_outcomes_and_names_that_match_no_own_run(owner, outsider):
    *named, pipeline = simulate(41, seed=1)
    *numbered, job = simulate(81, seed=1, shape="alibaba", min_tasks=10)
    owner.upload(*named, *numbered)
    refresh()
    for person, trace in [(outsider, pipeline), (owner, job), (owner, numbered[0]), (owner, pipeline)]:
        expected = by_task(person.estimate(as_plan(trace)))
        assert expected["runtime_s"]["p50"] > 0
        assert by_task(person.estimate(trace)) == expected
        assert by_task(person.estimate(replace(trace, runtime_s=1e6, status="failed"))) == expected
        shuffled = replace(trace, tasks=random.Random(0).sample(trace.tasks, len(trace.tasks)))
        assert by_task(person.estimate(shuffled)) == expected

        aliases = {task.id: f"alias of {task.id}" for task in trace.tasks}
        renamed = person.estimate(replace(rename_tasks(trace, aliases), positional_ids=False))
        renamed = by_task(renamed, {alias: name for name, alias in aliases.items()})
        assert (renamed == expected) == (person is outsider or trace is not pipeline)
