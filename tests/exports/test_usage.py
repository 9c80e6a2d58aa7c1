from tracehub.exports.usage import Hours, run_usage
from tracehub.workflow.types import Measured, Requested, Task, Workflow
from tracehub.workflow.units import GIB

RUN = Workflow(
    tasks=[
        Task(
            "align",
            instances=3,
            requested=Requested(8, 10 * GIB, 4 * 3600, gpus=2),
            measured=Measured(
                outcome=["succeeded", "out_of_memory", "succeeded", "failed"],
                runtime_s=[3600, 1800, 7200, 3600],
                cpu_mean_cores=[2, None, 5, None],
                memory_peak=[4 * GIB, 10 * GIB, 12 * GIB, None],
                memory_granted=[10 * GIB, 10 * GIB, 20 * GIB, None],
                cached=[True, None, None, None],
            ),
        )
    ]
)


def test_unknown_use_is_held_but_not_wasted_and_a_kill_wastes_all():
    usage = run_usage(RUN)
    assert usage.cpu == Hours(held=36, measured=24, used=12, assessed=28, wasted=6 + 4 + 6, killed=4)
    assert usage.memory == Hours(held=65, measured=55, used=33, assessed=55, wasted=6 + 5 + 16, killed=5)
    assert (usage.attempts, usage.killed, usage.failed, usage.gpu_hours) == (4, 1, 1, 9)
    assert (usage.cpu.efficiency, usage.time_efficiency) == (0.5, 4.5 / 16)


def test_cached_attempts_can_be_left_to_the_run_that_made_them():
    usage = run_usage(RUN, with_cached=False)
    assert (usage.attempts, usage.cpu.held) == (3, 28)
