"""The command, Python, REST and the page, all on one hub: laws 8 and 9."""

import msgspec
import pytest

from tests.frontend.reading import Visitor, dropped
from tests.laws.checks import store
from tests.laws.pipelines import Pipeline, toy_run
from tracehub.client import Client


@pytest.fixture(autouse=True)
def logged_in(live_server, owner, home, monkeypatch):
    monkeypatch.setenv("TRACEHUB_URL", live_server.url)
    monkeypatch.setenv("TRACEHUB_TOKEN", owner.token)


def test_a_report_beside_a_test_run_never_advises_less_than_the_run_used(owner, tracehub, write):
    store(owner, toy_run(Pipeline(1)))

    (report,) = tracehub("report", write([Pipeline(1).run(1)]), "--json").records

    for task in report["tasks"]:
        assert task["memory"]["used"] <= task["memory"]["recommended"] < task["memory"]["requested"]
        assert task["runtime_s"]["used"] <= task["runtime_s"]["recommended"]


def test_the_page_and_the_command_give_one_config_for_a_run_that_ignored_a_failure(owner, tracehub, write):
    run = Pipeline(1).run()
    run.tasks[3].measured.outcome[1] = "failed"
    store(owner, run)
    visitor = Visitor(owner)

    form = visitor.post("/estimate/", dropped({"run.json": run})).hidden
    config = visitor.post("/estimate/", form | {"download": "config"}).html

    assert config == tracehub("estimate", write([run]), "--as", "nextflow").stdout
    assert "ignores its failures" in config


def test_the_command_python_and_rest_give_the_same_figures(owner, tracehub, write):
    store(owner, Pipeline(1).run())
    plan = Pipeline(1).plan(size=2, samples=12)

    with Client() as client:
        from_python = msgspec.to_builtins(client.estimate(plan))

    assert tracehub("estimate", write([plan]), "--json").records == [from_python] == [owner.estimate(plan)]
