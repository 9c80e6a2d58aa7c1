from typing import Any

from django.core.management.base import BaseCommand

from tracehub.core.models import Heartbeat
from tracehub.core.queues import QUEUES, wake


class Command(BaseCommand):
    help = "Asks every worker to report in and to do what is owed. It also sets up a new broker's queues."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        Heartbeat.objects.all().delete()
        for queue in QUEUES:
            wake(queue)
