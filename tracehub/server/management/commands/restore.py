import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from django.core.management.base import BaseCommand, CommandError, CommandParser
from msgspec import DecodeError

from tracehub.accounts.models import User
from tracehub.core.errors import PASSING, NewerFormat, describe
from tracehub.server.backups import restore
from tracehub.traces.models import Trace


class Command(BaseCommand):
    help = "Fills a new hub, embedded or on PostgreSQL, from a file that `backup` wrote."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        try:
            restore(file)
        except (BadZipFile, KeyError, EOFError, zlib.error, DecodeError):
            raise CommandError(f"Nothing was restored: {file} is damaged, or is not a backup.") from None
        except (NewerFormat, *PASSING) as error:
            raise CommandError(f"Nothing was restored from {file}: {describe(error)}") from None
        self.stdout.write(f"Restored {User.objects.count():,} accounts and {Trace.objects.count():,} traces.")
