from tracehub.traces.serializers import shared_form
from tracehub.workflow.types import Progress, Task, Workflow


def test_others_see_neither_its_time_so_far_nor_its_progress():
    task = Task("align", instances=4, progress=Progress(done=2, last_end_s=590))
    live = Workflow(status="running", started_at=90_000, elapsed_s=600, observed_at=90_600, tasks=[task])

    shown = shared_form(live)

    assert (shown.started_at, shown.elapsed_s, shown.observed_at) == (86_400, None, None)
    assert shown.tasks == [Task("t1", instances=4)]
