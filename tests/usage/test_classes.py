from math import dist, log
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from encoders.dag_transformer.classes import UNKNOWN
from tests.usage.making import GB, HEAVY, LIGHT, MEDIUM, MIDDLING, chain, scaled, task, train
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.workflow.estimate import RESOURCE_CLASSES
from tracehub.workflow.types import Measured, Requested, Workflow


def classes_of(runs):
    (engine,) = train(runs)[0].scopes.values()
    return engine.classes


def test_the_three_kinds_of_task_in_a_first_run_give_three_centres():
    _, report = train([chain(HEAVY, LIGHT, MIDDLING)])
    (shown,) = report.facts["class_centres"]
    assert (shown["engine"], shown["memory_unit"]) == ("custom", "bytes")
    assert [shown["cpu"][name]["mean"] for name in RESOURCE_CLASSES] == pytest.approx([0.2, 1.5, 12], 1e-5)
    assert shown["memory"]["high"]["log_max"] == pytest.approx(log(40 * GB))


@settings(max_examples=30)
@given(cores=st.lists(st.floats(0, 30), min_size=1, max_size=4))
def test_a_class_follows_from_the_published_centres(trained, cores):
    model, report = trained
    shown, amounts = report.facts["class_centres"][0]["cpu"], [sum(cores) / len(cores), max(cores)]
    point = [log(max(amount, shown["floor"])) for amount in amounts]
    distances = [dist(point, (shown[name]["log_mean"], shown[name]["log_max"])) for name in RESOURCE_CLASSES]
    labels = model.classes(Graph(chain(None))).labels(np.array([amounts, [np.nan, np.nan]]))
    assert labels.tolist() == [np.argmin(distances), UNKNOWN]


def test_engines_and_memory_units_have_classes_of_their_own():
    mine, percent = (
        chain(LIGHT, MIDDLING, HEAVY),
        chain((1, 0.1, 5), (3, 9, 5), memory_unit="machine_percent"),
    )
    together, report = train([mine, percent, chain(scaled(HEAVY, 9), engine="other")])
    assert together.classes(Graph(mine)).centres.tolist() == classes_of([mine]).centres.tolist()
    assert len(report.facts["class_centres"]) == 3
    assert together.classes(Graph(chain(None, engine="unmeasured"))) is None


def test_a_resource_that_was_never_measured_has_no_classes():
    classes = classes_of([Workflow(tasks=[task("a", measured=Measured(cpu_mean_cores=[2.0]))])])
    assert classes.labels(np.array([[2, 2], [GB, GB]])).tolist() == [MEDIUM, UNKNOWN]


def test_a_killed_attempt_moves_no_centre():
    killed = Measured(cpu_mean_cores=[9.0, 2.0], outcome=["out_of_memory", "succeeded"], instance=[0, 0])
    centres = classes_of([Workflow(tasks=[task("a", measured=killed)])]).centres
    assert np.exp(centres[0, MEDIUM]) == pytest.approx([2, 2], 1e-5)


def lab(random, account, count, cores=1.0, memory=1.0, spread=1.0, requested=None):
    """Runs whose tasks' usage has no gaps, so that any move of a centre changes labels."""

    def usage():
        return cores * random.lognormvariate(0, spread), memory * GB * random.lognormvariate(0, spread), 60

    def run():
        return Workflow(
            tasks=[task(name, "", usage(), random.randint(1, 6), requested=requested) for name in "abcde"]
        )

    return [TrainingRun(run(), account, account) for _ in range(count)]


FALSE_RUNS = {
    "one in wrong units": lambda random: lab(random, 9, 1, 100, 1024),
    "the same with requests": lambda random: lab(random, 9, 1, 100, 1024, requested=Requested(4.0, 8 * GB)),
    "one among its honest runs": lambda random: lab(random, 9, 1, 100, 1024) + lab(random, 9, 10),
    "a flood in wrong units": lambda random: lab(random, 9, 10_000, 100, 1024),
    "a flood of small ones": lambda random: lab(random, 9, 1000, 0.05, 0.01),
    "a flood of one plausible value": lambda random: lab(random, 9, 1000, 2, 2, spread=0),
}


@pytest.mark.parametrize("differences", [1, 2], ids=["like labs", "unlike labs"])
@pytest.mark.parametrize("kind", FALSE_RUNS)
def test_one_account_beside_three_changes_few_labels(kind, differences):
    random = Random(0)
    honest = [
        run for at in range(3) for run in lab(random, at, 10 + 10 * at, differences**at, differences**-at)
    ]
    measured = [each.measured for run in honest for each in run.workflow.tasks]
    usage = np.array([[[each.cpu_mean_cores[0]] * 2, [each.memory_peak[0]] * 2] for each in measured])
    before, after = (classes_of(runs).labels(usage) for runs in (honest, honest + FALSE_RUNS[kind](random)))
    assert (before != after).mean(0).max() < 0.05


def test_a_sole_contributors_centres_are_the_means_of_all_its_tasks():
    runs = lab(Random(0), 0, 40) + lab(Random(1), 0, 1, 20, 20)
    classes = classes_of(runs)
    cores = np.array([each.measured.cpu_mean_cores[0] for run in runs for each in run.workflow.tasks])
    labels = classes.labels(np.tile(cores[:, None, None], (1, 2, 2)))[:, 0]
    means = [np.log(cores[labels == label]).mean() for label in range(3)]
    assert classes.centres[0, :, 0] == pytest.approx(means, abs=1e-4)


def test_a_second_accounts_one_run_does_not_weigh_as_much_as_the_first_accounts_hundred():
    first = lab(Random(0), 0, 100)
    assert classes_of(first + lab(Random(1), 1, 1, 3, 3)).centres == pytest.approx(
        classes_of(first).centres, abs=0.1
    )
