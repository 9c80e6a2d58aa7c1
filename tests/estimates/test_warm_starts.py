from collections import Counter
from unittest.mock import Mock

import pytest
from django.core.files.storage import default_storage

from tests.people import refresh
from tracehub.estimates import loading
from tracehub.estimates.learned import plans
from tracehub.estimates.models import Snapshot
from tracehub.estimates.snapshot_files import read_plans
from tracehub.estimates.training import refresh as training
from tracehub.estimates.training import shared_traces
from tracehub.estimates.training.shared_traces import SharedTraces
from tracehub.traces.changes import withdraw
from tracehub.traces.models import Trace


def chain(run_id, length, runtime_s=100, **fields):
    tasks = [{"id": f"step{at}", "parents": [f"step{at - 1}"] if at else []} for at in range(length)]
    return {"run_id": run_id, "runtime_s": runtime_s, "tasks": tasks} | fields


def is_warm(snapshot):
    return snapshot.reports["runtime"]["facts"]["warm start"]


def plans_of(snapshot):
    return set(read_plans(snapshot).arrays["plans"].tolist())


def stored_plans():
    return set(Trace.objects.values_list("fingerprint", flat=True))


@pytest.fixture
def first(owner, monkeypatch):
    monkeypatch.setattr(training, "_WARM_START_MIN_TRACES", 0)
    monkeypatch.setattr(training, "_WARM_START_MAX_CHANGE", 1)
    owner.upload(
        *[chain(f"run {at}", 2 + at % 2) for at in range(6)], chain("late", 4, None, status="running")
    )
    return refresh().snapshot


def test_a_warm_start_packs_only_new_plans_and_yet_sees_every_change(owner, first, monkeypatch):
    owner.upload(chain("late", 9, 5000), chain("again", 9, 5000), chain("known", 2))
    monkeypatch.setattr(plans, "pack", pack := Mock(wraps=plans.pack))
    monkeypatch.setattr(
        training, "score_on_new_runs", lambda *_: {}
    )  # which packs the plans that it asks about
    monkeypatch.setattr(loading, "estimate", Mock())
    warm = refresh().snapshot
    assert (is_warm(warm), pack.call_count) == (True, 1)
    assert plans_of(warm) == stored_plans() != plans_of(first) | stored_plans()
    assert (
        warm.clusters.get(typical_plan=Trace.objects.latest("task_count").fingerprint).median_runtime_s
        == 5000
    )

    # Without the packed plans all are packed again, to the same end.
    Snapshot.objects.update(published=False)
    models_alone = {file: digest for file, digest in first.digests.items() if not file.startswith("plans")}
    Snapshot.objects.filter(pk=first.pk).update(published=True, digests=models_alone)
    assert refresh().snapshot.digests == warm.digests
    assert pack.call_count == 1 + 3


def test_lost_plans_harm_no_answer_and_a_removal_starts_from_scratch(owner, first):
    default_storage.delete(first.file_name("plans.safetensors"))
    assert owner.estimate(chain("next", 2))["model_version"] == first.version
    assert is_warm(refresh().snapshot)
    withdraw(Trace.objects.filter(task_count=4))
    clean = refresh().snapshot
    assert (is_warm(clean), plans_of(clean)) == (False, stored_plans())


@pytest.mark.parametrize(
    ("sizes", "warm"),
    [
        ({"alibaba": 10_100, "spark": 12}, True),
        ({"alibaba": 10_500, "spark": 10}, False),
        ({"alibaba": 10_000, "spark": 21}, False),
        ({"alibaba": 10_000, "spark": 10, "slurm": 1}, False),
    ],
)
def test_a_warm_start_needs_little_growth_overall_and_no_engine_to_have_doubled(sizes, warm):
    previous = Snapshot(trace_count=10_010, engines={"alibaba": 10_000, "spark": 10})
    assert training._may_start_from(previous, Counter(sizes), drift=0) == warm


def test_large_traces_are_read_one_by_one_the_newest_first_and_as_they_are_by_then(owner, monkeypatch):
    monkeypatch.setattr(shared_traces, "_SMALL_BODY_BYTES", 0)
    owner.upload(*[chain(f"run {length}", length, started_at=length) for length in (2, 3, 4)])
    pool = SharedTraces()
    runs = pool.runs(lambda count: None)
    read = [next(runs)]
    withdraw(Trace.objects.filter(task_count=3))
    read += runs
    assert {run.plan for run in read} == {run.fingerprint.plan for run in read} == stored_plans()
    assert ([len(run.workflow.tasks) for run in read], len(pool.ids)) == ([4, 2], 2 * 16)
