"""Reading and writing many rows, a bounded number at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, models

_T = TypeVar("_T")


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


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """`bulk_create` spends five times as long preparing them.

    Values are as SQLite stores them: a UUID in hexadecimal, and dates and JSON as text.
    """
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", list(rows)
            )
            return
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
