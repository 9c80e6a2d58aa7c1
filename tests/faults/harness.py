"""Kills the parts of a hub of its own at random moments under load, and then counts what was lost."""

import contextlib
import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from pathlib import Path

import psycopg

from tests.faults.load import Load
from tests.faults.servers import Postgres, Redis, children, kill
from tests.running_hub import RunningHub, wait_for

# Taken in turn. Those that are quick to start again come more often.
EMBEDDED_VICTIMS = ("reading", "training", "web", "reading")
PRODUCTION_VICTIMS = (*EMBEDDED_VICTIMS, *("redis", "postgres") * 3)


@dataclass
class Outcome:
    kills: dict[str, int]
    uploads: int
    runs: int
    estimates: int
    longest_outage_s: float
    faults: dict[str, int]  # each should be zero


def run_with_kills(folder, *, production, kills, seed, claim_seconds):
    with contextlib.ExitStack() as stack:
        servers = {}
        if production:
            servers = {"postgres": stack.enter_context(Postgres()), "redis": stack.enter_context(Redis())}
        hub = RunningHub(
            folder,
            DATABASE_URL=servers["postgres"].url if production else "",
            CELERY_BROKER_URL=servers["redis"].url if production else "",
            TRACEHUB_CLAIM_SECONDS=str(claim_seconds),
        )
        trial = _Trial(stack.enter_context(hub), servers, seed)
        victims = list(islice(cycle(PRODUCTION_VICTIMS if production else EMBEDDED_VICTIMS), kills))
        trial.random.shuffle(victims)
        trial.run(victims)
        return trial.outcome(victims)


def process_of(hub, word):
    """The child of `tracehub serve` that has `word` in its command."""

    def find():
        for pid in children(hub.process.pid):
            with contextlib.suppress(OSError):
                if word in Path(f"/proc/{pid}/cmdline").read_text().split("\0"):
                    return pid
        return None

    return wait_for(find)


class _Trial:
    def __init__(self, hub, servers, seed):
        self.hub, self.servers = hub, servers
        self.random = random.Random(seed)
        self.user = hub.create_user(staff=True)
        self.load = Load(self.user, seed)
        self.outages = []  # from each kill of what an answer needs, to the next answer

    def run(self, victims):
        self.user.finished(f"uploads/{self.load.upload(30, shared=True)}/")
        assert self.user.finished(self._refresh())["published"]
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(self.load.keep_uploading), pool.submit(self.load.keep_asking)]
            try:
                self._await_answer()
                # A trainer is long in starting, so the other kills go on meanwhile.
                training = pool.submit(self._kill_each, [each for each in victims if each == "training"])
                self._kill_each([each for each in victims if each != "training"])
                training.result()
                self._await_answer()
            finally:
                self.load.running = False
            for client in clients:
                client.result()

    def outcome(self, victims):
        load = self.load
        states = {pk: self.user.finished(f"uploads/{pk}/") for pk in load.promised}
        stored = load.stored_runs()
        sent = [(number, place) for number, count in load.promised.values() for place in range(count)]
        # What a killed process wrote and never recorded is cleared away after ten claims.
        with contextlib.suppress(AssertionError):
            wait_for(
                lambda: not self._upload_files(),
                30 * float(self.hub.environment["TRACEHUB_CLAIM_SECONDS"]),
                pause=0.5,
            )
        wait_for(self.hub.is_ready)
        versions = [version or 0 for _, version in load.answers]
        faults = {
            "uploads failed or miscounted": sum(
                (state["status"], state["accepted"], state["duplicates"]) != ("done", load.promised[pk][1], 0)
                for pk, state in states.items()
            ),
            "runs lost": sum(run not in stored for run in sent),
            "runs stored twice": stored.total() - len(stored),
            "upload files left": len(self._upload_files()),
            "estimates from no snapshot": versions.count(0),
            "estimates from an older snapshot": sum(later < earlier for earlier, later in pairwise(versions)),
            "estimates refused with web and database up": sum(
                not any(asked <= end and start <= known for start, end in self.outages)
                for asked, known in load.unanswered
            ),
            "status 500": load.statuses[500],
        }
        longest = max((end - start for start, end in self.outages), default=0)
        return Outcome(dict(Counter(victims)), len(states), len(sent), len(versions), longest, faults)

    def _kill_each(self, victims):
        for victim in victims:
            time.sleep(self.random.uniform(0, 1))
            getattr(self, f"_kill_{victim}")()
            print(f"Killed: {victim}", file=sys.stderr, flush=True)

    def _kill_reading(self):
        """Sends large uploads until it catches the worker at one."""
        while True:
            route = f"uploads/{self.load.upload(1500)}/"
            wait_for(lambda route=route: self.load.insist("GET", route)["status"] != "queued", pause=0.05)
            worker = process_of(self.hub, "ingest")
            time.sleep(self.random.uniform(0, 0.2))
            if self.load.insist("GET", route)["status"] == "processing":
                kill(worker)
                return

    def _kill_training(self):
        """The worker, or the process that it trains in."""
        while self.load.running:
            route = self._refresh()
            wait_for(lambda route=route: self._is_over(route) or self._trainer_at_work(), pause=0.3)
            time.sleep(self.random.uniform(0, 1))
            if trainer := self._trainer_at_work():
                kill(self.random.choice([process_of(self.hub, "train"), trainer]))
                return

    def _is_over(self, route):
        return self.load.insist("GET", route)["status"] in ("done", "failed")

    def _trainer_at_work(self):
        """Once it has loaded its libraries it lowers its priority, and begins."""
        for pid in children(process_of(self.hub, "train")):
            with contextlib.suppress(ProcessLookupError):
                if os.getpriority(os.PRIO_PROCESS, pid) > os.getpriority(os.PRIO_PROCESS, 0):
                    return pid
        return None

    def _kill_web(self):
        """The whole server, or just the processes that answer."""
        master = process_of(self.hub, "gunicorn")
        with self._outage():
            kill(*self.random.choice([[master], []]), *children(master))

    def _kill_redis(self):
        self._restart(self.servers["redis"])

    def _kill_postgres(self):
        with self._outage():
            self._restart(self.servers["postgres"])

    def _restart(self, server):
        server.kill()
        time.sleep(self.random.uniform(0, 1))
        server.start()

    @contextlib.contextmanager
    def _outage(self):
        start = time.monotonic()
        yield
        self._await_answer()
        self.outages.append((start, time.monotonic()))

    def _await_answer(self):
        now = time.monotonic()
        wait_for(lambda: self.load.answers and self.load.answers[-1][0] > now)

    def _refresh(self):
        return f"refreshes/{self.load.insist('POST', 'refreshes/')['id']}/"

    def _upload_files(self):
        if not self.servers:
            return list((self.hub.data_dir / "files" / "uploads").iterdir())
        with psycopg.connect(self.servers["postgres"].url) as database:
            return database.execute("SELECT name FROM core_filechunk WHERE name LIKE 'uploads/%'").fetchall()
