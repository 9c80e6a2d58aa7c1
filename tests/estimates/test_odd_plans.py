"""Whatever the checks let in is stored and answered."""

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tracehub.traces.changes import withdraw
from tracehub.traces.models import Trace
from tracehub.workflow.estimate import Estimate

numbers = st.sampled_from([0, 1e-300, 0.5, 7, 1e18])
amounts = st.none() | numbers


@st.composite
def odd_tasks(draw, name, parents):
    attempts = draw(st.integers(0, 3))

    def column(values):
        return st.lists(values, min_size=attempts, max_size=attempts)

    figures = (
        "runtime_s",
        "cpu_mean_cores",
        "cpu_peak_cores",
        "memory_mean",
        "memory_peak",
        "memory_granted",
    )
    columns = dict.fromkeys(figures, column(amounts)) | {
        "outcome": column(st.sampled_from([None, "succeeded", "failed", "out_of_memory", "timeout"])),
        "instance": column(st.sampled_from([None, 0])),
        "execution_id": column(st.sampled_from([None, "x", "y"])),
        "cached": column(st.none() | st.booleans()),
    }
    instances = draw(st.sampled_from([1, 2, 10_000_000]))
    optional = {
        "tool": st.just("TOOL"),
        "runtime_s": amounts,
        "start_offset_s": amounts,
        "requested": st.fixed_dictionaries(dict.fromkeys(("cpu_cores", "memory", "runtime_s"), amounts)),
        "input_bytes": st.lists(amounts, min_size=instances, max_size=instances)
        if instances < 3
        else st.none(),
    }
    task = draw(
        st.fixed_dictionaries({"measured": st.fixed_dictionaries({}, optional=columns)}, optional=optional)
    )
    return task | {"id": name, "parents": parents, "instances": instances}


metadata = {
    "input_bytes": numbers,
    **dict.fromkeys(("machine_count", "samples"), st.sampled_from([1, 7, 10**18])),
    **dict.fromkeys(("cluster_cores", "cluster_memory"), st.sampled_from([1, 7, 10**18])),
    "x": st.sampled_from([-1e18, 0, "", "a", True]),
}
odd_runs = st.fixed_dictionaries(
    {
        "engine": st.sampled_from(["nextflow", "custom"]),
        "status": st.sampled_from(["succeeded", "running", "failed"]),
        "runtime_s": amounts,
        "started_at": st.sampled_from([None, 0, 32_000_000_000]),
        "metadata": st.fixed_dictionaries({}, optional=metadata),
        "tasks": st.tuples(odd_tasks("first", []), odd_tasks("second", ["first", "first"])),
    }
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_figures_get_an_answer_in_order(owner, outsider):
    @settings(max_examples=30, suppress_health_check=list(HealthCheck), phases=["generate"])
    @given(st.lists(odd_runs, min_size=1, max_size=3))
    def check(runs):
        upload = owner.upload(*runs, options="tool_names=true")
        try:
            assert (upload["status"], upload["rejected"]) == ("done", 0), upload["problems"]
            for person in (owner, outsider):
                answer = msgspec.convert(person.estimate(runs[0]), Estimate)
                for spread in filter(None, (answer.runtime_s, answer.remaining_s)):
                    assert 0 <= spread.p10 <= spread.p50 <= spread.p90
        finally:
            withdraw(Trace.objects.all())

    check()
