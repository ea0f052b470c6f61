"""Reads the ledger: what was billed for each UTC day, provider and model."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from django.db.models import F, Max, Min, Sum

from bills.lines import AMOUNTS, COUNTS, DETAILS, TOKENS, WRITES_BY_TTL, Report
from bills.models import Line
from cachemeter_client.families import family
from ingest.billing import priced_tier
from ingest.call import MODALITIES, Tokens

Row = dict[str, Any]


@dataclass
class Usage:
    """Tokens that share one set of rates. `tier`, `region` and `modalities` are as in a `Call`."""

    # As the provider spells it.
    model: str
    tier: str | None
    region: str | None
    # None where the export does not say.
    long_context: bool | None
    tokens: Tokens
    modalities: dict[str, int]


@dataclass
class Billed:
    day: date
    provider: str
    # Its family, since usage and cost spell a model differently. Empty for sums that name none.
    model: str
    # Whether the day's tokens were imported. Without them `usage` is empty.
    has_tokens: bool
    # For tokens. None if the day's cost was not imported.
    usd: Decimal | None
    usage: list[Usage] = field(default_factory=list)
    # What is not tokens, by name. A credit is negative.
    charges: dict[str, Decimal] = field(default_factory=dict)
    # False if `usd` may include other charges, because the export does not tell them apart.
    is_itemized: bool = True

    @property
    def tokens(self) -> Tokens:
        fresh, read, write, output = (sum(getattr(part.tokens, name) for part in self.usage) for name in COUNTS)
        return Tokens(fresh, read, write, output)


def billed(project_id: int, first: date, last: date) -> list[Billed]:
    """Both days are included. A day that the provider reported as idle has one empty entry with no model."""
    lines = Line.objects.filter(project_id=project_id, day__range=(first, last), is_current=True)
    lines = lines.filter(export__project_id=project_id)
    kinds = lines.values("day", *DETAILS)
    kinds = kinds.annotate(provider=F("export__provider"), report=F("export__report"))
    by_day: dict[tuple[date, str], list[Row]] = defaultdict(list)
    kinds = kinds.order_by(*DETAILS)
    for row in kinds.annotate(**{f"sum_{name}": Sum(name) for name in AMOUNTS}):
        by_day[row["day"], row["provider"]].append({key.removeprefix("sum_"): value for key, value in row.items()})

    entries = []
    for (day, provider), rows in sorted(by_day.items()):
        entries += by_model(day, provider, rows)
    return entries


def extent(project_id: int) -> tuple[date, date] | None:
    """The ledger's first and last day, or None if it is empty."""
    days = Line.objects.filter(project_id=project_id).aggregate(first=Min("day"), last=Max("day"))
    return (days["first"], days["last"]) if days["first"] else None


def by_model(day: date, provider: str, rows: list[Row]) -> list[Billed]:
    counted = rows_with_tokens(rows)
    priced = [row for row in rows if row["report"] in (Report.COST, Report.ACTIVITY)]
    has_tokens = any(row["report"] not in (Report.EMBEDDINGS, Report.DECISIONS) for row in counted)
    entries: dict[str, Billed] = {}

    def entry_for(model: str) -> Billed:
        name = family(model.lower())
        return entries.setdefault(name, Billed(day, provider, name, has_tokens, Decimal(0) if priced else None))

    for row in counted:
        if token_count(row) or row["searches"]:
            entry = entry_for(row["model"])
            entry.usage.append(usage_of(row))
            entry.has_tokens = True
    for row in priced:
        if row["usd"]:
            add_dollars(entry_for(row["model"]), row["charge"], row["usd"])
    if not entries:
        entry_for("")
    return [entries[name] for name in sorted(entries)]


def rows_with_tokens(rows: list[Row]) -> list[Row]:
    """OpenAI's costs can count tokens too. Only they tell long prompts apart, but only its usage counts free tokens."""
    usage = [row for row in rows if row["report"] != Report.COST]
    costs = [row for row in rows if row["report"] == Report.COST and token_count(row)]
    if not any(row["report"] in (Report.USAGE, Report.ACTIVITY) for row in usage):
        models_in_costs = {family(row["model"]) for row in costs}
        return costs + [row for row in usage if family(row["model"]) not in models_in_costs]
    for model in {family(row["model"]) for row in costs if row["long_context"]}:
        in_usage = [row for row in usage if family(row["model"]) == model]
        in_costs = [row for row in costs if family(row["model"]) == model]
        if sum(map(token_count, in_usage)) == sum(map(token_count, in_costs)):
            usage = [row for row in usage if row not in in_usage] + in_costs
    return usage


def token_count(row: Row) -> int:
    return sum(int(row[name]) for name in COUNTS)


def usage_of(row: Row) -> Usage:
    split = {ttl: int(row[name]) for ttl, name in WRITES_BY_TTL.items() if row[name]}
    return Usage(
        model=row["model"],
        tier=priced_tier(row["tier"]),
        region=None if row["region"] in ("", "global") else row["region"],
        long_context=row["long_context"],
        tokens=Tokens(int(row["fresh"]), int(row["read"]), int(row["write"]), int(row["output"]), split or None),
        modalities={name: int(row[name]) for name in MODALITIES if row[name]},
    )


def add_dollars(entry: Billed, charge: str, usd: Decimal) -> None:
    if charge in (TOKENS, ""):
        entry.usd = (entry.usd or 0) + usd
        entry.is_itemized = entry.is_itemized and charge == TOKENS
    else:
        entry.charges[charge] = entry.charges.get(charge, 0) + usd
