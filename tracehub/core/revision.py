"""A number that changes in the same transaction as any trace, so a process knows when to read evidence again.

It is the sum of one random token for each thread that has written. One shared row would make writers take turns.
"""

import secrets
import threading

from django.db import transaction

from tracehub.core.models import RevisionToken
from tracehub.core.sql import select

_TOKEN_BITS = 48  # SQLite sums in 64


class _Writer(threading.local):
    def __init__(self) -> None:
        self.id = secrets.randbits(63)


_writer = _Writer()


def current_revision() -> int | None:
    """`None` before anything has been recorded."""
    return select("SELECT CAST(sum(token) AS bigint) FROM core_revisiontoken")[0][0]


def advance_revision() -> None:
    RevisionToken.objects.bulk_create(
        [RevisionToken(_writer.id, secrets.randbits(_TOKEN_BITS))],
        update_conflicts=True,
        update_fields=["token"],
        unique_fields=["writer"],
    )


def tidy_revision() -> None:
    """Leaves one token in place of all those that are not being written."""
    if RevisionToken.objects.count() != 1:
        with transaction.atomic():
            advance_revision()
            idle = RevisionToken.objects.exclude(pk=_writer.id).select_for_update(skip_locked=True)
            RevisionToken.objects.filter(pk__in=list(idle.values_list("pk", flat=True))).delete()
