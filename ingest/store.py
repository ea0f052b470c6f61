"""The write path: find repeats, copy what is new, mark it pending, commit."""

from operator import attrgetter

from django.db import IntegrityError, InternalError, OperationalError, transaction
from psycopg.errors import DeadlockDetected

from ingest import overlaps, pending, regrouping, repeats, sessions, single, sql, table
from ingest.call import Call, Stored
from ingest.overlaps import SpanKey
from ingest.pairing import span_key
from ingest.repeats import Id, ids_of
from ingest.telemetry import SessionKey, lacks_ids, session_key
from projects.locks import Lock


class MustBeAlone(Exception):
    """The batch may change stored calls or share their ids, which needs the project's write lock to itself."""


def store(project_id: int, calls: list[Call]) -> Stored:
    """Batches of new calls run side by side. One that collides with another is redone alone."""
    if not calls:
        return Stored()
    if len(calls) == 1 and single.add_if_new(project_id, calls[0]):
        return Stored(accepted=1)
    try:
        return write(project_id, calls, alone=False)
    except (MustBeAlone, IntegrityError, InternalError):  # the last is how Citus reports a collision in COPY
        pass
    except OperationalError as error:
        if not isinstance(error.__cause__, DeadlockDetected):
            raise
    return write(project_id, calls, alone=True)


@transaction.atomic
def write(project_id: int, calls: list[Call], alone: bool) -> Stored:
    if alone:
        Lock.WRITES.take(project_id)
    else:
        Lock.WRITES.share(project_id)
    refused = sealed_out(project_id, calls)
    calls = [call for index, call in enumerate(calls) if index not in refused]
    spans = overlaps.in_apps_with_other_sources(project_id, calls)
    in_sessions = sessions.calls_to_match(project_id, calls)
    if not alone and (spans or any(map(lacks_ids, in_sessions))):
        raise MustBeAlone  # no index would show that another batch has the same call
    contested, overlapping = overlaps.find(project_id, spans)
    shared_keys, alike = sessions.find(project_id, in_sessions)
    holders = repeats.find_stored(project_id, calls, thorough=alone)
    new, others = separate(calls, repeats.sent_twice(calls).union(holders), contested, shared_keys)
    stored = table.load(project_id, sorted(overlapping.union(alike, *holders.values())))
    result = regrouping.regroup(others, stored, holders)
    if not alone and (result.removed or result.shares_ids(with_stored=bool(holders))):
        raise MustBeAlone
    new.sort(key=attrgetter("started_at"))  # one order for all writers makes deadlocks rare
    table.insert(project_id, new)
    pending.mark(project_id, pending.spans_of_calls(new))
    regrouping.write(project_id, result, alone)
    accepted = len(new) + result.accepted
    return Stored(accepted, len(calls) - accepted, refused, result.kept_app)


def separate(
    calls: list[Call], shared: set[Id], contested: set[SpanKey | None], shared_keys: set[SessionKey | None]
) -> tuple[list[Call], list[Call]]:
    """The calls that are plainly new, and those that may be repeats."""
    if not shared and not contested and not shared_keys:
        return list(calls), []
    new, others = [], []
    for call in calls:
        if span_key(call) in contested or session_key(call) in shared_keys or not shared.isdisjoint(ids_of(call)):
            others.append(call)
        else:
            new.append(call)
    return new, others


def sealed_out(project_id: int, calls: list[Call]) -> dict[int, str]:
    """The reason for each call that is refused, by its index."""
    found = sql.fetch("SELECT sealed_before FROM projects_project WHERE id = %s", [project_id])
    if not found:
        return dict.fromkeys(range(len(calls)), "the project has been deleted")
    [(seal,)] = found
    if seal is None:
        return {}
    reason = f"timestamp is before {seal:%Y-%m-%d %H:%M} UTC, and retention has sealed the project's figures until then"
    return {index: reason for index, call in enumerate(calls) if call.started_at < seal}
