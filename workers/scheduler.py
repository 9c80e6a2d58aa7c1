"""Regular wake-ups make up for lost messages, and show that each worker is alive."""

from typing import Any

from celery import beat
from django.conf import settings

from tracehub.core.queues import QUEUES, wake


class Scheduler(beat.Scheduler):
    def setup_schedule(self) -> None:
        self.update_from_dict(
            {queue: {"task": queue, "schedule": settings.CLAIM_SECONDS / 6} for queue in QUEUES}
        )

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        wake(str(entry.task))
