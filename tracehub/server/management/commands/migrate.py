from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import OperationalError, connection

from tracehub.core.schema import migrating


class Command(migrate.Command):
    """Django's own, with the lock and the refusal of a newer release's database that `serve` has."""

    def handle(self, *arguments: Any, **options: Any) -> None:
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise CommandError(f"Cannot open the database: {error}") from None
        with migrating():
            super().handle(*arguments, **options)
