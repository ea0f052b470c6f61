"""Calls the WSGI application in steps, between which it holds neither a thread nor a database connection."""

import sys
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

from django.db import connections

Scope = dict[str, Any]
Environ = dict[str, Any]
Application = Callable[[Environ, Any], Any]

STEP_BYTES = 256 * 1024
CONSTANTS = {
    "SCRIPT_NAME": "",
    "wsgi.version": (1, 0),
    "wsgi.url_scheme": "http",
    "wsgi.errors": sys.stderr,
    "wsgi.multithread": True,
    "wsgi.multiprocess": True,
    "wsgi.run_once": False,
}
UNPREFIXED = ("CONTENT_TYPE", "CONTENT_LENGTH")


def environ_of(scope: Scope) -> Environ:
    host, port = scope["server"] or ("", 0)
    address, _ = scope["client"] or ("", 0)
    environ: Environ = {
        **CONSTANTS,
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "REMOTE_ADDR": address,
    }
    for raw_name, raw_value in scope["headers"]:
        if b"_" in raw_name:  # it would pass for the header with dashes, which a proxy may have vouched for
            continue
        name = raw_name.decode("latin-1").upper().replace("-", "_")
        key = name if name in UNPREFIXED else f"HTTP_{name}"
        value = raw_value.decode("latin-1")
        if key in environ:
            separator = ";" if name == "COOKIE" else ","
            value = environ[key] + separator + value
        environ[key] = value
    return environ


class Reply:
    """Any thread may run the next step, so a streamed response must keep no cursor or transaction open between
    its pieces. Exports page by key."""

    status: int
    headers: list[tuple[bytes, bytes]]
    response: Any
    pieces: Iterator[bytes]
    is_done = False

    def begin(self, application: Application, environ: Environ) -> bytes:
        self.response = application(environ, self.start_response)
        self.pieces = iter(self.response)
        return self.step()

    def start_response(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> None:
        self.status = int(status[:3])
        self.headers = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]

    def step(self) -> bytes:
        gathered = bytearray()
        try:
            for piece in self.pieces:
                gathered += piece
                if len(gathered) >= STEP_BYTES and self.response.streaming:
                    connections.close_all()
                    return bytes(gathered)
        except BaseException:
            self.close()
            raise
        self.close()
        return bytes(gathered)

    def close(self) -> None:
        """Django then gives this thread's database connection back."""
        self.is_done = True
        self.response.close()
