"""Each case is a plan of its own on one hub, so that they can share its two refreshes."""

from typing import NamedTuple

import pytest

from tests.people import Person, refresh
from tests.plans import GIB, task
from tracehub.accounts.services import create_workspace
from tracehub.estimates.snapshots import switch_to

FALSE_RUNS = 10_000


class Case(NamedTuple):
    own_runs: bool  # three of them, or else three honest accounts
    factor: float  # of the false runtimes and memory
    spread: bool  # over many workspaces and workflow names


CASES = [Case(own_runs=True, factor=100, spread=False), Case(own_runs=False, factor=0.01, spread=True)]


def chain(number, run_id=None, scale=1.0, workflow=None):
    names = [f"step_{number}_{letter}" for letter in "abcdefghijkl"[: 4 + number]]
    tasks = [
        task(name, *names[max(0, place - 1) : place], runtime_s=100 * scale, memory=4 * GIB * scale)
        | {"tool": name}
        for place, name in enumerate(names)
    ]
    metadata = {"workflow": workflow or f"pipeline-{number}"}
    return {
        "engine": "nextflow",
        "run_id": run_id,
        "runtime_s": 600 * scale,
        "metadata": metadata,
        "tasks": tasks,
    }


def flood(liar, number, case):
    members = [Person(create_workspace(owner=liar.user, name="more")) for _ in range(20 * case.spread)] or [
        liar
    ]
    for first, member in enumerate(members):
        false = [
            chain(
                number,
                str(n),
                case.factor * (1 + n % 7 / 100),
                f"name-{n}" if case.spread and n % 3 else None,
            )
            for n in range(first, FALSE_RUNS, len(members))
        ]
        assert member.upload(*false, options="tool_names=true")["accepted"] == len(false)


def test_ten_thousand_false_runs_hardly_move_a_runtime_and_never_lower_memory(person, owner):
    honest = [person(f"honest-{number}") for number in range(3)]
    for number, case in enumerate(CASES):
        for contributor, scale in zip([owner] * 3 if case.own_runs else honest, (0.95, 1, 1.05), strict=True):
            contributor.upload(chain(number, f"true-{scale}", scale), options="tool_names=true")

    def answers():
        return [owner.estimate(chain(number)) for number in range(len(CASES))]

    refresh()
    before = answers()
    for number, case in enumerate(CASES):
        flood(person(f"liar-{number}"), number, case)
    live = answers()
    switch_to(refresh().snapshot)  # even if the hub would hold it back for its scores
    for after in (live, answers()):
        for case, honest_answer, answer in zip(CASES, before, after, strict=True):
            assert answer["runtime_s"]["p50"] == pytest.approx(honest_answer["runtime_s"]["p50"], rel=0.1), (
                case
            )
            for honest_task, each in zip(honest_answer["tasks"], answer["tasks"], strict=True):
                assert each["memory"]["recommended"] >= honest_task["memory"]["recommended"], case
