"""Local receivers of webhooks and email."""

import email
import json
import threading
from contextlib import contextmanager, suppress
from email import policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from aiosmtpd.controller import Controller

from tests.support.servers import free_port

# In place of a status.
SLOW, TRICKLE, HANG_UP = "slow", "trickle", "hang up"


class Received(NamedTuple):
    method: str
    target: str
    headers: Any
    body: Any


@contextmanager
def webhook_receiver(*answers, tls=None):
    """Gives these answers in turn, and then 200. Yields its URL, and the list of what it receives."""
    received, answers, stopped = [], list(answers), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(Received(self.command, self.requestline.split()[1], self.headers, body))
            answer = answers.pop(0) if answers else 200
            if answer == SLOW:
                stopped.wait(10)
            elif answer == TRICKLE:
                with suppress(OSError):
                    while not stopped.wait(0.02):
                        self.wfile.write(b"H")
            elif answer != HANG_UP:
                self.send_response(answer)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(b"" if answer == 204 else b"ok")

        do_PUT = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        if tls:
            http.socket = tls.wrap_socket(http.socket, server_side=True)
        threading.Thread(target=http.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{http.server_port}", received
        finally:
            stopped.set()
            http.shutdown()


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def mail_server(inbox, **options):
    """Yields its port."""
    server = Controller(inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", **options)
    server.start()
    try:
        yield server.port
    finally:
        server.stop()
