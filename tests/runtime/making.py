"""Small synthetic workflows, and the runtime estimate without a database."""

from itertools import count
from random import Random

from encoders.checkpoint import from_files, to_files
from tests.asking import answers, stored
from tracehub.estimates.learned.models import Models
from tracehub.estimates.learned.runtime import RuntimeModel
from tracehub.estimates.methods.inputs import Evidence, Graph, TrainingRun
from tracehub.estimates.training.runtime import RuntimeTrainer
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Requested, Task, Workflow

_clock = count(1000)


def chain(runtime_s=None, *, length=3, instances=2, engine="custom", **metadata):
    tasks = [
        Task(f"s{step}", [f"s{step - 1}"] if step else [], instances, requested=Requested(2, 4e9))
        for step in range(length)
    ]
    return Workflow(
        engine=engine, started_at=next(_clock), runtime_s=runtime_s, metadata=metadata, tasks=tasks
    )


def job(random, *, engine="batch"):
    """A random DAG whose runtime follows its widest task."""
    widest = int(2 ** random.uniform(0, 9))
    tasks = [
        Task(
            f"s{step}",
            [f"s{parent}" for parent in random.sample(range(step), min(step, random.randint(0, 2)))],
            random.randint(1, widest),
            requested=Requested(random.choice([1, 2]), random.choice([1e9, 2e9])),
        )
        for step in range(random.randint(2, 8))
    ]
    runtime_s = 10 * max(task.instances for task in tasks) ** 0.7 * random.lognormvariate(0, 0.15)
    return Workflow(
        engine=engine, started_at=next(_clock), runtime_s=runtime_s, positional_ids=True, tasks=tasks
    )


def jobs(number, seed=0):
    random = Random(seed)
    return [job(random) for _ in range(number)]


def past(workflows, account=1):
    """As live evidence, the newest first."""
    return [stored(each, account) for each in reversed(workflows)]


def train(*by_account, current=None, warm_start=False):
    """The model, as read back from its files, and the report."""
    trainer = RuntimeTrainer()
    for account, workflows in enumerate(by_account):
        for workflow in workflows:
            trainer.add(TrainingRun(workflow, account, account))
    model, report = trainer.fit(current, warm_start, lambda stage, done: None)
    return model and RuntimeModel.from_state_dict(
        from_files(to_files({"it": model.state_dict()}))["it"]
    ), report


def ask_all(plans, model=None, *, own=(), shared=()):
    evidence = Evidence(own=past(own), by_name=bool(own), shared=shared)
    return answers(plans, evidence, model and Models(model, None))


def predict(model, *plans):
    return model.predict([Graph(as_plan(plan)) for plan in plans])


def ask(plan, model=None, **evidence):
    return ask_all([plan], model, **evidence)[0]
