"""Finds a project's apps, users or tag values by a part of their name, for pickers.

Users, and the values of some tags, are too many for the rollup, and no index finds a part of a name.
So one search reads a bounded number of rows, newest first, and says where the next should go on.
"""

from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import F, Func, QuerySet, TextField, Value
from django.db.models.functions import Collate, Length

from ingest import sql
from ingest.models import Label
from ingest.values import EPOCH
from pipeline.models import Fact, Rollup
from projects.models import Project
from stats import names
from stats.dimensions import TAG

MOST_MATCHES = 20
FACTS_AT_ONCE = 50_000
LABELS_AT_ONCE = 50_000
MICROSECOND = timedelta(microseconds=1)


class Matches(NamedTuple):
    # One more than MOST_MATCHES, if there are that many.
    values: list[str]
    # The `before` of the search that goes on from this one. None if nothing is left to read.
    next: int | None = None


def search(project: Project, dimension: str, text: str, before: int | None = None) -> Matches:
    if dimension == "user":
        return users(project, text, before)
    rollup = Rollup.objects.filter(project=project)
    if not dimension.startswith(TAG):
        return Matches(matching(rollup, F(dimension), text))
    key = dimension.removeprefix(TAG)
    if key in names.tags_left_out(project):
        return values_in_labels(project, key, text, before)
    return Matches(matching(rollup, value_of_tag(key), text))


def users(project: Project, text: str, before: int | None) -> Matches:
    facts = Fact.objects.filter(project=project)
    if before is not None:
        facts = facts.filter(started_at__lt=EPOCH + before * MICROSECOND)
    facts, edge = newest_rows(facts, "started_at", FACTS_AT_ONCE)
    return Matches(matching(facts, F("end_user"), text), edge and (edge - EPOCH) // MICROSECOND)


def values_in_labels(project: Project, key: str, text: str, before: int | None) -> Matches:
    labels = Label.objects.filter(project=project)
    if before is not None:
        labels = labels.filter(id__lt=before)
    labels, edge = newest_rows(labels, "id", LABELS_AT_ONCE)
    return Matches(matching(labels, value_of_tag(key), text), edge)


def newest_rows(rows: QuerySet[Any], column: str, count: int) -> tuple[QuerySet[Any], Any]:
    """With the column's lowest value among them, or None if they are all the rows."""
    last = sql.fetch_rows(rows.order_by(f"-{column}"), [column], limit=1, offset=count)
    if not last:
        return rows, None
    [(edge,)] = last
    return rows.filter(**{f"{column}__gte": edge}), edge


def value_of_tag(key: str) -> Func:
    """Django's own lookup would take a key of digits for a place in an array."""
    return Func("tags", Value(key), function="jsonb_extract_path_text", output_field=TextField())


def matching(rows: QuerySet[Any], column: F | Func, text: str) -> list[str]:
    """The shortest first, so that a whole name is never crowded out by the longer ones that contain it."""
    found = rows.annotate(name=column).filter(name__icontains=text).values("name").distinct()
    by_name = Collate("name", "C")  # much quicker to sort than a language's order
    closest_first = found.order_by(Length("name"), by_name) if text else found.order_by(by_name)
    return list(closest_first.values_list("name", flat=True)[: MOST_MATCHES + 1])
