"""gunicorn reads the number of processes from WEB_CONCURRENCY."""

import logging.config
from typing import Any

from gunicorn import glogging

from tracehub.server.latencies import ROWS, estimate_latencies
from tracehub.server.settings import LOGGING


class Logger(glogging.Logger):
    """gunicorn's own `logconfig_dict` would also turn on its access log, which holds query strings."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        logging.config.dictConfig(LOGGING)
        self.error_log.handlers, self.error_log.propagate = [], True


def pre_fork(server: Any, worker: Any) -> None:
    taken = {other.row for other in server.WORKERS.values()}
    worker.row = estimate_latencies.row = min(set(range(ROWS)) - taken)


logger_class = Logger
worker_class = "gthread"
threads = 8
keepalive = 75
timeout = 120
graceful_timeout = 3
loglevel = "warning"
control_socket_disable = True
