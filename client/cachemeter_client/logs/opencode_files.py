"""OpenCode's exports, and the files that it kept before version 1.2:

storage/session/PROJECT/SESSION.json
storage/message/SESSION/MESSAGE.json
storage/part/MESSAGE/PART.json
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachemeter_client.logs.fields import text
from cachemeter_client.logs.lines import parse
from cachemeter_client.logs.opencode_calls import Session, Thread, root_of
from cachemeter_client.logs.shape import Found, Json, Log, Problem, Refused, dig

# Each message and each part has one of these.
STORED_KEYS = ("role", "modelID", "messageID")


def is_export(document: Json) -> bool:
    return "messages" in document and isinstance(document.get("info"), dict)


def claims(document: Json) -> bool:
    is_stored = "sessionID" in document and "id" in document and not document.keys().isdisjoint(STORED_KEYS)
    return is_stored or is_export(document)


def read(document: Json, log: Log) -> Iterator[Found]:
    if is_export(document):
        return read_export(document)
    if "messageID" in document:
        raise Refused("it is a part of an OpenCode message; the counts are read from storage/message")
    thread = Thread(Session(text(document["sessionID"])))
    if log.path and "tokens" in document:
        thread = stored_thread(log.path.absolute(), thread.session)
    return calls_in([document], thread)


def read_export(export: Json) -> Iterator[Found]:
    if not isinstance(export["messages"], list):
        raise Problem("messages must be a list")
    session = session_of(export["info"], root_id=text(export["info"].get("parentID")))
    return calls_in([dig(message, "info") for message in export["messages"]], Thread(session))


def calls_in(messages: list[Any], thread: Thread) -> Iterator[Found]:
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict):
            yield Found(number, Problem("info must be an object"))
        elif result := thread.result_of(message):
            yield Found(number, result)


def session_of(info: Json, root_id: str | None) -> Session:
    created = dig(info, "time", "created")
    return Session(text(info.get("id")), root_id, created, text(info.get("version")), info.get("directory"))


def stored_thread(path: Path, unknown: Session) -> Thread:
    """As it stood before the message in this file."""
    if path.parent.name != unknown.id:
        return Thread(unknown)
    storage = path.parent.parent.parent
    info = stored_session(storage, path.parent.name)
    root_id = root_of(path.parent.name, lambda child: stored_session(storage, child).get("parentID"))
    thread = Thread(session_of(info, root_id) if info else unknown)
    # Messages' ids sort by time.
    earlier_names = [name for name in os.listdir(path.parent) if name < path.name]  # noqa: PTH208 (far quicker)
    for name in sorted(earlier_names, reverse=True):
        if thread.result_of(stored(path.with_name(name))):
            break
    return thread


def stored_session(storage: Path, session_id: str) -> Json:
    if not session_id.isidentifier():
        return {}
    return next(map(stored, storage.glob(f"session/*/{session_id}.json")), {})


def stored(path: Path) -> Json:
    """A neighbour that cannot be read must not cost this file's call."""
    with suppress(OSError, Problem):
        return parse(path.read_bytes())
    return {}
