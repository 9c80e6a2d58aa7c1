import contextlib
import os
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from tracehub.core.claims import recording_failure
from tracehub.core.errors import PASSING
from tracehub.estimates.models import Refresh
from tracehub.estimates.training.refresh import run_refresh


class Command(BaseCommand):
    help = "Carries out a refresh that a worker has claimed. To ask for one, use `tracehub refresh`."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("claim")

    def handle(self, *, claim: str, **options: Any) -> None:
        os.nice(5)  # answers and uploads come first
        # If the database is down, the claim runs out and the refresh is tried again.
        with contextlib.suppress(*PASSING):
            for refresh in Refresh.objects.filter(claim=claim):
                with recording_failure(refresh):
                    run_refresh(refresh)
