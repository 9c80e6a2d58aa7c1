"""However a page is found, the pages hold what filtering and sorting all visible traces would give."""

import random
from datetime import timedelta
from itertools import pairwise
from uuid import UUID

import pytest

from tests.plans import run
from tracehub.traces import changes, index_scan, walks
from tracehub.traces.filters import TraceFilter
from tracehub.traces.listing import SORTS, page_of, parse_cursor
from tracehub.traces.models import Trace

HOURS = ["00:00", "10:00", "23:59"]
FILTERS = [
    ("mine", "true", lambda trace, mine: mine),
    ("mine", "false", lambda trace, mine: not mine),
    ("engine", "Slurm", lambda trace, mine: trace.engine == "slurm"),
    ("workflow", "RNAseq", lambda trace, mine: trace.metadata.get("workflow") == "rnaSeq"),
    ("status", "failed", lambda trace, mine: trace.status == "failed"),
    ("status", "succeeded", lambda trace, mine: trace.status == "succeeded"),
    ("visibility", "private", lambda trace, mine: trace.visibility == "private"),
    ("visibility", "shared", lambda trace, mine: trace.visibility == "shared"),
    ("min_tasks", "2", lambda trace, mine: trace.task_count >= 2),
    ("max_tasks", "2", lambda trace, mine: trace.task_count <= 2),
    ("min_runtime_s", "0", lambda trace, mine: trace.runtime_s is not None),
    ("max_runtime_s", "60", lambda trace, mine: trace.runtime_s in (0, 60)),
    ("started_from", "2024-01-02", lambda trace, mine: trace.started_on and trace.started_on.day >= 2),
    ("started_until", "2024-01-02", lambda trace, mine: trace.started_on and trace.started_on.day <= 2),
    ("tag", "keep", lambda trace, mine: mine and trace.tags),
    ("search", "kee", lambda trace, mine: mine and trace.tags),
    ("search", "SEQ", lambda trace, mine: "workflow" in trace.metadata),
    ("search", "slurm", lambda trace, mine: trace.engine == "slurm" or "site" in trace.metadata),
]


def some_run(rng, run_id):
    return run(
        run_id,
        rng.choice([None, 0, 60, 61.5, 7200]),
        names="abc"[: rng.randint(1, 3)],
        engine=rng.choice(["nextflow", "slurm"]),
        status=rng.choice(["succeeded", "failed"]),
        started_at=rng.choice(
            [None, f"2024-01-0{rng.randint(1, 3)}T{rng.choice(HOURS)}", "2024-01-02T10:00"]
        ),
        metadata=rng.choice([{}, {"workflow": "rnaSeq"}, {"site": "slurm-2"}]),
    )


def in_order(traces, sort, member):
    field, descending = SORTS[sort.removeprefix("-")], sort.startswith("-")

    def rank(trace):
        mine = trace.workspace_id == member.workspace_id
        if field == "id":
            return trace.created_at.date(), mine, mine and trace.created_at
        return getattr(trace, field), *((mine, mine and trace.started_at) if field == "started_on" else ())

    traces = sorted(traces, key=lambda trace: trace.id, reverse=descending)
    known = [trace for trace in traces if getattr(trace, field) is not None]
    known.sort(key=rank, reverse=descending)
    return known + [trace for trace in traces if getattr(trace, field) is None]


@pytest.mark.parametrize("longest_walk", [0, 1000])
def test_pages_lead_through_the_matching_traces_and_back(owner, outsider, monkeypatch, longest_walk):
    monkeypatch.setattr(index_scan, "_SAMPLE", 2)
    monkeypatch.setattr(index_scan, "_LONGEST_WALK", longest_walk)
    monkeypatch.setattr(walks, "_LARGE_WORKSPACE", longest_walk)
    rng = random.Random(longest_walk)
    for person in (owner, outsider):
        for visibility in ("shared", "private"):
            sent = [some_run(rng, f"{visibility}-{number}") for number in range(10)]
            assert person.upload(*sent, options=f"visibility={visibility}")["accepted"] == 10
    for trace in Trace.objects.order_by("created_at"):
        days = rng.randint(0, 2)
        earlier = {
            "id": UUID(int=trace.id.int - (days << 112)),
            "created_at": trace.created_at - timedelta(days),
        }
        Trace.objects.filter(pk=trace.pk).update(**earlier)
    for trace in rng.sample(list(Trace.objects.order_by("workspace", "run_key")), 20):
        changes.set_tags(trace, ["keep"])
    changes.quarantine(Trace.objects.filter(runtime_s=7200, task_count=1), reason="odd")
    stored = list(Trace.objects.all())

    for first in FILTERS:
        member, sort = rng.choice([owner, outsider]).member, rng.choice(["", "-"]) + rng.choice(list(SORTS))
        filters = [first, *rng.sample([each for each in FILTERS if each[0] != first[0]], rng.randint(0, 1))]
        given = {name: value for name, value, _ in filters}
        chosen = TraceFilter(given, Trace.objects.visible_to(member), member=member)
        matching = [
            trace
            for trace in stored
            if ((mine := trace.workspace_id == member.workspace_id) or trace.pooled)
            and all(passes(trace, mine) for *_, passes in filters)
        ]
        pages = [page_of(chosen, sort, size=4)]
        while pages[-1].next:
            pages.append(page_of(chosen, sort, size=4, cursor=parse_cursor(str(pages[-1].next), sort)))
        assert [trace for page in pages for trace in page.traces] == in_order(matching, sort, member), (
            given,
            sort,
        )
        for earlier, later in pairwise(pages):
            assert page_of(chosen, sort, size=4, cursor=later.previous, backwards=True) == earlier, (
                given,
                sort,
            )
