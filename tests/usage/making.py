"""Small runs of our own making, and the usage estimate without a hub around it."""

from encoders.checkpoint import from_files, to_files
from tracehub.estimates.methods.inputs import Evidence, Graph, PastRun, Query, TrainingRun
from tracehub.estimates.methods.usage import estimate_usage
from tracehub.estimates.methods.usage.model import UsageModel, UsageTrainer
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Measured, Requested, Task, Workflow

GB = 1e9
# Cores, memory and seconds.
LIGHT, MIDDLING, HEAVY = (0.2, 0.1 * GB, 10), (1.5, 2 * GB, 100), (12, 40 * GB, 1000)


def task(name, parents="", usage=None, instances=1, **more):
    measured = None
    if usage:
        cores, memory, seconds = ([float(amount)] * instances for amount in usage)
        measured = Measured(runtime_s=seconds, cpu_mean_cores=cores, memory_peak=memory)
    more = {"requested": Requested(cpu_cores=4.0), "measured": measured} | more
    return Task(name, parents.split(), instances, **more)


def chain(*usages, **more):
    names = "abcdefgh"
    tasks = [task(names[at], names[at - 1] if at else "", usage) for at, usage in enumerate(usages)]
    return Workflow(tasks=tasks, **more)


def scaled(usage, factor):
    return tuple(amount * factor for amount in usage)


def past(run, account=0):
    measured = any(task.measured for task in run.tasks)
    return PastRun(
        account, run.runtime_s, None, run.metadata, Graph(run).fingerprint.plan, lambda: run, measured
    )


def own(*runs, by_name=True, shared=()):
    return Evidence(own=[past(run) for run in runs], by_name=by_name, shared=shared)


def train(runs, current=None, warm_start=False):
    """The model as a web process would load it, and the report."""
    trainer = UsageTrainer()
    for run in runs:
        trainer.add(run if isinstance(run, TrainingRun) else TrainingRun(run))
    model, report = trainer.fit(current, warm_start, lambda stage, done: None)
    return model and UsageModel.from_state_dict(from_files(files_of(model))["usage"]), report


def files_of(model):
    return to_files({"usage": model.state_dict()})


def ask_all(plans, model=None, evidence=None):
    queries = [Query(as_plan(plan), evidence or Evidence()) for plan in plans]
    estimates = [
        Estimate(tasks=[TaskEstimate(task.id, task.has_outcome) for task in query.workflow.tasks])
        for query in queries
    ]
    estimate_usage(queries, estimates, model)
    return [estimate.tasks for estimate in estimates]


def ask(plan, model=None, evidence=None):
    return ask_all([plan], model, evidence)[0]
