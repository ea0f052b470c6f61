"""Puts records together with the stored calls that they touch, and rewrites the calls that change."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from ingest import apps, identity, pending, repeats, sql, table
from ingest.call import Call
from ingest.merge import merge, same_figures, versions_of
from ingest.models import OtherId
from ingest.positions import rank_of
from ingest.repeats import Id, ids_of
from ingest.sightings import Group, Sighting
from ingest.table import CallKey


@dataclass
class Regrouping:
    """The stored calls to remove, and the calls to store."""

    removed: list[Call] = field(default_factory=list)
    added: list["Merged"] = field(default_factory=list)
    accepted: int = 0
    kept_app: int = 0

    def shares_ids(self, with_stored: bool) -> bool:
        """Whether a call to add needs a row among the other ids, or may. `with_stored`: some ids were known."""
        if any(item.other_ids for item in self.added) or (with_stored and self.added):
            return True
        return bool(repeats.sent_twice([item.call for item in self.added]))


@dataclass
class Merged:
    call: Call
    # The stored calls whose other ids it takes over.
    succeeds: list[Call]
    # Ids that its versions were sent under, and that its row does not hold.
    other_ids: set[Id]


def regroup(records: list[Call], stored: list[Call], holders: dict[Id, set[CallKey]]) -> Regrouping:
    """`holders` has the stored calls that each of the records' ids leads to."""
    known: dict[int | None, set[Id]] = defaultdict(set)
    for sent, keys in holders.items():
        for key in keys:
            known[key.pk].add(sent)
    sightings = []
    for record in records:
        sightings += sightings_of(record, None, set())
    for call in stored:
        known[call.pk].update(ids_of(call))
        sightings += sightings_of(call, call, known[call.pk])

    result = Regrouping()
    unchanged = set()
    succeeded: set[int | None] = set()
    for group in identity.group(sightings):
        result.kept_app += apps.keep_stored_app(group)
        call = merge(sighting.call for sighting in group)
        old = sorted({sighting.stored.pk: sighting.stored for sighting in group if sighting.stored}.values(), key=pk_of)
        result.accepted += not old
        if len(old) == 1 and is_unchanged(old[0], call, group, known[old[0].pk]):
            unchanged.add(old[0].pk)
            continue
        ids = set(repeats.all_ids([sighting.call for sighting in group]))
        # A stored call that turns out to be two is succeeded by just one of them.
        old = [one for one in old if one.pk not in succeeded and (one.id is None or ("id", one.id) in ids)]
        succeeded.update(one.pk for one in old)
        # With another rank it may belong to another block, whose worker must not meet the old fact under its key.
        if old and rank_of(call) == rank_of(old[0]):
            call = replace(call, pk=old[0].pk)
        result.added.append(Merged(call, old, ids.difference(ids_of(call))))
    result.removed = [call for call in stored if call.pk not in unchanged]
    return result


def pk_of(call: Call) -> int:
    return call.pk or 0


def sightings_of(call: Call, stored: Call | None, known_ids: set[Id]) -> list[Sighting]:
    versions = versions_of(call)
    # A request id can outlive the version that brought it.
    outliving = {value for name, value in known_ids if name == "request_id"}
    outliving.difference_update(version.request_id for version in versions)
    sightings = []
    for version in versions:
        request_ids = {version.request_id} if version.request_id else set()
        if version.id == call.id:
            request_ids |= outliving
        sightings.append(Sighting(version, request_ids, stored, call.app_from))
    return sightings


def is_unchanged(old: Call, merged: Call, group: Group, known_ids: set[Id]) -> bool:
    if merged != replace(old, pk=None, shares_id=None, shares_request_id=None):
        return False
    return known_ids.issuperset(repeats.all_ids([sighting.call for sighting in group if not sighting.stored]))


def write(project_id: int, result: Regrouping, alone: bool) -> None:
    if result.removed:
        inherit_other_ids(project_id, result)
        table.delete(project_id, result.removed)
    if alone:
        mark_shared_ids(project_id, result.added)
    calls = [item.call for item in result.added]
    pending.mark(project_id, pending.spans_of_calls(with_other_figures(result.removed, calls)))
    if any(item.other_ids for item in result.added):
        table.number([call for call in calls if not call.pk])
    table.insert(project_id, [call for call in calls if call.pk])
    table.insert(project_id, [call for call in calls if not call.pk])
    rows = []
    for item in result.added:
        call = item.call
        rows += [(name, value, call.started_at, call.pk, call.prompt) for name, value in item.other_ids]
    if rows:
        sql.copy_into(OtherId, project_id, ("field", "value", "call_at", "call_pk", "prompt"), rows)


def with_other_figures(removed: list[Call], added: list[Call]) -> list[Call]:
    """Leaves out a call that has only gained an id or a version."""
    gone = {call.pk: call for call in removed}
    changed = []
    for call in added:
        if call.pk in gone and same_figures(call, gone[call.pk]):
            del gone[call.pk]
        else:
            changed.append(call)
    return [*gone.values(), *changed]


def inherit_other_ids(project_id: int, result: Regrouping) -> None:
    """Every id that a call was ever sent under must lead to its present row."""
    times = sql.is_among("call_at", "timestamptz", [call.started_at for call in result.removed])
    numbers = sql.is_among("call_pk", "bigint", map(pk_of, result.removed))
    rows = OtherId.objects.filter(times, numbers, project_id=project_id)
    earlier: dict[int | None, set[Id]] = defaultdict(set)
    for row in rows:
        earlier[row.call_pk].add((row.field, row.value))
    if not earlier:
        return
    rows.delete()
    held = set(repeats.all_ids([item.call for item in result.added]))
    for item in result.added:
        for call in item.succeeds:
            item.other_ids |= earlier[call.pk] - held


def mark_shared_ids(project_id: int, added: list[Merged]) -> None:
    taken = set(repeats.first_holders(project_id, repeats.all_ids([item.call for item in added])))
    for item in sorted(added, key=lambda item: item.call.started_at):
        for name, value in ids_of(item.call):
            if (name, value) in taken:
                setattr(item.call, f"shares_{name}", True)
                item.other_ids.add((name, value))
            taken.add((name, value))
