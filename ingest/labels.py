"""What many calls have in common is stored once, which makes a call's row about a third smaller."""

from collections.abc import Iterable
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache
from django.db import transaction

from ingest import sql
from ingest.call import Call

Key = tuple[Any, ...]


class Labels(NamedTuple):
    app: str
    model: str
    release: str | None
    provider: str | None
    tags: dict[str, str] | None
    source: str | None
    coding_agent: str | None


FIELDS = Labels._fields

# The fields outside the array add nothing when they are null, so labels from before them keep their digests.
DIGEST = "md5(concat(to_jsonb(coding_agent), jsonb_build_array(app, model, release, provider, tags), source))::uuid"
SENT = f"""
    SELECT *, {DIGEST} AS digest FROM json_to_recordset(%(labels)s)
    AS (number int, app text, model text, release text, provider text, tags jsonb, source text, coding_agent text)
"""
# Apart from ADD, because under Citus a write inside WITH can involve a second node.
DIGESTS = f"SELECT digest FROM ({SENT}) sent ORDER BY number"
ADD = f"""
    INSERT INTO ingest_label (project_id, digest, {", ".join(FIELDS)})
    SELECT %(project)s, digest, {", ".join(FIELDS)} FROM ({SENT}) sent ORDER BY digest ON CONFLICT DO NOTHING
"""
# One search for all of them. With one for each, a planner that believes the table is small would scan it each time.
FIND = "SELECT digest, id FROM ingest_label WHERE project_id = %s AND digest = ANY(%s)"
# Joins `row.label_id` to its label, with one probe of the index whatever the planner believes.
JOIN = """LATERAL (
    SELECT app, model, release, provider AS sent_provider, tags, source, coding_agent FROM ingest_label
    WHERE project_id = {project_id:d} AND id = row.label_id LIMIT 1) label
"""
LOAD = f"SELECT * FROM (SELECT json_array_elements_text(%s)::bigint AS label_id) row, {JOIN}"

# Labels never change, so this process need ask for each one's id only once.
remembered: LRUCache[Key, int] = LRUCache(20_000)
remembering = Lock()


def key_of(project_id: int, call: Call) -> Key:
    tags = call.tags and tuple(call.tags.items())
    return project_id, call.app, call.model, call.release, call.provider, tags, call.source, call.coding_agent


def recall(keys: set[Key]) -> dict[Key, int]:
    with remembering:
        return {key: remembered[key] for key in keys if key in remembered}


def remember(ids: dict[Key, int]) -> None:
    with remembering:
        remembered.update(ids)


def is_remembered(project_id: int, call: Call) -> bool:
    return bool(recall({key_of(project_id, call)}))


def ids_for(project_id: int, calls: list[Call]) -> list[int]:
    keys = [key_of(project_id, call) for call in calls]
    examples = dict(zip(keys, calls, strict=True))
    ids = recall(set(examples))
    unknown = {key: call for key, call in examples.items() if key not in ids}
    if unknown:
        found = dict(zip(unknown, add(project_id, unknown.values()), strict=True))
        transaction.on_commit(partial(remember, found))
        ids |= found
    return [ids[key] for key in keys]


def add(project_id: int, calls: Iterable[Call]) -> list[int]:
    rows = []
    for number, call in enumerate(calls):
        rows.append({"number": number} | {name: getattr(call, name) for name in FIELDS})
    parameters = {"project": project_id, "labels": sql.as_json(rows)}
    sql.execute(ADD, parameters)
    digests = [digest for (digest,) in sql.fetch(DIGESTS, parameters)]
    ids = dict(sql.fetch(FIND, [project_id, digests]))
    return [ids[digest] for digest in digests]


def load(project_id: int, ids: set[int]) -> dict[int, Labels]:
    found = {}
    rows = sql.fetch(LOAD.format(project_id=project_id), [sql.as_json(ids)])
    for label_id, *names, tags, source, coding_agent in rows:
        found[label_id] = Labels._make([*names, tags and msgspec.json.decode(tags), source, coding_agent])
    return found
