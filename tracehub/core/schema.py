"""Which migrations a database has had."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.core.management import CommandError, call_command
from django.core.management.commands.migrate import Command as DjangoMigrate
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from tracehub.core.locks import locked

Migration = tuple[str, str]  # the app, and the name

_ADVISORY_LOCK = int.from_bytes(b"tracehub")
_LOCK_PAUSE_S = 0.2


def migrate() -> None:
    with migrating() as loader:
        if not loader.applied_migrations.keys() >= loader.graph.nodes.keys():
            call_command(DjangoMigrate(), verbosity=0)


@contextmanager
def migrating() -> Iterator[MigrationLoader]:
    """Commands that start together take turns, on any hosts. A newer release's database is refused."""
    with locked("migration") if connection.vendor == "sqlite" else _advisory_lock():
        loader = MigrationLoader(connection)
        require_known(loader, loader.applied_migrations, "The database")
        yield loader


@contextmanager
def _advisory_lock() -> Iterator[None]:
    def ask(function: str) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(%s)", [_ADVISORY_LOCK])
            return cursor.fetchone()[0]

    # A statement that waited for the lock would deadlock with a CREATE INDEX CONCURRENTLY that holds it.
    while not ask("pg_try_advisory_lock"):
        time.sleep(_LOCK_PAUSE_S)
    try:
        yield
    finally:
        ask("pg_advisory_unlock")


def require_known(loader: MigrationLoader, migrations: Iterable[Migration], subject: str) -> None:
    replaced = {each for migration in loader.replacements.values() for each in migration.replaces}
    if unknown := set(migrations) - loader.disk_migrations.keys() - replaced:
        raise CommandError(
            f"{subject} was made by a newer release: it has the migration {'.'.join(min(unknown))}. Upgrade TraceHub."
        )
