"""Which migrations a database has had."""

from collections.abc import Iterable

from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from tracehub.core.locks import locked

Migration = tuple[str, str]  # the app, and the name


def migrate() -> None:
    """Commands that start together on a new data folder take turns."""
    with locked("migration"):
        loader = MigrationLoader(connection)
        require_known(loader, loader.applied_migrations, "The database")
        if not loader.applied_migrations.keys() >= loader.graph.nodes.keys():
            call_command("migrate", verbosity=0)


def require_known(loader: MigrationLoader, migrations: Iterable[Migration], subject: str) -> None:
    replaced = {each for migration in loader.replacements.values() for each in migration.replaces}
    if unknown := set(migrations) - loader.disk_migrations.keys() - replaced:
        raise CommandError(
            f"{subject} was made by a newer release: it has the migration {'.'.join(min(unknown))}. Upgrade TraceHub."
        )
