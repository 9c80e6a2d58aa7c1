"""Small runs of our own making, and the usage model without a hub around it."""

from random import Random

from encoders.checkpoint import from_files, to_files
from tracehub.estimates.learned.usage_model import UsageModel
from tracehub.estimates.learned.usage_training import UsageTrainer
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Measured, Requested, Task, Workflow

GB = 1e9
# Cores, memory and seconds.
LIGHT, MIDDLING, HEAVY = (0.2, 0.1 * GB, 10), (1.5, 2 * GB, 100), (12, 40 * GB, 1000)
LOW, MEDIUM, HIGH = range(3)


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


def job(random, end=None, **more):
    """A random DAG. Its inner tasks are middling, and its leaves as light or as heavy as its root."""
    end, size = end or random.choice([LIGHT, HEAVY]), random.randint(3, 9)
    parents = [[]] + [random.sample(range(at), random.randint(1, min(at, 2))) for at in range(1, size)]
    inner = set().union(*parents) - {0}
    usages = [scaled(MIDDLING if at in inner else end, random.lognormvariate(0, 0.1)) for at in range(size)]
    tasks = [task(str(at), " ".join(map(str, parents[at])), usages[at]) for at in range(size)]
    return Workflow(tasks=tasks, **more)


def jobs(count, seed=0, since=0):
    random = Random(seed)
    return [job(random, started_at=float(since + at)) for at in range(count)]


def train(runs, current=None, warm_start=False):
    """The model as a web process would load it, and the report."""
    trainer = UsageTrainer()
    for run in runs:
        trainer.add(run if isinstance(run, TrainingRun) else TrainingRun(run))
    model, report = trainer.fit(current, warm_start, lambda stage, done: None)
    return model and UsageModel.from_state_dict(from_files(files_of(model))["usage"]), report


def files_of(model):
    return to_files({"usage": model.state_dict()})


def predictor_of(model):
    (engine,) = model.scopes.values()
    return engine.predictor


def ask_all(plans, model):
    return model.predict([Graph(as_plan(plan)) for plan in plans])


def ask(plan, model):
    return ask_all([plan], model)[0]
