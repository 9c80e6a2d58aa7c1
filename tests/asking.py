"""Estimates from runs in memory, with no database."""

from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Evidence, PastRun, Query
from tracehub.workflow.fingerprints import plan_fingerprint
from tracehub.workflow.outcomes import as_plan


def stored(run, account=0, **fields):
    return PastRun(
        account,
        run.full_runtime_s,
        run.started_at,
        run.metadata,
        plan_fingerprint(run),
        lambda: run,
        any(task.measured for task in run.tasks),
        run.started_at or 0,
        **fields,
    )


def own(*runs, by_name=True, **others):
    """`runs` are the workspace's, newest first."""
    return Evidence(own=[stored(run) for run in runs], by_name=by_name, **others)


def answers(plans, evidence=None, models=None, **options):
    return estimate([Query(as_plan(plan), evidence or Evidence()) for plan in plans], models, **options)


def answer(plan, evidence=None, models=None, **options):
    return answers([plan], evidence, models, **options)[0]
