"""The write path: find repeats, copy what is new, mark it pending, commit."""

from collections import defaultdict
from dataclasses import dataclass, field

from django.db import IntegrityError, OperationalError, connection, transaction
from msgspec.structs import replace
from psycopg.errors import DeadlockDetected

from ingest import names, pending, table
from ingest.call import Call, Stored
from ingest.merge import merge, same_figures
from ingest.models import OtherId, StoredCall
from projects.locks import Lock

Id = tuple[str, str]

SAMPLE = 20

# One index probe for each id, whatever the planner believes about a young table.
FIND_IDS = """
    SELECT 'id', wanted, found.id FROM json_array_elements_text(%(ids)s) wanted, LATERAL (
        SELECT id FROM ingest_call WHERE call_id IS NOT NULL
        AND md5(project_id::text || ':' || call_id)::uuid = md5(%(prefix)s || wanted)::uuid LIMIT 1) found
    UNION ALL
    SELECT 'request_id', wanted, found.id FROM json_array_elements_text(%(requests)s) wanted, LATERAL (
        SELECT id FROM ingest_call WHERE request_id IS NOT NULL
        AND md5(project_id::text || ':' || request_id)::uuid = md5(%(prefix)s || wanted)::uuid LIMIT 1) found
"""
FIND_OTHER_IDS = """
    SELECT field, value, call_pk FROM ingest_otherid
    WHERE project_id = %s AND value = ANY(ARRAY(SELECT json_array_elements_text(%s)))
"""


@dataclass
class Repeats:
    """Records and stored rows that are all one call."""

    calls: list[Call] = field(default_factory=list)
    pks: set[int] = field(default_factory=set)


class MustBeAlone(Exception):
    """The batch changes stored calls, which needs the project's write lock to itself."""


def store(project_id: int, calls: list[Call]) -> Stored:
    """Batches of new calls run side by side. One that collides with another is redone alone."""
    if not calls:
        return Stored()
    refused = names.admit(project_id, calls)
    if len(calls) == 1 and not refused and add_if_new(project_id, calls[0]):
        return Stored(accepted=1)
    try:
        return write(project_id, calls, refused, alone=False)
    except (MustBeAlone, IntegrityError):
        pass
    except OperationalError as error:
        if not isinstance(error.__cause__, DeadlockDetected):
            raise
    return write(project_id, calls, refused, alone=True)


def add_if_new(project_id: int, call: Call) -> bool:
    """False if the call needs the long way: it is a repeat, or is sealed out. The function is in the migrations."""
    [(added,)] = table.fetch("SELECT ingest_add_if_new(%s, %s)", [Lock.WRITES.value, table.as_row(project_id, call)])
    return bool(added)


@transaction.atomic
def write(project_id: int, calls: list[Call], refused: dict[int, str], alone: bool) -> Stored:
    (Lock.WRITES.take if alone else Lock.WRITES.share)(project_id)
    if refused := refused | sealed_out(project_id, calls):
        calls = [call for index, call in enumerate(calls) if index not in refused]
    is_large = len(calls) > 10 * SAMPLE
    known = {} if is_large and not alone and seem_new(project_id, calls) else find_calls(project_id, calls)
    new, repeated = group(calls, known)
    accepted = len(new) + sum(not repeats.pks for repeats in repeated)
    new.sort(key=lambda call: call.started_at)  # one order for all writers makes deadlocks rare
    table.insert(project_id, new)
    pending.mark(project_id, pending.spans_of(call.started_at for call in new))
    if repeated:
        write_repeats(project_id, repeated, known, alone)
    return Stored(accepted, len(calls) - accepted, refused)


def sealed_out(project_id: int, calls: list[Call]) -> dict[int, str]:
    if not (found := table.fetch("SELECT sealed_before FROM projects_project WHERE id = %s", [project_id])):
        return dict.fromkeys(range(len(calls)), "the project has been deleted")
    [(seal,)] = found
    if seal is None:
        return {}
    reason = f"timestamp is before {seal:%Y-%m-%d %H:%M} UTC, and retention has sealed the project's figures until then"
    return {index: reason for index, call in enumerate(calls) if call.started_at < seal}


def ids_of(call: Call) -> list[Id]:
    return [(name, value) for name, value in (("id", call.id), ("request_id", call.request_id)) if value]


def all_ids(calls: list[Call]) -> list[str]:
    return [id for call in calls for id in (call.id, call.request_id) if id]


def find_calls(project_id: int, calls: list[Call]) -> dict[Id, int]:
    return find_ids(project_id, [c.id for c in calls if c.id], [c.request_id for c in calls if c.request_id])


def seem_new(project_id: int, calls: list[Call]) -> bool:
    """Looks up only a sample. If that misses a repeat, the table's unique indexes refuse the batch."""
    sent = all_ids(calls)
    return not find_calls(project_id, calls[:: len(calls) // SAMPLE]) and not find_other_ids(project_id, sent)


def find_ids(project_id: int, ids: list[str], requests: list[str]) -> dict[Id, int]:
    if not ids and not requests:
        return {}
    with connection.cursor() as cursor:
        cursor.execute(
            FIND_IDS, {"prefix": f"{project_id}:", "ids": table.as_json(ids), "requests": table.as_json(requests)}
        )
        return {(name, value): pk for name, value, pk in cursor.fetchall()} | find_other_ids(project_id, ids + requests)


def find_other_ids(project_id: int, values: list[str]) -> dict[Id, int]:
    return {(name, value): pk for name, value, pk in table.fetch(FIND_OTHER_IDS, [project_id, table.as_json(values)])}


def group(calls: list[Call], known: dict[Id, int]) -> tuple[list[Call], list[Repeats]]:
    """Separates the calls seen just once from those that share an id, directly or through others."""
    sent = all_ids(calls)
    if not known and len(set(sent)) == len(sent):
        return list(calls), []
    holders: dict[Id | int, list[int]] = defaultdict(list)
    links: list[list[Id | int]] = []
    for index, call in enumerate(calls):
        ids = ids_of(call)
        links.append([*ids, *(known[id] for id in ids if id in known)])
        for link in links[index]:
            holders[link].append(index)

    new, repeated, seen = [], [], set()
    for first in range(len(calls)):
        if first in seen:
            continue
        seen.add(first)
        repeats, queue = Repeats(), [first]
        for index in queue:
            repeats.calls.append(calls[index])
            for link in links[index]:
                if isinstance(link, int):
                    repeats.pks.add(link)
                others = [other for other in holders.pop(link, ()) if other not in seen]
                seen.update(others)
                queue.extend(dict.fromkeys(others))
        if len(queue) == 1 and not repeats.pks:
            new.append(calls[first])
        else:
            repeated.append(repeats)
    return new, repeated


def write_repeats(project_id: int, repeated: list[Repeats], known: dict[Id, int], alone: bool) -> None:
    rows = StoredCall.objects.filter(pk__in=[pk for repeats in repeated for pk in repeats.pks])
    stored = {call.pk: call for call in table.load(rows)} if known else {}
    fresh: list[Call] = []
    rewritten: list[Call] = []
    replaced: list[int] = []
    moments = []
    other_ids: list[tuple[Call, set[Id], set[int]]] = []
    for repeats in repeated:
        old = [stored[pk] for pk in sorted(repeats.pks)]
        merged = replace(merge([*old, *repeats.calls]), pk=old[0].pk if old else None)
        ids = {id for call in (*old, *repeats.calls) for id in ids_of(call)} - set(ids_of(merged))
        if [merged] != old:
            (rewritten if old else fresh).append(merged)
            replaced += repeats.pks
            if len(old) != 1 or not same_figures(merged, old[0]):
                moments += [call.started_at for call in (*old, merged)]
        elif ids <= known.keys():
            continue
        if ids or len(old) > 1:
            other_ids.append((merged, ids, repeats.pks))

    if (replaced or other_ids) and not alone:
        raise MustBeAlone
    StoredCall.objects.filter(pk__in=replaced).delete()
    table.insert(project_id, rewritten)
    table.insert(project_id, fresh)
    pending.mark(project_id, pending.spans_of(moments))
    for merged, ids, absorbed in other_ids:
        remember_ids(project_id, merged, ids, absorbed)


def remember_ids(project_id: int, call: Call, ids: set[Id], absorbed: set[int]) -> None:
    pk = call.pk or next(iter(find_calls(project_id, [call]).values()))
    OtherId.objects.filter(call_pk__in=absorbed).update(call_pk=pk)
    rows = [OtherId(project_id=project_id, field=name, value=value, call_pk=pk) for name, value in ids]
    OtherId.objects.bulk_create(rows, ignore_conflicts=True)
