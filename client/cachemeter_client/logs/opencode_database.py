"""OpenCode's database. A reply is in `message`, in the newer `session_message`, or in both."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from cachemeter_client.logs.fields import EPOCH, moment, text
from cachemeter_client.logs.opencode_calls import Session, Thread, root_of
from cachemeter_client.logs.rows import has_table, object_in, rows, rows_by_id
from cachemeter_client.logs.shape import Found, Json, Log, Problem, dig

MESSAGES = "SELECT rowid AS place, * FROM message"
NEWER_MESSAGES = "SELECT rowid AS place, * FROM session_message WHERE type IN ('assistant', 'compaction')"
# An undo deletes messages that were paid for. The table of events still has them.
UNDONE_MESSAGES = """
    WITH undone AS (
        SELECT aggregate_id, CASE WHEN json_valid(data) THEN json_extract(data, '$.messageID') END AS message_id
        FROM event WHERE type = 'message.removed.1'
    )
    SELECT rowid AS place, aggregate_id AS session_id, json_extract(data, '$.info') AS data
    FROM event
    WHERE type = 'message.updated.1'
      AND aggregate_id IN (SELECT aggregate_id FROM undone)
      AND CASE WHEN json_valid(data) THEN json_extract(data, '$.info.id') END IN (SELECT message_id FROM undone)
"""
QUERIES = {"message": MESSAGES, "event": UNDONE_MESSAGES, "session_message": NEWER_MESSAGES}
# A database can be large, and the rest of a message is text.
KEYS_READ = ("time", "tokens", "modelID", "providerID", "model", "agent", "mode", "summary", "path", "error")
BOTH_FORMS_WITHIN = timedelta(minutes=10)


class Row(NamedTuple):
    table: str
    place: int
    message: Json
    is_compaction: bool

    @property
    def created(self) -> datetime:
        return moment(dig(self.message, "time", "created")) or EPOCH

    def problem(self, cause: Problem) -> Found:
        return Found(self.place, Problem(f"in the table {self.table}, {cause}"))


def claims(tables: set[str]) -> bool:
    """Many other programs have a table named `message` among theirs."""
    if "session_message" in tables:
        return True
    return tables == {"message"} or ("message" in tables and bool(tables & {"session", "part"}))


def sessions_in(database: sqlite3.Connection) -> dict[Any, Session]:
    stored = rows_by_id(database, "session")
    projects, workspaces = rows_by_id(database, "project"), rows_by_id(database, "workspace")
    sessions = {}
    for session_id, row in stored.items():
        sessions[session_id] = Session(
            id=text(session_id),
            root_id=root_of(session_id, lambda child: dig(stored, child, "parent_id")),
            created=row.get("time_created"),
            version=text(row.get("version")),
            folder=row.get("directory"),
            repository=dig(projects.get(row.get("project_id")), "worktree"),
            branch=dig(workspaces.get(row.get("workspace_id")), "branch"),
        )
    return sessions


def gather(database: sqlite3.Connection, table: str, by_session: dict[Any, list[Row]]) -> Iterator[Found]:
    """Adds a table's replies and compactions to their sessions, and yields the rows that cannot be read."""
    for stored in rows(database, QUERIES[table]):
        row = Row(table, stored["place"], {}, is_compaction=stored.get("type") == "compaction")
        try:
            message = object_in(stored.get("data"))
        except Problem as problem:
            yield row.problem(problem)
            continue
        if row.is_compaction or "tokens" in message:
            row.message.update({key: message[key] for key in KEYS_READ if key in message})
            row.message.setdefault("time", {"created": stored.get("time_created")})
            by_session[stored.get("session_id")].append(row)


def without_second_forms(session_rows: list[Row]) -> list[Row]:
    """Some versions write a reply to both tables, at slightly different times."""
    in_older_form: dict[str, list[datetime]] = defaultdict(list)
    for row in session_rows:
        if row.table != "session_message":
            in_older_form[logged_counts(row)].append(row.created)
    kept = []
    for row in session_rows:
        is_newer_reply = row.table == "session_message" and not row.is_compaction
        times_alike = in_older_form[logged_counts(row)] if is_newer_reply else []
        if all(abs(row.created - time) > BOTH_FORMS_WITHIN for time in times_alike):
            kept.append(row)
    return kept


def logged_counts(row: Row) -> str:
    tokens = row.message.get("tokens")
    counts = [dig(tokens, "input"), dig(tokens, "output"), dig(tokens, "cache", "read"), dig(tokens, "cache", "write")]
    return repr(counts)


def calls_in(session_rows: list[Row], session: Session) -> Iterator[Found]:
    thread = Thread(session)
    kept = without_second_forms(session_rows)
    for row in sorted(kept, key=lambda row: row.created):
        if row.is_compaction:
            thread.follows_summary = True
            continue
        result = thread.result_of(row.message)
        if isinstance(result, Problem):
            yield row.problem(result)
        elif result:
            yield Found(row.place, result)


def read(database: sqlite3.Connection, log: Log) -> Iterator[Found]:
    sessions = sessions_in(database)
    by_session: dict[Any, list[Row]] = defaultdict(list)
    damage = None
    for table in QUERIES:
        try:
            if has_table(database, table):
                yield from gather(database, table, by_session)
        except sqlite3.DatabaseError as error:
            damage = error  # raised once the rows before it have been used

    # Oldest first, so that a call is met in its own session before it is met in a fork.
    seen = set()
    for session_id in sorted(by_session, key=lambda key: moment(sessions.get(key, Session()).created) or EPOCH):
        for found in calls_in(by_session[session_id], sessions.get(session_id, Session(text(session_id)))):
            if isinstance(found.result, Problem):
                yield found
            elif found.result["id"] not in seen:
                seen.add(found.result["id"])
                yield found
    if damage:
        raise damage
