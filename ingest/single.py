"""A shortcut for the commonest request, one new call, in a single trip to PostgreSQL.

It never refuses or merges a call. It only steps aside, and ingest.store then does the whole job.
"""

from typing import Any

from django.db import connection

from ingest import labels, sql, table
from ingest.call import Call
from ingest.positions import rank_of
from ingest.telemetry import is_logged
from projects.locks import Lock

# Statements that are sent together are one transaction. The second sees all that was committed before the lock.
# Citus cannot plan a subquery here that selects nothing.
ADD_IF_NEW = """
    SELECT pg_advisory_xact_lock_shared(%(lock)s, %(project)s);
    WITH added AS (
        INSERT INTO ingest_call (project_id, {columns})
        SELECT %(project)s, {columns} FROM json_populate_record(NULL::ingest_call, %(row)s)
        WHERE (SELECT (started_at < sealed_before) IS NOT TRUE FROM projects_project WHERE id = %(project)s)
        AND NOT EXISTS (SELECT 1 FROM ingest_otherid WHERE project_id = %(project)s AND value IN (%(id)s, %(request)s))
        ON CONFLICT DO NOTHING RETURNING started_at)
    INSERT INTO ingest_pending (project_id, background, first_at, first_rank, last_at, last_rank)
    SELECT %(project)s, false, started_at, %(rank)s, started_at, %(rank)s FROM added
"""


def add_if_new(project_id: int, call: Call) -> bool:
    """False if the call has a new label or a known id, may have come by another route, or is sealed out."""
    if call.source or is_logged(call) or not labels.is_remembered(project_id, call):
        return False
    columns, [row] = table.rows_of(project_id, [call])
    parameters: dict[str, Any] = {
        "lock": Lock.WRITES.value,
        "project": project_id,
        "row": sql.as_json(dict(zip(columns, row, strict=True))),
        "id": call.id,
        "request": call.request_id,
        "rank": rank_of(call),
    }
    with connection.cursor() as cursor:
        cursor.execute(ADD_IF_NEW.format(columns=", ".join(columns)), parameters)
        cursor.nextset()
        return bool(cursor.rowcount)
