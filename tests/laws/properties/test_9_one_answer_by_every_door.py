"""The command and the Python client need a hub with an address: see `regressions/test_the_doors.py`."""

import msgspec

from tests.frontend.reading import Visitor, dropped
from tests.laws.checks import ask
from tests.laws.pipelines import Pipeline, as_dag_file
from tests.people import work_off_queues
from tracehub import exports
from tracehub.workflow.estimate import Estimate


def plans(pipeline):
    return [
        pipeline.plan(),
        pipeline.plan(size=4, samples=20),
        as_dag_file(pipeline.plan()),
        Pipeline(6).plan(),
    ]


def test_a_batch_answers_as_one_request_does(asker, pipeline):
    batch = asker.person.send("POST", "estimate-batches/", {"plans": plans(pipeline)}).json()
    work_off_queues()

    results = asker.person.get(f"estimate-batches/{batch['id']}/")["results"]

    assert results == [asker.person.estimate(plan) for plan in plans(pipeline)]


def test_the_page_gives_the_figures_and_the_config_of_the_api(asker, pipeline):
    visitor = Visitor(asker.person)
    for plan in plans(pipeline):
        form = visitor.post("/estimate/", dropped({"plan.json": plan})).hidden
        answer = ask(asker.person, plan)

        estimate, config = (
            visitor.post("/estimate/", form | {"download": what}) for what in ("estimate", "config")
        )

        assert msgspec.json.decode(estimate.html, type=Estimate) == answer
        assert config.html == exports.render("nextflow", plan, answer).text
