"""Decides which records are one call. The answer depends on the records alone, and not on their order."""

from bisect import bisect_left
from collections import defaultdict
from datetime import datetime

from ingest import pairing
from ingest.call import Call
from ingest.merge import FAR_APART, request_of
from ingest.sightings import Group, Sighting, in_order, start_of
from ingest.telemetry import lacks_ids


def group(sightings: list[Sighting]) -> list[Group]:
    by_id: dict[str, Group] = defaultdict(list)
    without_id = []
    groups = []
    for sighting in sightings:
        if sighting.call.id:
            by_id[sighting.call.id].append(sighting)
        elif sighting.call.request_id:
            without_id.append(sighting)
        else:
            groups.append([sighting])
    for sharing in by_id.values():
        groups += calls_under_one_id(sharing)
    groups = pairing.join(groups, pairing.BY_REQUEST_ID)
    groups += place_by_request_id(without_id, groups)
    if any(lacks_ids(sighting.call) for sighting in sightings):
        groups = pairing.join(groups, pairing.BY_SESSION)
    return pairing.join(groups, pairing.BY_OVERLAP)


def are_far_apart(one: Call, other: Call) -> bool:
    return not one.undated and not other.undated and abs(one.started_at - other.started_at) > FAR_APART


def calls_under_one_id(sightings: Group) -> list[Group]:
    """One id is two calls only when their stated times are far apart, and the model or the prompt differs."""
    if len({request_of(sighting.call) for sighting in sightings}) == 1:
        return [sightings]
    groups: list[Group] = []
    by_request: dict[tuple[str, int], Group] = {}
    for sighting in sorted(in_order(sightings), key=lambda sighting: bool(sighting.call.undated)):
        request = request_of(sighting.call)
        if request not in by_request:
            if not groups or are_far_apart(groups[-1][0].call, sighting.call):
                groups.append([])
            by_request[request] = groups[-1]
        by_request[request].append(sighting)
    return groups


def place_by_request_id(without_id: Group, groups: list[Group]) -> list[Group]:
    """Adds each sighting to the group that its request id names. Returns new groups for the rest."""
    waiting: dict[str | None, Group] = defaultdict(list)
    for sighting in without_id:
        waiting[sighting.call.request_id].append(sighting)
    holders: dict[str | None, dict[Sighting, Group]] = defaultdict(dict)
    for sightings in groups:
        for sighting in sightings:
            for request_id in sighting.request_ids:
                if request_id in waiting:
                    holders[request_id][sighting] = sightings
    new_groups = []
    for shared_id, sightings in waiting.items():
        if unplaced := place_among(sightings, holders[shared_id]):
            new_groups += calls_under_one_id(unplaced)
    return new_groups


def place_among(sightings: Group, holders: dict[Sighting, Group]) -> Group:
    """Where several calls hold the request id, only the model and the prompt can say which is meant."""
    ordered = in_order(holders)
    has_one_call = len({id(held) for held in holders.values()}) == 1
    by_request: dict[tuple[str, int], Group] = defaultdict(list)
    for holder in ordered:
        by_request[request_of(holder.call)].append(holder)
    unplaced = []
    for sighting in sightings:
        if alike := by_request.get(request_of(sighting.call)):
            holders[nearest(alike, start_of(sighting))].append(sighting)
        elif has_one_call and not are_far_apart(ordered[0].call, sighting.call):
            holders[ordered[0]].append(sighting)
        else:
            unplaced.append(sighting)
    return unplaced


def nearest(ordered: Group, moment: datetime) -> Sighting:
    after = bisect_left(ordered, moment, key=start_of)
    return min(ordered[max(after - 1, 0) : after + 1], key=lambda sighting: abs(start_of(sighting) - moment))
