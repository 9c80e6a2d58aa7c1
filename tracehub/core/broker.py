"""kombu's SQL transport, suited to an embedded hub's own SQLite file."""

from queue import Empty
from typing import Any

from kombu.transport import sqlalchemy
from sqlalchemy import text

_WAITING = text(
    "SELECT 1 FROM kombu_message JOIN kombu_queue ON queue_id = kombu_queue.id WHERE name = :name AND visible LIMIT 1"
)


class Channel(sqlalchemy.Channel):
    def _get(self, queue: str) -> Any:
        # kombu takes the write lock even to find nothing, and never deletes what it has delivered.
        waiting = self.session.execute(_WAITING, {"name": queue}).first()
        self.session.rollback()
        if not waiting:
            raise Empty
        self.session.execute(text("DELETE FROM kombu_message WHERE NOT visible"))
        self.session.commit()
        return super()._get(queue)


class Transport(sqlalchemy.Transport):
    Channel = Channel
    # As a transport option this would reach SQLAlchemy, which refuses it.
    polling_interval = 0.05
