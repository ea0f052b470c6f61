"""Hermes Agent's database and log. Neither can show misses, so each is refused with a pointer to the plugin."""

import re
import sqlite3
from typing import NoReturn

from cachemeter_client.logs.shape import Form, Log, Reader, Refused

USE_THE_PLUGIN = "send its calls with the Cachemeter plugin: see 'Hermes Agent' in docs/client.md"
LOG_LINE = re.compile(
    rb"^\d{4}-\d\d-\d\d [\d:,]+ [A-Z]+ (\[\S+\] )?(hermes_\w|run_agent|agent\.conversation_loop)[\w.]*: ", re.MULTILINE
)


def claims(tables: set[str]) -> bool:
    has_own_table = bool(tables & {"session_model_usage", "state_meta", "messages_fts"})
    return has_own_table and {"sessions", "messages", "schema_version"} <= tables


def refuse_database(database: sqlite3.Connection, log: Log) -> NoReturn:
    raise Refused(f"Hermes Agent's database has only sums for each session; {USE_THE_PLUGIN}")


def refuse_if_log(head: bytes) -> None:
    """Is shown the start of a text file that is not JSON."""
    if LOG_LINE.search(head):
        raise Refused(f"Hermes Agent's log has only sums of each prompt, with no cache writes; {USE_THE_PLUGIN}")


READER = Reader("hermes", "Hermes Agent", places=list, database=Form(claims, refuse_database))
