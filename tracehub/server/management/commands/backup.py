from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from tracehub.core.errors import PASSING, describe
from tracehub.server.backups import back_up


class Command(BaseCommand):
    help = "Writes the whole hub, with its keys, to one file that only its owner can read. The hub may be running."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        if file.exists():
            raise CommandError(f"{file} exists. Name a new file.")
        try:
            back_up(file)
        except PASSING as error:
            raise CommandError(f"{file} was not written: {describe(error)}") from None
        self.stdout.write(f"Wrote {file}. It holds the hub's keys: keep it as safe as the hub.")
