"""gunicorn reads the number of processes from WEB_CONCURRENCY."""

worker_class = "gthread"
threads = 8
keepalive = 75
timeout = 120
graceful_timeout = 3
loglevel = "warning"
control_socket_disable = True
