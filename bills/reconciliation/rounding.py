"""How much of a difference a bill in whole cents can owe to rounding."""

from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal

from django.db.models import Count, QuerySet

from bills.lines import Report
from bills.models import Line
from bills.reconciliation.split import Row
from cachemeter_client.families import family

HALF_A_CENT = Decimal("0.005")
# The ledger adds up the rows of different API keys, each of which was rounded. This much more is allowed for those.
KEYS_SHARE, MOST_FOR_KEYS = Decimal("0.001"), Decimal("0.10")


def allow_for_rounding(rows: list[Row], lines: QuerySet[Line]) -> None:
    amounts = count_amounts(lines)
    by_model = defaultdict(list)
    for row in rows:
        if row.tokens_usd is not None and row.tokens_usd == round(row.tokens_usd, 2):
            row.most_rounding_usd = HALF_A_CENT * max(amounts[row.day, row.provider, row.model], 1)
            row.most_rounding_usd += min(abs(row.tokens_usd) * KEYS_SHARE, MOST_FOR_KEYS)
        if row.most_rounding_usd and abs(row.rest_usd) <= row.most_rounding_usd:
            by_model[row.provider, row.model].append(row)
    for close in by_model.values():
        # Rounding goes both ways, so days add up as squares do. A discount on a small bill goes one way.
        if sum(row.rest_usd for row in close) ** 2 <= sum(row.most_rounding_usd**2 for row in close):
            for row in close:
                row.is_rest_rounding = True


def count_amounts(lines: QuerySet[Line]) -> Counter[tuple[date, str, str]]:
    """By day, provider and model, since an export may have rounded each of them."""
    costs = lines.filter(export__report=Report.COST)
    counts: Counter[tuple[date, str, str]] = Counter()
    for day, provider, model, count in costs.values_list("day", "export__provider", "model").annotate(Count("number")):
        counts[day, provider, family(model.lower())] += count
    return counts
