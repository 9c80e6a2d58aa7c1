"""The commands that make up a hub: `serve` runs them after `python -m`, and docker-compose.yml lists them."""

CELERY = ["celery", "--app", "workers.app", "--quiet"]


def web(address: str) -> list[str]:
    return [
        "gunicorn",
        "tracehub.server.wsgi",
        "--config",
        "python:tracehub.server.gunicorn_config",
        "--bind",
        address,
    ]


def worker(queue: str) -> list[str]:
    # Training starts its own process, and the rest is short, so a pool of forks would add only delay.
    return [*CELERY, "worker", "--queues", queue, "--pool", "solo", "--without-gossip", "--without-mingle"]


def hub_processes(address: str) -> dict[str, list[str]]:
    workers = {queue: worker(queue) for queue in ("ingest", "estimate", "train")}
    return {"web": web(address), **workers, "scheduler": [*CELERY, "beat"]}
