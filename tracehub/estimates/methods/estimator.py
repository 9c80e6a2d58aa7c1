"""The one function that answers plans.

stored runs -> observations -> a distribution for each task -> a schedule -> the workflow's distribution
                                          |
                                          +-> requests
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from math import inf

from tracehub.estimates.methods import explanations
from tracehub.estimates.methods.distribution import Distribution, rounded
from tracehub.estimates.methods.executors.answer import add_executors
from tracehub.estimates.methods.executors.runs import has_own_executors
from tracehub.estimates.methods.grants import keep_within_grants
from tracehub.estimates.methods.highest_needs import add_highest_needs
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.outlook import Outlook, outlook_for, task_evidence
from tracehub.estimates.methods.pooling import combined
from tracehub.estimates.methods.predictions import Classes, Predictor, RuntimePrediction, UsagePrediction
from tracehub.estimates.methods.remaining import elapsed_s, remaining_s
from tracehub.estimates.methods.run_progress import add_progress
from tracehub.estimates.methods.sizing import recommend
from tracehub.estimates.methods.task_answers import Figures, task_answers
from tracehub.estimates.methods.totals import add_held_hours, add_schedule, reconcile
from tracehub.estimates.methods.under_way import RunUnderWay
from tracehub.estimates.methods.workflow_runtime import Runtime
from tracehub.workflow.estimate import Estimate, Quantiles

_NO_PREDICTION = RuntimePrediction()


def estimate(
    queries: Sequence[Query],
    predictor: Predictor | None,
    *,
    trained_at: float = -inf,
    attach_evidence: Callable[[Sequence[Query]], None] | None = None,
) -> list[Estimate]:
    """One estimate for each query. `attach_evidence` is called once the models have named the similar plans."""
    runtimes = predictor.predict_runtime(queries) if predictor else [_NO_PREDICTION] * len(queries)
    if attach_evidence:
        for query, prediction in zip(queries, runtimes, strict=True):
            query.similar_plans = prediction.similar_plans
        attach_evidence(queries)
    usages = predictor.predict_usage(queries) if predictor else [None] * len(queries)
    return [
        _estimate(query, runtime, usage, predictor.classes(query) if predictor else None, trained_at)
        for query, runtime, usage in zip(queries, runtimes, usages, strict=True)
    ]


def _estimate(
    query: Query,
    prediction: RuntimePrediction,
    usage: UsagePrediction | None,
    classes: Classes | None,
    trained_at: float,
) -> Estimate:
    plan, evidence = query.workflow, query.evidence
    # Among hundreds of like jobs whose tasks are merely numbered, an equal plan may be another job.
    is_numbered = plan.positional_ids and not has_own_executors(query)
    is_crowded = is_numbered and prediction.runtime_s is not None and not isinstance(query, RunUnderWay)
    learned_share = _learned_share(query, trained_at) if usage and is_numbered else 0
    query.is_learned = learned_share == 1
    outlook = outlook_for(query, by_schedule=not is_crowded)
    tasks, figures = task_answers(query, outlook.forecasts, usage, classes, learned_share)
    for answer, task, counted in zip(tasks, plan.tasks, outlook.plan.workflow.tasks, strict=True):
        answer.instances = None if task.instances_known else counted.instances
    finished = {index for index, task in enumerate(tasks) if task.finished}
    result = Estimate(
        run_id=plan.run_id,
        novel=prediction.novel and not (evidence.own or evidence.own_partial or evidence.shared),
        cluster=prediction.cluster,
        memory_unit=plan.memory_unit,
        largest_grant=outlook.largest_grant,
        next_tasks=[
            task.id
            for task, parents in zip(tasks, query.dag.parents, strict=True)
            if finished.issuperset(parents) and not task.finished
        ],
        tasks=tasks,
    )
    _add_runtime(query, result, outlook, prediction, figures, is_crowded)
    kept = _size_tasks(query, result, outlook)
    add_held_hours(outlook.plan, result, figures, outlook.expected_tasks)
    if outlook.placement:
        add_schedule(query, outlook.placement, result, figures, outlook.expected_tasks)
    if plan.shares_executors:
        kept = add_executors(query, outlook, result)
    is_partial = outlook.runtime.schedule is not None and outlook.expected_tasks == len(tasks)
    untimed = [task.id for task in tasks if task.runtime_s.p50 is None] if is_partial else []
    used = outlook.used if outlook.runtime.distribution else outlook.used | prediction.metadata_used
    result.warnings = [
        *explanations.about_the_size(outlook.plan, outlook.forecasts, untimed),
        *explanations.look_alikes(outlook.plan, outlook.forecasts),
        *explanations.capped(outlook.plan, outlook.forecasts),
        *[explanations.EVERY_TASK_REPEATS] * outlook.repeats_every_task,
        *explanations.unused_metadata(query, used),
        *explanations.unsuitable_values(query.evidence),
        *explanations.about_the_schedule(query, outlook.runtime, outlook.placement),
        *explanations.unfit_tasks(query, result),
        *kept,
    ]
    return result


def _size_tasks(query: Query, result: Estimate, outlook: Outlook) -> list[str]:
    """Returns the warnings. Tasks that share executors ask for nothing of their own."""
    if query.workflow.shares_executors:
        for answer, basis in zip(result.tasks, outlook.bases, strict=True):
            answer.basis = basis
        return []
    obstacles = []
    for answer, task, forecast, margin, basis in zip(
        result.tasks,
        outlook.plan.workflow.tasks,
        outlook.forecasts,
        outlook.margins,
        outlook.bases,
        strict=True,
    ):
        obstacles.append(recommend(answer, task, forecast, margin, query.workflow))
        answer.basis = explanations.with_obstacle(basis, obstacles[-1])
        add_highest_needs(answer, forecast)
        answer.comparable = forecast.is_comparable(outlook.plan)
    held_back, above = keep_within_grants(outlook.plan, result)
    return [
        *explanations.kept_requests(result, obstacles),
        *explanations.bounded_requests(held_back, above, len(result.tasks)),
    ]


def _learned_share(query: Query, trained_at: float) -> float:
    evidence = query.evidence
    moments = evidence.derived(
        _learned_share,
        lambda: sorted(run.pooled_at for run in evidence.own or evidence.shared if run.measured),
    )
    return bisect(moments, trained_at) / len(moments) if moments else 0


def whole_runtime(runtime: Runtime, prediction: RuntimePrediction) -> Distribution | None:
    """What the runs say, and the model as far as they leave it room."""
    whole = runtime.distribution
    if (learned := prediction.runtime_s) and (runtime.leeway or not whole):
        return combined(
            whole, Distribution.of_quantiles(learned.p10, learned.p50, learned.p90), runtime.leeway
        )
    return whole


def _add_runtime(
    query: Query,
    result: Estimate,
    outlook: Outlook,
    prediction: RuntimePrediction,
    figures: Sequence[Figures],
    is_crowded: bool,
) -> None:
    runtime = outlook.runtime
    if outlook.plan.is_one_job and outlook.forecasts[0].time and figures[0].time and not is_crowded:
        runtime = runtime._replace(distribution=figures[0].time, leeway=0)
    whole = whole_runtime(runtime, prediction)
    result.runtime_s = Quantiles(*whole.seconds) if whole else None
    result.basis = explanations.runtime_basis(runtime, prediction, result)
    if isinstance(query, RunUnderWay):
        add_progress(query, outlook, result)
    elif query.workflow.status == "running":
        elapsed = elapsed_s(query)
        result.remaining_s = left = remaining_s(query, task_evidence(query), result, whole, elapsed)
        if left and whole and elapsed:
            result.runtime_s = Quantiles(
                *[rounded(elapsed + each) for each in (left.p10, left.p50, left.p90)]
            )
    yielding = [
        not answer.finished
        and (
            # Once tasks have finished, the network knows more of the rest than the runtime model does.
            ((is_crowded or not forecast.time) and query.workflow.status != "running")
            or ("time" in forecast.borrowed and bool(runtime.own_runs))
            or bool(forecast.own and forecast.own.timed_by_spans)
        )
        for answer, forecast in zip(result.tasks, outlook.forecasts, strict=True)
    ]
    reconcile(query, result, yielding)
