"""Plain SQL, for the few queries on which the ORM would spend more time than the database."""

from collections.abc import Collection, Iterator
from typing import Any

import psycopg
from django.db import connection

from tracehub.core.bulk import groups_of

_KEYS_AT_A_TIME = 5000


def select(sql: str, *parameters: Any) -> list[tuple]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Django's own cursor writes the parameters into the text, so the server would plan each query anew.
            cursor.cursor = psycopg.Cursor(connection.connection)
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def select_by_keys(sql: str, keys: Collection[Any], *parameters: Any) -> Iterator[tuple]:
    """`{keys}` in `sql` stands for a list of the keys, and comes after the other parameters."""
    for group in groups_of(keys, _KEYS_AT_A_TIME):
        yield from select(sql.format(keys=", ".join(["%s"] * len(group))), *parameters, *group)
