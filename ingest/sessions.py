"""Finds the calls that a coding agent may have reported by its other route, with no id in common."""

from ingest import sql, telemetry
from ingest.call import Call
from ingest.merge import FAR_APART
from ingest.table import CallKey
from ingest.telemetry import SessionKey, session_key

HAS_TELEMETRY = """
    SELECT EXISTS (SELECT FROM ingest_label WHERE project_id = %s AND source IS NOT NULL AND source = ANY(%s))
"""
# OFFSET keeps the other conditions out of the probe, so that only the index of conversations can serve it.
ALIKE = """
    SELECT call.* FROM json_to_recordset(%(sessions)s)
    AS sent (conversation text, prompts int[], first_at timestamptz, last_at timestamptz), LATERAL (
        SELECT started_at, id, conversation, fresh + read + write AS prompt, read FROM ingest_call
        WHERE project_id = %(project)s AND conversation = sent.conversation OFFSET 0) call
    WHERE prompt = ANY(prompts) AND started_at BETWEEN first_at AND last_at
"""


def calls_to_match(project_id: int, calls: list[Call]) -> list[Call]:
    """The caller must hold the project's write lock, which telemetry without ids takes for itself alone."""
    events = [call for call in calls if call.source and call.conversation and telemetry.lacks_ids(call)]
    logged = [call for call in calls if call.coding_agent and telemetry.is_logged(call)]
    if logged and not events:
        [(has_telemetry,)] = sql.fetch(HAS_TELEMETRY, [project_id, list(telemetry.SOURCES)])
        return logged if has_telemetry else []
    return events + logged


def find(project_id: int, calls: list[Call]) -> tuple[set[SessionKey | None], set[CallKey]]:
    """Of these calls' session keys, those that stored calls have too; and those stored calls."""
    if not calls:
        return set(), set()
    by_conversation: dict[str | None, list[Call]] = {}
    for call in calls:
        by_conversation.setdefault(call.conversation, []).append(call)
    sessions = []
    for conversation, sent in by_conversation.items():
        times = [call.started_at for call in sent]
        window = {"first_at": min(times) - FAR_APART, "last_at": max(times) + FAR_APART}
        sessions.append({"conversation": conversation, "prompts": {call.prompt for call in sent}, **window})

    wanted = set(map(session_key, calls))
    contested: set[SessionKey | None] = set()
    stored = set()
    parameters = {"project": project_id, "sessions": sql.as_json(sessions)}
    for at, pk, conversation, prompt, read in sql.fetch(ALIKE, parameters):
        if (conversation, prompt, read) in wanted:
            contested.add((conversation, prompt, read))
            stored.add(CallKey(at, pk))
    return contested, stored
