"""Kombu's file system transport, whose reader would crash on a message that is still being written."""

from pathlib import Path
from time import monotonic_ns
from typing import Any
from uuid import uuid4

from kombu.exceptions import ChannelError
from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out, f"{monotonic_ns():020}_{uuid4()}")
        try:
            draft.write_text(dumps(message))
            draft.rename(f"{draft}.{queue}.msg")
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise ChannelError(f"Cannot queue a task: {error.strerror}") from error


class Transport(filesystem.Transport):
    Channel = Channel
