"""The one way to add calls up. Whole days come from the rollup where it can answer, and the rest from the facts."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from psycopg.sql import quote

from analysis import periods
from analysis.outcomes.kinds import UNREAD
from analysis.totals import MEASURES, Totals
from ingest import labels, sql
from ingest.values import EPOCH
from pipeline.models import Fact, Progress
from pipeline.queue import END_OF_TIME
from projects.models import Project
from stats import dimensions
from stats.dimensions import TAG, dimension
from stats.orders import DERIVED, order_sql
from stats.selection import Selection

# From its start, and up to its end.
Span = tuple[datetime, datetime]
# The totals of each group that has calls, by its values. A value that a call lacks is None.
Groups = dict[tuple[Any, ...], Totals]

decode_totals = msgspec.json.Decoder(Totals).decode


class Top(NamedTuple):
    groups: Groups
    rest: Totals
    groups_in_rest: int


@dataclass(frozen=True)
class Query:
    selection: Selection
    # Names from stats.dimensions, and intervals such as "day", whose value is their start.
    groups: tuple[str, ...] = ()
    # Names from `groups` and stats.orders. A minus before one puts the largest first.
    order: tuple[str, ...] = ()
    # Fewer are quicker. The others come back as zero.
    measures: tuple[str, ...] = MEASURES

    def run(self, use_rollup: bool = True) -> Groups:
        groups = select_groups(self, use_rollup)
        if groups is None:
            return {}
        wanted = ", ".join([*key_names(self), as_json(self.measures)])
        rows = sql.fetch(f"SELECT {wanted} FROM ({groups}) groups {order_by(self)}")
        return {row[:-1]: decode_totals(row[-1]) for row in rows}

    def top(self, count: int) -> Top:
        """The first groups. The database adds up the others, which may be millions."""
        groups = select_groups(self, use_rollup=True)
        rows = sql.fetch(select_top(self, groups, count)) if groups else []
        first = {tuple(values): decode_totals(totals) for *values, _, totals in rows[:count]}
        if len(rows) <= count:
            return Top(first, Totals(), 0)
        *_, groups_in_rest, rest = rows[count]
        return Top(first, decode_totals(rest), groups_in_rest)


def select_groups(query: Query, use_rollup: bool) -> str | None:
    """A statement with a row for each group, or None if there can be none."""
    start, end = exact_range(query.selection)
    edges = interval_edges(query, start, end)
    for times in edges.values():
        if not times:
            return None
        start, end = max(start, times[0]), min(end, times[-1])  # in case facts are added beyond them meanwhile
    if start >= end:
        return None
    from_rollup: list[Span] = []
    from_facts = [(start, end)]
    if use_rollup and (zone := rollup_zone(query)):
        from_rollup, from_facts = split_by_source(start, rounded_up(query, end, edges, zone), edges, zone)

    keys = {key: key_sql(name, edges) for key, name in zip(key_names(query), query.groups, strict=True)}
    parts = []
    if from_rollup:
        conditions = where(query.selection, from_rollup, dimensions.conditions_on_rollup(query.selection))
        parts.append(f"SELECT {columns(keys, of_a_row(query.measures))} FROM analysis_rollup WHERE {conditions}")
    if from_facts:
        parts.append(select_facts(query, keys, from_facts))
    return f"""
        SELECT {", ".join([*keys, *sums(query.measures)])} FROM ({" UNION ALL ".join(parts)}) parts
        GROUP BY {", ".join(keys) or "()"} HAVING count(*) > 0
    """


def exact_range(selection: Selection) -> Span:
    """Sealed time is known only by the bucket, so an end that falls in it moves to its bucket's start."""
    start, end = selection.start or EPOCH, selection.end or END_OF_TIME.at
    seal = selection.project.sealed_before or EPOCH
    if start < seal:
        start = periods.bucket_of(start)
    if end < seal:
        end = periods.bucket_of(end)
    return max(start, EPOCH), min(end, END_OF_TIME.at)


def first_and_last(project: Project, start: datetime = EPOCH, end: datetime = END_OF_TIME.at) -> Span | None:
    """The times of the first and the last fact."""
    facts = Fact.objects.filter(project=project, started_at__gte=start, started_at__lt=end)
    first = sql.fetch_rows(facts.order_by("started_at"), ["started_at"], limit=1)
    last = sql.fetch_rows(facts.order_by("-started_at"), ["started_at"], limit=1)
    return (first[0][0], last[0][0]) if first and last else None


def interval_edges(query: Query, start: datetime, end: datetime) -> dict[str, list[datetime]]:
    """For each interval among the groups: its starts over the facts in the range, and then the last one's end.

    They are worked out here, since PostgreSQL may not know a zone by the same name, or with the same rules.
    """
    zone = query.selection.zone
    edges: dict[str, list[datetime]] = {}
    for interval in periods.STEPS.keys() & query.groups:
        edges[interval] = []
        if extent := first_and_last(query.selection.project, start, end):
            first, last = extent
            starts = list(periods.starts(first, last + last.resolution, interval, zone))
            edges[interval] = [*starts, periods.following(starts[-1], interval, zone)]
    return edges


def rollup_zone(query: Query) -> ZoneInfo | None:
    """The zone of the rollup's days, or None if the query needs something that the rollup leaves out."""
    progress = Progress.objects.filter(project=query.selection.project).first()
    if progress is None or not progress.zone or UNREAD in query.selection.filters.get("outcome", ()):
        return None
    for name in (*query.groups, *query.selection.filters):
        if name in ("bucket", "hour"):
            return None
        if name in periods.STEPS:
            continue
        if not dimension(name).in_rollup or (name.startswith(TAG) and name[len(TAG) :] in progress.tags_left_out):
            return None
    return ZoneInfo(progress.zone)


def rounded_up(query: Query, end: datetime, edges: dict[str, list[datetime]], zone: ZoneInfo) -> datetime:
    """A range that ends now can take today from the rollup, since the rest of the day has no facts."""
    days_end = periods.ceiling(end, "day", zone)
    if days_end == end or any(times[-1] < days_end for times in edges.values()):
        return end
    rest = Fact.objects.filter(project=query.selection.project, started_at__gte=end, started_at__lt=days_end)
    return end if sql.fetch_rows(rest.order_by("started_at"), ["started_at"], limit=1) else days_end


def split_by_source(
    start: datetime, end: datetime, edges: dict[str, list[datetime]], zone: ZoneInfo
) -> tuple[list[Span], list[Span]]:
    """Spans for the rollup, and spans for the facts. A day comes from the rollup unless an end or an edge cuts it."""
    cuts = {start, end}
    for times in edges.values():
        cuts.update(time for time in times if start < time < end)
    from_rollup: list[Span] = []
    from_facts: list[Span] = []
    for piece_start, piece_end in pairwise(sorted(cuts)):
        days_start = periods.ceiling(piece_start, "day", zone)
        days_end = periods.floor(piece_end, "day", zone)
        if days_start < days_end:
            extend(from_facts, piece_start, days_start)
            extend(from_rollup, days_start, days_end)
            extend(from_facts, days_end, piece_end)
        else:
            extend(from_facts, piece_start, piece_end)
    return from_rollup, from_facts


def extend(spans: list[Span], start: datetime, end: datetime) -> None:
    if spans and spans[-1][1] == start:
        spans[-1] = spans[-1][0], end
    elif start < end:
        spans.append((start, end))


def select_facts(query: Query, keys: dict[str, str], spans: list[Span]) -> str:
    conditions = where(query.selection, spans, dimensions.conditions_on_facts(query.selection))
    own = {}
    for (key, expression), name in zip(keys.items(), query.groups, strict=True):
        if name in periods.STEPS or not dimension(name).in_label:
            own[key] = expression
    if own == keys:
        return f"SELECT {columns(keys, of_a_row(query.measures))} FROM analysis_fact WHERE {conditions}"
    rows = f"SELECT label_id, {columns(own, of_a_row(query.measures))} FROM analysis_fact WHERE {conditions}"
    if "user" not in query.groups:
        # Facts are added up before their labels are looked up, because far fewer rows are left then.
        by_label = ", ".join(["label_id", *own])
        rows = f"SELECT {by_label}, {', '.join(sums(query.measures))} FROM ({rows}) facts GROUP BY {by_label}"
    return f"""
        SELECT {columns(keys | {key: key for key in own}, query.measures)}
        FROM ({rows}) row, {labels.JOIN.format(project_id=query.selection.project.pk)}
    """


def select_top(query: Query, groups: str, count: int) -> str:
    """The groups past `count` share one place, and so become one row."""
    keys = key_names(query)
    values = {key: f"min({key})" for key in keys}
    return f"""
        SELECT {", ".join([*keys, "size", as_json(query.measures)])} FROM (
            SELECT place, count(*) AS size, {columns(values, sums(query.measures))} FROM (
                SELECT *, least(row_number() OVER ({order_by(query)}), {count + 1}) AS place FROM ({groups}) groups
            ) ranked GROUP BY place
        ) places ORDER BY place
    """


def key_names(query: Query) -> list[str]:
    """Users' text names tags, so a group's column is named by its place."""
    return [f"key{place}" for place in range(len(query.groups))]


def key_sql(name: str, edges: dict[str, list[datetime]]) -> str:
    if name not in edges:
        return dimension(name).sql
    array = f"'{sql.array_of(edges[name])}'::timestamptz[]"
    return f"({array})[width_bucket(started_at, {array})]"


def of_a_row(measures: tuple[str, ...]) -> list[str]:
    return [f"{DERIVED[name]} AS {name}" if name in DERIVED else name for name in measures]


def sums(measures: tuple[str, ...]) -> list[str]:
    return [f"sum({name})::{'numeric' if name.endswith('_usd') else 'bigint'} AS {name}" for name in measures]


def as_json(measures: tuple[str, ...]) -> str:
    """Totals come as JSON, because psycopg takes ten times as long to read so many amounts as columns."""
    fields = [f"""'"{name}":' || {name}""" for name in measures]
    return "'{' || concat_ws(',', " + ", ".join(fields) + ") || '}'"


def columns(keys: dict[str, str], measures: tuple[str, ...] | list[str]) -> str:
    named = [f"{expression} AS {key}" for key, expression in keys.items()]
    return ", ".join([*named, *measures])


def where(selection: Selection, spans: list[Span], filters: list[str]) -> str:
    during = " OR ".join(f"started_at >= {quote(start)} AND started_at < {quote(end)}" for start, end in spans)
    return " AND ".join([f"project_id = {selection.project.pk}", f"({during})", *filters])


def order_by(query: Query) -> str:
    """Groups that tie are in the order of their values, so that the top ones are always the same."""
    terms = []
    for term in (*query.order, *query.groups):
        name = term.removeprefix("-")
        if name not in query.groups:
            expression = order_sql(name, query.measures)
        elif name in periods.STEPS or not dimension(name).is_text:
            expression = f"key{query.groups.index(name)}"
        else:
            expression = f'key{query.groups.index(name)} COLLATE "C"'
        if term.startswith("-"):
            terms.append(f"{expression} DESC NULLS LAST")
        elif name in query.groups:
            terms.append(f"{expression} NULLS FIRST")
        else:  # a group that has no hit rate is not the one with the lowest
            terms.append(f"{expression} NULLS LAST")
    return f"ORDER BY {', '.join(terms)}" if terms else ""
