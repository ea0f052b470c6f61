"""Lists of single calls, with their cost and outcome, and of conversations."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import BooleanField, F, QuerySet
from django.db.models.expressions import RawSQL

from analysis.explained import Explained
from analysis.outcomes.kinds import ANY_MISS, RECORD_FAULTS, Verdict
from ingest import sql, table
from ingest.call import Call
from ingest.models import StoredCall
from ingest.table import CallKey
from ingest.values import EPOCH
from pipeline.models import Conversation, Fact
from pricing.book import NO_MODEL, PriceBook
from pricing.cost import Bill, Cost, price
from pricing.loading import price_book
from projects.access import Refusal
from projects.models import Project
from stats import dimensions
from stats.selection import Selection

MICROSECOND = timedelta(microseconds=1)
# Both tables have these columns, and so can be listed alike.
KEY = ("started_at", "id")

VERDICTS = f"""
    SELECT wanted.pk, fact.* FROM json_to_recordset(%s) AS wanted (at timestamptz, pk bigint), LATERAL (
        SELECT {", ".join(Verdict.__struct_fields__)} FROM analysis_fact
        WHERE project_id = %s AND started_at = wanted.at AND id = wanted.pk LIMIT 1) fact
"""


def with_conditions(rows: QuerySet[Any], selection: Selection) -> QuerySet[Any]:
    rows = rows.filter(selection.during("started_at"))
    for condition in dimensions.conditions_on_facts(selection):
        rows = rows.filter(RawSQL(condition.replace("%", "%%"), [], BooleanField()))
    return rows


def facts_in(selection: Selection) -> QuerySet[Fact]:
    """Those of single calls, and not the ones that retention has folded."""
    return with_conditions(Fact.objects.filter(id__gt=0), selection)


def rows_in(selection: Selection) -> QuerySet[Any]:
    """Calls, so that a list shows those still pending; or facts, if a filter needs what the worker finds out."""
    if selection.filters.keys() & {"outcome", "provider", "prompt_size"}:
        return facts_in(selection)
    calls = StoredCall.objects.all()
    if conversations := selection.filters.get("conversation"):
        calls = calls.filter(conversation__in=conversations)
    return with_conditions(calls, selection.where("conversation"))


def keys_of(rows: QuerySet[Any], limit: int, offset: int = 0) -> list[CallKey]:
    return [CallKey(*row) for row in sql.fetch_rows(rows, KEY, limit, offset)]


def oldest(selection: Selection, count: int, skip: int = 0) -> list[Call]:
    return table.load(selection.project.pk, keys_of(rows_in(selection).order_by(*KEY), count, skip))


def newest(selection: Selection, count: int, cursor: str | None = None) -> tuple[list[Call], str | None]:
    """With the cursor of the next page, which is as quick to reach at any depth."""
    rows = rows_in(selection).order_by("-started_at", "-id")
    if cursor:
        last = read_cursor(cursor)
        rows = rows.filter(started_at__lte=last.at).exclude(started_at=last.at, id__gte=last.pk)
    keys = keys_of(rows, count + 1)
    calls = table.load(selection.project.pk, keys[:count])
    if len(keys) <= count:
        return calls, None
    last = keys[count - 1]
    return calls, f"{(last.at - EPOCH) // MICROSECOND}_{last.pk}"


def read_cursor(cursor: str) -> CallKey:
    try:
        microseconds, pk = map(int, cursor.split("_"))
        return CallKey(EPOCH + microseconds * MICROSECOND, pk)
    except (ValueError, OverflowError):
        raise Refusal(400, "cursor must be the `next` of an earlier answer") from None


def pages(selection: Selection, size: int = 5000) -> Iterator[list[Call]]:
    """All the calls in time order, with flat memory."""
    rest = rows = rows_in(selection).order_by(*KEY)
    while keys := keys_of(rest, size):
        if calls := table.load(selection.project.pk, keys):
            yield calls
        last = keys[-1]
        rest = rows.filter(started_at__gte=last.at).exclude(started_at=last.at, id__lte=last.pk)


def numbered(project: Project, pk: int) -> Call | None:
    """An index on the number alone would cost 30 bytes a call, so this walks back from the newest."""
    rows = StoredCall.objects.filter(project=project, id=pk).order_by("-started_at")
    return next(iter(table.load(project.pk, keys_of(rows, 1))), None)


def dearest_misses(selection: Selection, count: int) -> list[Call]:
    misses = facts_in(selection.where("outcome", ANY_MISS)).filter(lost_tokens__gt=0)
    dearest_first = misses.order_by(F("lost_usd").desc(nulls_last=True), "-lost_tokens", "-started_at")
    return table.load(selection.project.pk, keys_of(dearest_first, count))


def conversations(selection: Selection) -> QuerySet[Conversation]:
    """Those with a call in the selection. Their figures cover the whole conversation."""
    rows = Conversation.objects.filter(project=selection.project)
    if selection.start:
        rows = rows.filter(last_at__gte=selection.start)
    if selection.end:
        rows = rows.filter(first_at__lt=selection.end)
    if selection.filters:
        keys = [key for (key,) in sql.fetch_rows(facts_in(selection).distinct(), ["conversation_key"])]
        rows = rows.filter(sql.is_among("key", "bigint", keys))
    return rows


def explain(project: Project, calls: list[Call], book: PriceBook | None = None) -> list[Explained]:
    if not calls:
        return []
    book = book or price_book(project)
    verdicts = verdicts_of(project, calls)
    items = []
    for call in calls:
        try:
            model, cost = book.model_of(call), price(call, book)
        except RECORD_FAULTS:
            model, cost = NO_MODEL, Cost([Bill(call.model, None, [])])
        items.append(Explained(call, model, cost, verdicts.get(call.pk)))
    return items


def verdicts_of(project: Project, calls: list[Call]) -> dict[int | None, Verdict]:
    verdicts = {}
    for pk, *values in sql.fetch(VERDICTS, [table.keys_as_json(map(CallKey.of, calls)), project.pk]):
        stored = zip(Verdict.__struct_fields__, values, strict=True)
        verdicts[pk] = Verdict(**{name: value for name, value in stored if value is not None})
    return verdicts
