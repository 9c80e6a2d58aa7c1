"""A real SMTP server on loopback."""

import contextlib
import email
import email.policy

from aiosmtpd.controller import Controller

from tests.running_hub import free_port


class _Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextlib.contextmanager
def mail_server():
    """Its port, and the list of the messages that it gets."""
    server = Controller(_Inbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    try:
        yield server.port, server.handler
    finally:
        server.stop()
