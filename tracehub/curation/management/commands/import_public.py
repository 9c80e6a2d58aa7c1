from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from tracehub.accounts.errors import Refused
from tracehub.core.schema import migrate
from tracehub.curation.importing.listing import GITHUB, SHIPPED, read_list
from tracehub.curation.importing.runs import import_run
from tracehub.estimates.refreshes import request_refresh


class Command(BaseCommand):
    help = "Downloads published runs into the pool, with their credit. The hub may be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--list",
            dest="listing",
            type=Path,
            default=SHIPPED,
            metavar="FILE",
            help="a CSV file of lab, run, repository, commit, file and sha256; by default the project's own",
        )
        parser.add_argument(
            "--mirror",
            default=GITHUB,
            metavar="URL",
            help="fetch URL/repository/commit/file, and not from GitHub",
        )

    def handle(self, *, listing: Path, mirror: str, **options: Any) -> None:
        try:
            runs = read_list(listing)
        except Refused as refusal:
            raise CommandError(str(refusal)) from None
        migrate()
        added = failed = 0
        for run in runs:
            try:
                is_new = import_run(run, mirror=mirror)
            except Refused as refusal:
                failed += 1
                self.stderr.write(f"{run}: left out: {refusal}")
            else:
                added += is_new
                self.stdout.write(f"{run}: {'imported' if is_new else 'imported before'}")
        if added:
            request_refresh(reason="Published runs were imported")
        self.stdout.write(f"{added} imported, {len(runs) - added - failed} imported before, {failed} failed.")
        if failed:
            raise CommandError(
                "Not every run was imported. Run this again to try only those that were left out."
            )
