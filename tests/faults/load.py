"""Clients that go on uploading and asking while a hub is being killed, and remember what it told them."""

import contextlib
import itertools
import random
import time
from collections import Counter, deque

import httpx
import msgspec

from tests.plans import run
from tests.running_hub import wait_for


class Load:
    def __init__(self, user, seed):
        self.api = user.api
        self.running = True
        self.promised = {}  # upload id -> its number, and how many runs it has
        self.answers = []  # when each estimate was asked for, and its model version
        self.unanswered = []  # when each that got none was asked for, and when that was known
        self.statuses = Counter()
        self._numbers = itertools.count()
        self._random = random.Random(seed)

    def keep_uploading(self):
        """At most ten ahead of the worker, so that on a slow machine only a stall makes an upload wait long."""
        sent = deque(maxlen=10)
        while self.running:
            if len(sent) < sent.maxlen or self.insist("GET", f"uploads/{sent[0]}/")["status"] != "queued":
                sent.append(self.upload(self._random.randint(1, 30), shared=self._random.random() < 0.1))
            time.sleep(self._random.uniform(0, 1))

    def keep_asking(self):
        while self.running:
            asked = time.monotonic()
            if answer := self.request("POST", "estimates/", json=run(names=("ask", "again"))):
                self.answers.append((asked, answer["model_version"]))
            else:
                self.unanswered.append((asked, time.monotonic()))
            time.sleep(0.1)

    def upload(self, count, *, shared=False):
        """Sends it until it gets a 202. Each run says which upload it came with, and its place there."""
        number = next(self._numbers)
        runs = [
            run(f"{number}-{place}", 500 + place % 200, metadata={"upload": number, "place": place})
            for place in range(count)
        ]
        options = {
            "params": {"visibility": "shared" if shared else "private"},
            "headers": {"Idempotency-Key": str(number), "Content-Type": "application/json"},
            "content": msgspec.json.Encoder().encode_lines(runs),
        }
        upload_id = self.insist("POST", "uploads/", **options)["id"]
        self.promised[upload_id] = number, count
        return upload_id

    def insist(self, method, route, **options):
        return wait_for(lambda: self.request(method, route, **options))

    def request(self, method, route, **options):
        with contextlib.suppress(httpx.TransportError):
            response = self.api.request(method, route, **options)
            self.statuses[response.status_code] += 1
            if response.is_success:
                return response.json()
        return None

    def stored_runs(self):
        """How often the hub lists each run."""
        stored, route = Counter(), "traces/?page_size=1000"
        while route:
            page = self.insist("GET", route)
            stored.update(
                (trace["metadata"]["upload"], trace["metadata"]["place"]) for trace in page["results"]
            )
            route = page["next"]
        return stored
