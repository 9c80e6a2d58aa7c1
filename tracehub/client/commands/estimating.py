"""`estimate`."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from tracehub import exports
from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, with_progress
from tracehub.client.commands.estimate_tables import (
    SHOWN_WITH_TASKS,
    facts,
    print_estimate,
    print_estimates,
    run_title,
)
from tracehub.client.commands.files import conclude
from tracehub.client.commands.messages import say
from tracehub.client.errors import ClientError
from tracehub.client.estimates import Answer
from tracehub.client.reading import Reading
from tracehub.workflow.estimate import Estimate, Refusal
from tracehub.workflow.request import is_finished_run
from tracehub.workflow.runs_at_hand import RunsAtHand, with_itself
from tracehub.workflow.types import Metadata, Requested, Workflow
from tracehub.workflow.units import parse_bytes, parse_duration


def estimate(
    reading: Reading,
    key_file: Path | None,
    *,
    tool_names: bool,
    plan_only: bool,
    all_tasks: bool,
    as_json: bool,
) -> None:
    with Client(key_file=key_file) as client:
        answers = client.asker(tool_names).ask(reading if plan_only else _with_given_runs(reading))
        answers = with_progress(telling_refusals(answers, reading), "Estimating")
        if as_json:
            for answer in answers:
                print_json(answer.estimate)
        else:
            pairs = ((plan, result) for plan, result in answers if plan and isinstance(result, Estimate))
            print_estimates(pairs, all_tasks=all_tasks)
    conclude(reading)


def _with_given_runs(reading: Reading) -> Iterator[Workflow | Refusal]:
    """A few workflows count for each other. Many are streamed, and each counts for itself."""
    items = iter(reading)
    first = list(islice(items, SHOWN_WITH_TASKS + 1))
    workflows = [item for item in first if isinstance(item, Workflow)]
    is_few = len(first) <= SHOWN_WITH_TASKS
    if not is_few and any(map(is_finished_run, workflows)):
        say(f"Note: beyond {SHOWN_WITH_TASKS} workflows, a given run counts only for its own estimate.")
    count = RunsAtHand(workflows).beside if is_few else with_itself
    for item in chain(first, items):
        yield count(item) if isinstance(item, Workflow) else item


def telling_refusals(answers: Iterable[Answer], reading: Reading) -> Iterator[Answer]:
    """Reports and counts the hub's refusals, as the reading does its own."""
    for answer in answers:
        if answer.workflow and isinstance(answer.estimate, Refusal):
            reading.valid -= 1
            say(f"Rejected by the hub: {run_title(answer.estimate.run_id)}: {answer.estimate.error}")
        yield answer


def parse_caps(cpus: int | None, memory: str | None, time: str | None) -> exports.Caps:
    try:
        return exports.Caps(
            cpu_cores=cpus,
            memory=None if memory is None else parse_bytes(memory),
            runtime_s=None if time is None else parse_duration(time),
        )
    except ValueError as error:
        raise ClientError(str(error)) from None


def export(
    reading: Reading,
    key_file: Path | None,
    engine: str,
    caps: exports.Caps,
    *,
    tool_names: bool,
    plan_only: bool,
) -> None:
    _require_known(engine)
    with Client(key_file=key_file) as client:
        given = _fitting(reading, engine)
        plans = list(map(RunsAtHand(() if plan_only else given).beside, exports.choose_plans(given)))
        answered = []
        for plan, (_, result) in zip(plans, client.asker(tool_names).ask(plans), strict=True):
            if isinstance(result, Refusal):
                raise ClientError(f"{run_title(plan.run_id)}: {result.error}")
            answered.append((plan, result))
    if answered:
        _print_config(engine, answered, caps)
        if not any(task.basis or task.evidence for _, estimate in answered for task in estimate.tasks):
            say(
                "Warning: the hub knows none of these tasks, so none is sized. Give a finished run too, or upload one."
            )
    conclude(reading)


def by_name(
    metadata: Metadata, engine: str | None, caps: exports.Caps, *, all_tasks: bool, as_json: bool
) -> None:
    """With no path: the hub supplies the plan of `metadata.workflow`."""
    if engine is not None:
        _require_known(engine)
    with Client() as client:
        result = client.estimate_workflow(str(metadata["workflow"]), metadata=metadata)
    if as_json:
        print_json(result)
    elif engine is None:
        print_estimate(
            result.plan, result, title=f"The next run of {metadata['workflow']}", all_tasks=all_tasks
        )
    elif engine not in exports.engines_for(result.plan):
        raise ClientError(exports.misfit(engine, result.plan))
    else:
        _print_config(engine, [(result.plan, result)], caps)
        for label, text in facts(result):
            say(f"{label}: {text}")
        first = exports.first_attempts(engine, [(result.plan, result)], caps)
        if exports.sizes_tasks(engine) and set(first.values()) == {Requested()}:
            say("Warning: the config changes no request. Its comments say why.")


def _require_known(engine: str) -> None:
    if engine not in exports.ENGINES:
        raise ClientError(f"--as takes one of {', '.join(exports.ENGINES)}, not {engine!r}")


def _print_config(engine: str, answered: Iterable[tuple[Workflow, Estimate]], caps: exports.Caps) -> None:
    try:
        sys.stdout.buffer.write(exports.render_all(engine, answered, caps).text.encode())
    except exports.ExportError as error:
        raise ClientError(str(error)) from None


def _fitting(reading: Reading, engine: str) -> list[Workflow]:
    plans, misfits = [], set()
    for plan in reading.workflows():
        if engine in exports.engines_for(plan):
            plans.append(plan)
        else:
            misfits.add(exports.misfit(engine, plan))
    if misfits and not plans:
        raise ClientError("; ".join(sorted(misfits)))
    for cause in sorted(misfits):
        say(f"Left out: {cause}")
    return plans
