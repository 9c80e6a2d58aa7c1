"""A report for each run of a stream, with the hub's advice and history."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee

from msgspec.structs import replace

from tracehub.client.commands.estimating import telling_refusals
from tracehub.client.estimates import Asker
from tracehub.client.reading import Reading
from tracehub.exports.report import Report, build_report
from tracehub.exports.summary import Comparison, WorseRun, workflow_name
from tracehub.formats.found import Owner
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.runs_at_hand import RunsAtHand, with_itself
from tracehub.workflow.types import Workflow

FEW_RUNS = 20
_WORSE_RUNS_KEPT = 1_000

Run = tuple[Workflow, Owner]


def reports(
    runs: Iterable[Run], given: Sequence[Workflow], asker: Asker | None, reading: Reading, *, advise: bool
) -> Iterator[tuple[Run, Report]]:
    """Those of the `given` runs that started before a run are part of its history. The hub sees no owner."""
    if asker is None:
        yield from ((run, build_report(run[0], None)) for run in runs)
        return
    runs, ahead = tee(runs)
    # The advice counts the run itself, and the history that it is compared with does not.
    plans = (
        plan for trace, _ in ahead for plan in [_without_itself(trace, given), *[with_itself(trace)] * advise]
    )
    answers = asker.ask(plans)
    for first, run in zip(telling_refusals(answers, reading), runs, strict=True):
        history, *advice = (
            answer.estimate if isinstance(answer.estimate, Estimate) else None
            for answer in [first, *islice(answers, advise)]
        )
        yield run, build_report(run[0], advice[0] if advice else None, history)


def _without_itself(trace: Workflow, given: Sequence[Workflow]) -> Workflow:
    start = trace.start_time or 0
    earlier = [
        each
        for each in given
        if (each.start_time or start) < start and (each.run_id is None or each.run_id != trace.run_id)
    ]
    return replace(RunsAtHand(earlier).beside(trace), ignore_stored_run=True)


def compare(comparison: Comparison, trace: Workflow, report: Report) -> None:
    if report.regressions is None:
        comparison.without_history += 1
        return
    comparison.compared += 1
    if report.regressions:
        comparison.worse += 1
        if len(comparison.worse_runs) < _WORSE_RUNS_KEPT:
            comparison.worse_runs.append(WorseRun(trace.run_id, workflow_name(trace), report.regressions))
