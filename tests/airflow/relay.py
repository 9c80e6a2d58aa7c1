"""Stands between Airflow and a hub, on loopback, and keeps all that is sent."""

import gzip
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay:
    """While `open` is cleared it answers nothing. Where the hub is down it hangs up."""

    def __init__(self, hub_url):
        self.requests, self.open = [], threading.Event()
        self.open.set()
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                plain = gzip.decompress(body) if self.headers.get("Content-Encoding") else body
                relay.requests.append((self.path, str(self.headers), plain.decode()))
                relay.open.wait(60)
                headers = {name: value for name, value in self.headers.items() if name != "Host"}
                with suppress(httpx.TransportError, OSError):
                    reply = httpx.request(
                        self.command,
                        hub_url + self.path,
                        content=body,
                        headers=headers,
                        timeout=60,
                        trust_env=False,
                    )
                    self.send_response(reply.status_code)
                    self.end_headers()
                    self.wfile.write(reply.content)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    def bodies(self, route):
        return [body for path, _, body in self.requests if path.startswith(f"/api/v1/{route}")]
