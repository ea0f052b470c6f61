"""Joins one call's sightings on two routes, where they have different ids."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations

from ingest import telemetry
from ingest.call import Call
from ingest.merge import FAR_APART, request_of
from ingest.sightings import Group, Sighting, in_order

# Two instrumentors start their spans of one call this near, even with a retry in between.
SPANS_START_WITHIN = timedelta(seconds=10)
# Each instrumentor has its own idea of when a call begins and ends.
SPAN_SLACK = timedelta(milliseconds=100)
# A route that has the wrong time zone is out by less than this.
WRONG_ZONE = timedelta(days=1)
# Keeps the work linear, whatever is sent.
MOST_ROUTES = 8
# Each of these marks the ids that one provider, framework or route gives.
ID_KIND = re.compile(r"(?<![A-Za-z0-9])(msg_|chatcmpl-|resp_|batch_req_|span:|event:|gen-(?=\d{10})|run-(?=-?\w{8}-))")
MADE_UP_KINDS = ("span:", "event:")


def kind_of_id(call: Call) -> str | None:
    """A route gives a call one name, so two ids of one kind are two calls."""
    if call.id is None:
        return None
    found = ID_KIND.search(call.id)
    if found is None:
        return "the sender's own"
    return f"{found[1]}{call.source}" if found[1] in MADE_UP_KINDS else found[1]


def source_of(call: Call) -> str | None:
    return call.source


def span_key(call: Call) -> tuple[str, int] | None:
    return (call.app, call.prompt) if call.source and call.duration_ms is not None else None


def request_keys(sighting: Sighting) -> list[Hashable]:
    return [(request_id, request_of(sighting.call)) for request_id in sighting.request_ids]


def span_keys(sighting: Sighting) -> list[Hashable]:
    call = sighting.call
    return [(call.app, request_of(call))] if span_key(call) else []


def session_keys(sighting: Sighting) -> list[Hashable]:
    call = sighting.call
    can_match = telemetry.is_logged(call) or (call.conversation and telemetry.lacks_ids(call))
    return [telemetry.session_key(call)] if can_match else []


def agents_route(call: Call) -> str:
    return "telemetry" if telemetry.is_telemetry(call) else "log"


def start_within(limit: timedelta) -> Callable[[Call, Call], bool]:
    def fits(earlier: Call, later: Call) -> bool:
        return bool(earlier.undated or later.undated) or later.started_at - earlier.started_at <= limit

    return fits


def could_have_a_placeholder(earlier: Call, later: Call) -> bool:
    """Only Claude Code logs a placeholder for the output. Elsewhere, another output far away is another call."""
    is_claude_code = telemetry.CLAUDE_CODE in (earlier.source, later.source)
    return is_claude_code and start_within(FAR_APART)(earlier, later)


def overlap(earlier: Call, later: Call) -> bool:
    # Durations are rounded to whole milliseconds.
    length = timedelta(milliseconds=earlier.duration_ms or 1)
    return later.started_at - earlier.started_at <= min(length, SPANS_START_WITHIN)


def one_is_inside(earlier: Call, later: Call) -> bool:
    lead = later.started_at - earlier.started_at
    overhang = lead + timedelta(milliseconds=(later.duration_ms or 0) - (earlier.duration_ms or 0))
    return overlap(earlier, later) and min(lead, overhang) <= SPAN_SLACK


@dataclass
class Rule:
    """Sightings with a key in common, from different routes, are one call if their times fit."""

    keys_of: Callable[[Sighting], list[Hashable]]
    route_of: Callable[[Call], str | None]
    fits: Callable[[Call, Call], bool]
    # Some routes miss part of the output, so each rule is also tried without it.
    same_output: bool


# In each list, the surest comes first.
BY_REQUEST_ID = [
    Rule(request_keys, kind_of_id, start_within(timedelta(seconds=1)), same_output=True),
    Rule(request_keys, kind_of_id, start_within(WRONG_ZONE), same_output=True),
    Rule(request_keys, kind_of_id, start_within(FAR_APART), same_output=False),
]
BY_OVERLAP = [
    Rule(span_keys, source_of, overlap, same_output=True),
    Rule(span_keys, source_of, one_is_inside, same_output=False),
]
BY_SESSION = [
    Rule(session_keys, agents_route, start_within(timedelta(minutes=1)), same_output=True),
    Rule(session_keys, agents_route, start_within(timedelta(minutes=1)), same_output=False),
    Rule(session_keys, agents_route, start_within(FAR_APART), same_output=True),
    Rule(session_keys, agents_route, could_have_a_placeholder, same_output=False),
]


def join(groups: list[Group], rules: list[Rule]) -> list[Group]:
    for rule in rules:
        lists = list(lists_to_pair(groups, rule))
        if not lists:
            continue
        joining = Joining(groups, rule)
        for ones, others in lists:
            joining.pair_off(ones, others)
        groups = [group for group in groups if group]
    return groups


def lists_to_pair(groups: list[Group], rule: Rule) -> Iterable[tuple[Group, Group]]:
    """For each key and each two routes that have it, their sightings in order of time."""
    alike: dict[Hashable, Group] = defaultdict(list)
    for group in groups:
        for sighting in group:
            for key in rule.keys_of(sighting):
                alike[key, rule.same_output and sighting.call.output].append(sighting)
    for sightings in alike.values():
        if len(sightings) == 1:
            continue
        by_route: dict[str, Group] = defaultdict(list)
        for sighting in sightings:
            by_route[rule.route_of(sighting.call) or ""].append(sighting)
        for one, other in combinations(sorted(by_route)[:MOST_ROUTES], 2):
            yield in_order(by_route[one]), in_order(by_route[other])


class Joining:
    """Never joins two groups that one route has seen as two calls."""

    def __init__(self, groups: list[Group], rule: Rule) -> None:
        self.rule = rule
        self.group_of: dict[Sighting, Group] = {}
        # By the identity of a group: its kinds of id and its routes.
        self.seen_by: dict[int, set[str | None]] = {}
        for group in groups:
            self.group_of.update(dict.fromkeys(group, group))
            calls = [sighting.call for sighting in group]
            self.seen_by[id(group)] = {*map(kind_of_id, calls), *map(rule.route_of, calls)} - {None}

    def routes_with(self, sighting: Sighting) -> set[str | None]:
        return self.seen_by[id(self.group_of[sighting])]

    def pair_off(self, ones: Group, others: Group) -> None:
        """Walks both lists at once, so that parallel calls which look alike each find a partner of their own."""
        left_route, right_route = self.rule.route_of(ones[0].call), self.rule.route_of(others[0].call)
        left, right = deque(ones), deque(others)
        while left and right:
            if right_route in self.routes_with(left[0]):
                left.popleft()
            elif left_route in self.routes_with(right[0]):
                right.popleft()
            else:
                earlier, later = sorted((left, right), key=lambda queue: queue[0].call.started_at)
                if self.may_join(earlier[0], later[0]):
                    self.join(earlier[0], later.popleft())
                earlier.popleft()

    def may_join(self, earlier: Sighting, later: Sighting) -> bool:
        has_route_in_common = self.routes_with(earlier) & self.routes_with(later)
        return not has_route_in_common and self.rule.fits(earlier.call, later.call)

    def join(self, one: Sighting, other: Sighting) -> None:
        kept, emptied = self.group_of[one], self.group_of[other]
        self.seen_by[id(kept)] |= self.seen_by[id(emptied)]
        self.group_of.update(dict.fromkeys(emptied, kept))
        kept += emptied
        emptied.clear()
