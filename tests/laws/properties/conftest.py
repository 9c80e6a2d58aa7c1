import itertools
import shutil
from typing import NamedTuple

import pytest
from django.conf import settings
from django.core.management import call_command

from tests.laws.checks import ask, publish_snapshot, share_with_tool_names, store
from tests.laws.pipelines import Pipeline
from tests.people import PASSWORD, Person
from tracehub.accounts.services import create_account
from tracehub.traces.changes import set_visibility
from tracehub.traces.models import Trace
from tracehub.workflow.estimate import Estimate

OWN_RUNS = {"owner": 4, "stranger with one run": 1, "stranger with none": 0}
MANY_TRACES = 2_000
_names = (f"member-{number}" for number in itertools.count())


class Asker(NamedTuple):
    person: Person
    own_runs: int
    alone: Estimate  # of the pipeline's plan, when the hub held only these own runs


class Hub(NamedTuple):
    pipeline: Pipeline
    askers: dict[str, Asker]
    has_snapshot: bool


def new_person():
    return Person(create_account(name=next(_names), password=PASSWORD, approved=True))


def _asker(pipeline, own_runs, first):
    person = new_person()
    runs = [pipeline.run(first + n, size=(1, 0.8, 1.25, 1)[n]) for n in range(own_runs)]
    if runs:
        store(person, *runs, options="visibility=private")
    return Asker(person, own_runs, ask(person, pipeline.plan()))


def _fill(pipeline, traces):
    """Ten traces: the owner's four, three labs' of the same pipeline, and three of others. Then small pipelines."""
    for number, slowness in enumerate((0.6, 1.8, 1.0)):
        share_with_tool_names(new_person(), pipeline.run(5 + number, time=slowness))
    store(new_person(), *(Pipeline(10 + n, per_sample=2 + n).run() for n in range(3)))
    for lab in range(10 if traces > 10 else 0):
        engine = ("nextflow", "snakemake")[lab % 2]
        others = [Pipeline(20 + (lab + 2 * n) % 16, per_sample=2 + lab % 3, engine=engine) for n in range(4)]
        runs = [
            others[n % 4].run(1000 * lab + n, size=2 ** (n % 7 - 3), samples=2 + n % 3, machines=1 + n % 5)
            for n in range(traces // 10)
        ]
        store(new_person(), *runs)


@pytest.fixture(scope="package", params=["no snapshot", "10 traces", "thousands"])
def filled_hub(request, django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        try:
            pipeline, askers = Pipeline(1), {}
            for place, (name, own_runs) in enumerate(OWN_RUNS.items()):
                askers[name] = _asker(pipeline, own_runs, first=10 * place)
            set_visibility(Trace.objects.filter(workspace=askers["owner"].person.workspace), "shared")
            _fill(pipeline, MANY_TRACES if request.param == "thousands" else 10)
            if request.param != "no snapshot":
                publish_snapshot()
            yield Hub(pipeline, askers, request.param != "no snapshot")
        finally:
            call_command("flush", interactive=False)
            shutil.rmtree(settings.DATA_DIR / "files", ignore_errors=True)


@pytest.fixture(autouse=True)
def db(filled_hub):
    """In place of pytest-django's: the hub outlives a test, and loses only the traces that the test added."""
    before = set(Trace.objects.values_list("pk", flat=True))
    yield
    if added := set(Trace.objects.values_list("pk", flat=True)) - before:
        Trace.objects.filter(pk__in=added).delete()


@pytest.fixture(params=OWN_RUNS)
def asker(request, filled_hub):
    return filled_hub.askers[request.param]


@pytest.fixture(params=[name for name, own_runs in OWN_RUNS.items() if own_runs])
def asker_with_runs(request, filled_hub):
    return filled_hub.askers[request.param]


@pytest.fixture
def pipeline(filled_hub):
    """The one that the askers' own runs are of, and that other labs share with its tools' names."""
    return filled_hub.pipeline


@pytest.fixture
def stranger():
    return new_person
