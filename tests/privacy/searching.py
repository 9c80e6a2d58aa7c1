"""Everything that a hub holds, as bytes to search."""

import contextlib

import psycopg
from django.db import connection

from tracehub.core.storage import hub_storage

_NOT_DATA = ("core_", "auth_", "django_content_type")


def everything_stored():
    """The rows and files of the hub in this process."""
    with connection.cursor() as cursor:
        tables = [name for name in connection.introspection.table_names() if not name.startswith(_NOT_DATA)]
        found = _cells(cursor, tables)
    for name in hub_storage.names():
        with hub_storage.open(name) as file:
            found.append(file.read())
    return b"\n".join(found)


def everything_held_by(hub):
    """A running hub's data folder, byte for byte, and its database and its log."""
    found = [hub.log.read_bytes()]
    for path in hub.data_dir.rglob("*"):
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            found += [path.name.encode(), path.read_bytes()]
    if url := hub.environment.get("DATABASE_URL"):
        with psycopg.connect(url) as database:
            tables = database.execute(
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
            ).fetchall()
            found += _cells(database.cursor(), [name for (name,) in tables])
    return b"\n".join(found)


def _cells(cursor, tables):
    found = []
    for table in tables:
        cursor.execute(f'SELECT * FROM "{table}"')
        for row in cursor.fetchall():
            found += [
                bytes(cell) if isinstance(cell, bytes | memoryview) else str(cell).encode() for cell in row
            ]
    return found
