"""What many calls have in common is stored once, which makes a call's row about a third smaller."""

from functools import partial
from threading import Lock
from typing import Any

import msgspec
from cachetools import LRUCache
from django.db import connection, transaction

from ingest.call import Call

FIELDS = ("app", "model", "release", "provider", "tags")
Key = tuple[Any, ...]

SENT = """
    SELECT *, md5(jsonb_build_array(app, model, release, provider, tags)::text)::uuid AS digest
    FROM json_to_recordset(%(labels)s) AS (number int, app text, model text, release text, provider text, tags jsonb)
"""
ADD = f"""
    INSERT INTO ingest_label (project_id, digest, {", ".join(FIELDS)})
    SELECT %(project)s, digest, {", ".join(FIELDS)} FROM ({SENT}) sent ORDER BY digest ON CONFLICT DO NOTHING
"""
FIND = f"""
    SELECT (SELECT id FROM ingest_label WHERE project_id = %(project)s AND digest = sent.digest)
    FROM ({SENT}) sent ORDER BY number
"""

# Labels never change, so this process need ask about each only once.
remembered: LRUCache[Key, int] = LRUCache(20_000)
remembering = Lock()


def key_of(project_id: int, call: Call) -> Key:
    return project_id, call.app, call.model, call.release, call.provider, call.tags and tuple(call.tags.items())


def recall(keys: set[Key]) -> dict[Key, int]:
    with remembering:
        return {key: remembered[key] for key in keys if key in remembered}


def remember(ids: dict[Key, int]) -> None:
    with remembering:
        remembered.update(ids)


def unfamiliar(project_id: int, calls: list[Call]) -> list[Call]:
    """One call for each label that may not be stored yet."""
    alike = {key_of(project_id, call): call for call in calls}
    return [alike[key] for key in alike.keys() - recall(set(alike)).keys()]


def ids_for(project_id: int, calls: list[Call]) -> list[int]:
    keys = [key_of(project_id, call) for call in calls]
    ids = recall(wanted := set(keys))
    if len(ids) < len(wanted):
        new = {key: call for key, call in zip(keys, calls, strict=True) if key not in ids}
        rows = [{"number": n, **{name: getattr(call, name) for name in FIELDS}} for n, call in enumerate(new.values())]
        values: dict[str, int | str] = {"project": project_id, "labels": msgspec.json.encode(rows).decode()}
        with connection.cursor() as cursor:
            cursor.execute(ADD, values)
            cursor.execute(FIND, values)
            found = {key: pk for key, (pk,) in zip(new, cursor.fetchall(), strict=True)}
        transaction.on_commit(partial(remember, found))
        ids |= found
    return [ids[key] for key in keys]
