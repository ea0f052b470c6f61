"""An upload can be larger than memory and may not go to disk, so a thread reads it as it arrives."""

import asyncio
import io
import re
from typing import Any

from cachemeter.web.calling import Environ
from cachemeter.web.receiving import Body

PATH = re.compile(r"/projects/\d+/upload/")
# Django reads these before it knows who sent them.
FORMS = ("multipart/", "application/x-www-form-urlencoded")
# So much is received before an upload gets a thread. Most files are whole by then.
FIRST_BYTES = 4 * 1024 * 1024


def is_upload(environ: Environ) -> bool:
    content_type = environ.get("CONTENT_TYPE", "").lower()
    return bool(PATH.fullmatch(environ["PATH_INFO"])) and not any(form in content_type for form in FORMS)


class Arriving(io.RawIOBase):
    """The upload's `wsgi.input`. Reading raises Refusal if the sender stalls."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.loop = asyncio.get_running_loop()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        size = self.body.content.readinto(buffer)
        while not size and not self.body.is_whole:
            piece = asyncio.run_coroutine_threadsafe(self.body.next_piece(), self.loop).result()
            self.body.content = io.BytesIO(piece)
            size = self.body.content.readinto(buffer)
        return size
