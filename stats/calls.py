"""Lists of single calls, with their cost and outcome."""

import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db.models import BooleanField, DecimalField, F, QuerySet
from django.db.models.expressions import RawSQL

from analysis.explained import Explained
from analysis.outcomes.kinds import ANY_MISS, Verdict
from analysis.places.finding import can_be_placed
from ingest import sql, table
from ingest.call import Call
from ingest.models import StoredCall
from ingest.table import CallKey
from ingest.values import EPOCH
from pipeline.models import Fact
from pricing.book import NO_MODEL, PriceBook
from pricing.cost import Bill, Cost, price
from pricing.loading import price_book
from projects.access import Refusal
from projects.models import Project
from stats import dimensions
from stats.orders import DERIVED, added
from stats.selection import Selection

MICROSECOND = timedelta(microseconds=1)
# Both tables have these columns, and so can be listed alike.
KEY = ("started_at", "id")
BAD_CURSOR = "cursor must be the `next` of an earlier answer"
# The dollars that a list can be sorted by.
AMOUNTS = {"cost": DERIVED["cost_usd"], "lost": added("lost_usd")}

VERDICTS = f"""
    SELECT wanted.pk, fact.* FROM json_to_recordset(%s) AS wanted (at timestamptz, pk bigint), LATERAL (
        SELECT {", ".join(Verdict.__struct_fields__)} FROM analysis_fact
        WHERE project_id = %s AND started_at = wanted.at AND id = wanted.pk LIMIT 1) fact
"""
# A miss's gap runs from its entry's last use. That is nearly always the compared call's start, and within a day of it.
COMPARED_CALLS = """
    SELECT call.* FROM json_to_recordset(%s) AS wanted (at timestamptz, pk bigint), LATERAL (
        SELECT started_at, id FROM ingest_call WHERE project_id = %s AND id = wanted.pk
        AND started_at BETWEEN wanted.at - interval '1 day' AND wanted.at + interval '1 second'
        ORDER BY started_at DESC LIMIT 1) call
"""


def with_conditions(rows: QuerySet[Any], selection: Selection) -> QuerySet[Any]:
    rows = rows.filter(selection.during("started_at"))
    conditions_of = dimensions.conditions_on_facts if rows.model is Fact else dimensions.conditions_on_calls
    for condition in conditions_of(selection):
        rows = rows.filter(dimensions.as_expression(condition))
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
    return calls, as_cursor(keys[count - 1])


def as_cursor(key: CallKey) -> str:
    return f"{(key.at - EPOCH) // MICROSECOND}_{key.pk}"


def read_cursor(cursor: str) -> CallKey:
    try:
        microseconds, pk = map(int, cursor.split("_"))
        return CallKey(EPOCH + microseconds * MICROSECOND, pk)
    except (ValueError, OverflowError):
        raise Refusal(400, BAD_CURSOR) from None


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


def dearest(selection: Selection, sort: str, count: int, cursor: str | None = None) -> tuple[list[Call], str | None]:
    """By one of AMOUNTS, and with the cursor of the next page. Pending calls have no dollars yet, and are left out."""
    amount = AMOUNTS[sort]
    rows = facts_in(selection).annotate(amount=RawSQL(amount, [], DecimalField()))
    if cursor:
        last_amount, last = read_amount_cursor(cursor)
        is_after = RawSQL(f"({amount}, started_at, id) < (%s, %s, %s)", [last_amount, *last], BooleanField())
        rows = rows.filter(is_after)
    found = list(rows.order_by("-amount", "-started_at", "-id").values_list("amount", *KEY)[: count + 1])
    keys = [CallKey(at, pk) for _, at, pk in found[:count]]
    calls = table.load(selection.project.pk, keys)
    if len(found) <= count:
        return calls, None
    last_amount, _, _ = found[count - 1]
    return calls, f"{last_amount:f}_{as_cursor(keys[-1])}"


def read_amount_cursor(cursor: str) -> tuple[Decimal, CallKey]:
    amount, _, key = cursor.partition("_")
    if not re.fullmatch(r"-?\d{1,30}(\.\d{1,30})?", amount):
        raise Refusal(400, BAD_CURSOR)
    return Decimal(amount), read_cursor(key)


def count_before(selection: Selection, pk: int) -> int | None:
    """How many of the calls `oldest` lists before this one. None if it is not among them."""
    rows = rows_in(selection)
    found = keys_of(rows.filter(id=pk), 1)
    if not found:
        return None
    [key] = found
    return rows.filter(started_at__lte=key.at).exclude(started_at=key.at, id__gte=key.pk).count()


def explain(project: Project, calls: list[Call], book: PriceBook | None = None) -> list[Explained]:
    if not calls:
        return []
    book = book or price_book(project)
    verdicts = verdicts_of(project, calls)
    compared = compared_calls(project, calls, verdicts)
    items = []
    for call in calls:
        try:
            model, cost = book.model_of(call), price(call, book)
        except Exception:  # the worker has set it aside, and logged why
            model, cost = NO_MODEL, Cost([Bill(call.model, None, [])])
        items.append(Explained(call, model, cost, verdicts.get(call.pk), compared.get(call.pk)))
    return items


def compared_calls(project: Project, calls: list[Call], verdicts: dict[int | None, Verdict]) -> dict[int | None, Call]:
    """By the number of each call whose change can be placed: the earlier call, unless it is gone."""
    wanted = {}
    for call in calls:
        verdict = verdicts.get(call.pk)
        if verdict and can_be_placed(call, verdict):
            last_use = call.started_at - timedelta(seconds=verdict.gap_seconds or 0)
            wanted[call.pk] = CallKey(last_use, verdict.previous_pk or 0)
    if not wanted:
        return {}
    known = {call.pk: call for call in calls}
    if elsewhere := {key for key in wanted.values() if key.pk not in known}:
        keys = sql.fetch(COMPARED_CALLS, [table.keys_as_json(elsewhere), project.pk])
        known |= {call.pk: call for call in table.load(project.pk, {CallKey(*key) for key in keys})}
    return {pk: known[key.pk] for pk, key in wanted.items() if key.pk in known}


def verdicts_of(project: Project, calls: list[Call]) -> dict[int | None, Verdict]:
    verdicts = {}
    for pk, *values in sql.fetch(VERDICTS, [table.keys_as_json(map(CallKey.of, calls)), project.pk]):
        stored = zip(Verdict.__struct_fields__, values, strict=True)
        verdicts[pk] = Verdict(**{name: value for name, value in stored if value is not None})
    return verdicts
