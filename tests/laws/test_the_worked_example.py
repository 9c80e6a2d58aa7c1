"""The worked example of docs/estimates.md gives the figures that the page prints."""

from pathlib import Path

from tests.asking import answer, own
from tests.laws.checks import assert_nothing_lowered
from tests.laws.pipelines import GIB, HOUR, with_metadata
from tracehub.workflow.types import Measured, Requested, Task, Workflow

PAGE = " ".join((Path(__file__).parents[2] / "docs" / "estimates.md").read_text().split())


def task(name, parents, starts, minutes, peaks, cores):
    measured = Measured(
        start_offset_s=[60 * each for each in starts],
        runtime_s=[60 * each for each in minutes],
        memory_peak=[GIB * each for each in peaks],
        cpu_mean_cores=[cores] * len(minutes),
    )
    return Task(name, parents, len(minutes), requested=Requested(8, 32 * GIB, 8 * HOUR), measured=measured)


RUN = Workflow(
    engine="nextflow",
    runtime_s=85 * 60,
    metadata={"samples": 4, "input_bytes": 40e9},
    tasks=[
        task("index", [], [0], [10], [10], 4),
        task("align", ["index"], [10, 10, 40, 43], [30, 33, 35, 37], [11, 12, 12, 13], 6),
        task("merge", ["align"], [80], [5], [2], 1),
    ],
)


def spelled(seconds):
    return "{} h {} min".format(*divmod(round(seconds / 60), 60))


def test_twelve_samples():
    estimate, on_more_cores = (
        answer(with_metadata(RUN, samples=12, **cluster), own(RUN)) for cluster in ({}, {"cluster_cores": 64})
    )
    whole, (_, align, merge) = estimate.runtime_s, estimate.tasks

    for words in (
        f"{merge.runtime_s.p50 / 60:.0f} minutes and {merge.memory.expected / GIB:.1f} GiB",
        f"takes {spelled(whole.p50)}, with p10 to p90 from {spelled(whole.p10)} to {spelled(whole.p90)}",
        f"`--cores 64` it takes {spelled(on_more_cores.runtime_s.p50)}",
        f"cut to {align.cpu.recommended:.0f} cores, {align.memory.recommended / GIB:.0f} GiB "
        f"and {align.runtime_s.recommended / 60:.0f} minutes",
        f"`merge` gets {merge.memory.recommended / GIB:.0f} GiB",
    ):
        assert words in PAGE


def test_ten_times_the_input():
    plan = with_metadata(RUN, input_bytes=400e9)

    estimate = answer(plan, own(RUN))

    assert_nothing_lowered(plan, estimate)
    assert any("far larger" in warning for warning in estimate.warnings)
