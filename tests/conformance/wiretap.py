"""Stands between an app and Cachemeter, and keeps the bytes that the client sends."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        names = ("Authorization", "Content-Encoding")
        headers = {name: self.headers[name] for name in names if name in self.headers}
        reply = self.server.cachemeter.post(self.path, content=body, headers=headers)
        if "Content-Encoding" in headers:  # the recipes without the client do not compress
            self.server.bodies.append(gzip.decompress(body))
        self.send_response(reply.status_code)
        self.end_headers()
        self.wfile.write(reply.content)

    def log_message(self, *_):
        pass


class Wiretap(ThreadingHTTPServer):
    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.cachemeter, self.bodies = server.http, []

    def records(self, app):
        """Oldest first."""
        records = [record for body in self.bodies for record in json.loads(body) if record.get("app") == app]
        return sorted(records, key=lambda record: record["timestamp"])


@contextmanager
def serve(server):
    with Wiretap(server) as wiretap:
        threading.Thread(target=wiretap.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield wiretap
        finally:
            wiretap.shutdown()
