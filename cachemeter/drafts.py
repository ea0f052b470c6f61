"""Writes a file beside its destination, and puts it in place only once it is whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from click import ClickException

# Names of files that are already open. They can look like ordinary files.
OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def is_stream(path: Path) -> bool:
    """A pipe or a device can be written to, but must never be replaced."""
    if str(path.absolute()).startswith(OPEN_FILES):
        return True
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[IO[bytes]]:
    """After any failure the old file is as it was. Without a `mode`, the new file has the old one's."""
    path = path.resolve()  # a link stays a link
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".cachemeter-") as folder:
        draft_path = Path(folder, "draft")
        with draft_path.open("wb") as draft:
            if mode is not None:
                draft_path.chmod(mode)
            elif path.exists():
                draft_path.chmod(path.stat().st_mode)
            yield draft
            draft.flush()
            os.fsync(draft)
        draft_path.replace(path)


@contextmanager
def explained_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, and Click ends quietly
    except OSError as error:
        raise ClickException(f"Cannot write {path}: {error.strerror}") from error
