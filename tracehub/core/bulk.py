"""Reading and writing many rows, a bounded number at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import msgspec
from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from psycopg.types.json import JsonbBinaryDumper

_T = TypeVar("_T")

_NOT_IN_SQLITE = (models.UUIDField, models.DateField, models.JSONField, models.ForeignKey)


def groups_of(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    """Only the last may be shorter, and none is empty."""
    rest = iter(items)
    while group := list(islice(rest, size)):
        yield group


def pages_by_pk(rows: models.QuerySet[Any, _T], size: int, *, descending: bool = False) -> Iterator[list[_T]]:
    """One short query for each page, so that nothing stays open in the database, and rows may change meanwhile.

    A row is a model, or a tuple that starts with the primary key.
    """
    rest = rows = rows.order_by("-pk" if descending else "pk")
    while page := list(rest[:size]):
        last: Any = page[-1]
        pk = last.pk if isinstance(last, models.Model) else last[0]
        rest = rows.filter(pk__lt=pk) if descending else rows.filter(pk__gt=pk)
        yield page


class _QuickJsonb(JsonbBinaryDumper):
    def dump(self, obj: Any) -> bytes:
        return b"\x01" + msgspec.json.encode(obj)  # the binary form's version, then the text


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """`bulk_create` spends five times as long preparing them.

    PostgreSQL stores the first rows while the rest are being made, so making one must not query.
    """
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    fields: list[Any] = [model._meta.get_field(column) for column in columns]
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            marks = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {target} VALUES ({marks})", list(_for_sqlite(fields, rows)))
            return
        cursor.adapters.register_dumper(None, _QuickJsonb)
        with (
            connection.wrap_database_errors,
            cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy,
        ):
            copy.set_types([field.db_type(connection).partition("(")[0] for field in fields])
            for row in rows:
                copy.write_row(row)


def _for_sqlite(fields: list[models.Field], rows: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    as_text = [
        (position, field) for position, field in enumerate(fields) if isinstance(field, _NOT_IN_SQLITE)
    ]
    for row in map(list, rows):
        for position, field in as_text:
            row[position] = field.get_db_prep_save(row[position], database)
        yield row
