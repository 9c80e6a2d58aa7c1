"""A proxy on loopback, in front of the tests' own hub, that records requests and spoils the chosen ones."""

import gzip
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx

LOSE_REPLY = "lose the reply"
STALL = "stall"
_FORWARDED = ("Authorization", "Content-Type", "Content-Encoding", "Idempotency-Key")


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    at: float


class Proxy(ThreadingHTTPServer):
    """`fault` gives, for a request: None, LOSE_REPLY, STALL, or a status with headers and perhaps a body."""

    def __init__(self, hub_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.hub = httpx.Client(base_url=hub_url, timeout=120)
        self.seen = []
        self.fault = lambda _: None
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.stopped.set()
        self.shutdown()
        self.hub.close()
        super().server_close()

    def posts(self, route):
        return [
            seen for seen in self.seen if seen.method == "POST" and seen.path.startswith(f"/api/v1/{route}")
        ]

    def spoil(self, route, *faults):
        """The POSTs to `route` meet these faults in turn, and the later ones none."""
        waiting = iter(faults)
        self.fault = lambda seen: next(waiting, None) if seen in self.posts(route)[-1:] else None


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        plain = gzip.decompress(body) if self.headers.get("Content-Encoding") else body
        seen = Seen(self.command, self.path, dict(self.headers), plain, time.monotonic())
        self.server.seen.append(seen)
        fault = self.server.fault(seen)
        if fault == STALL:
            self.server.stopped.wait(60)
        elif isinstance(fault, tuple):
            self.reply(*fault)
        else:
            headers = {name: self.headers[name] for name in _FORWARDED if name in self.headers}
            response = self.server.hub.request(self.command, self.path, content=body, headers=headers)
            if fault != LOSE_REPLY:
                self.reply(response.status_code, {}, response.content)

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def reply(self, status, headers, content=b"<html>Not now</html>"):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
