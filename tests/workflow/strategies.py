from hypothesis import strategies as st

from tracehub.workflow.types import Measured, Requested, Task, Workflow

amounts = st.none() | st.sampled_from([0.0, 0.5, 1.0, 8.0])


@st.composite
def workflows(draw, max_tasks=8):
    tasks = []
    for number in range(draw(st.integers(1, max_tasks))):
        earlier = [task.id for task in tasks]
        attempts = draw(st.integers(1, 2))
        column = st.none() | st.lists(amounts, min_size=attempts, max_size=attempts)
        tasks.append(
            Task(
                id=f"name{number}",
                parents=draw(st.lists(st.sampled_from(earlier), unique=True, max_size=3)) if earlier else [],
                instances=draw(st.integers(1, 2)),
                requested=draw(st.none() | st.builds(Requested, amounts, amounts)),
                runtime_s=draw(amounts),
                measured=draw(st.none() | st.builds(Measured, runtime_s=column, memory_peak=column)),
            )
        )
    status = draw(st.sampled_from(["planned", "running", "failed", "succeeded"]))
    return Workflow(tasks=tasks, status=status, runtime_s=draw(amounts), edges_known=draw(st.booleans()))
