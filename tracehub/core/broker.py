"""kombu's SQL transport, suited to an embedded hub's own SQLite file."""

from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.transport import sqlalchemy
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError, OperationalError

_WAITING = text(
    "SELECT 1 FROM kombu_message JOIN kombu_queue ON queue_id = kombu_queue.id WHERE name = :name AND visible LIMIT 1"
)


class Channel(sqlalchemy.Channel):
    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # kombu takes the write lock even to find nothing, and never deletes what it has delivered.
        with self.session as session:
            try:
                if not session.execute(_WAITING, {"name": queue}).first():
                    raise Empty
                session.execute(text("DELETE FROM kombu_message WHERE NOT visible"))
                session.commit()
                return super()._get(queue)
            except OperationalError:
                # On a full disk Celery would reconnect without a pause, until it ran out of connections.
                raise Empty from None

    def _new_queue(self, queue: str, **options: Any) -> None:
        # kombu leaves the session open, which holds a connection of the pool. Its lock against making a
        # queue twice holds in one process only.
        with suppress(IntegrityError), self.session:
            super()._new_queue(queue, **options)

    def _size(self, queue: str) -> int:
        with self.session:  # kombu leaves it open here too
            return super()._size(queue)


class Transport(sqlalchemy.Transport):
    Channel = Channel
    # As a transport option this would reach SQLAlchemy, which refuses it.
    polling_interval = 0.05
