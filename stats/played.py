"""Loads calls for a replay: all of a selection's, or a sample of whole conversations."""

from collections.abc import Iterator

import msgspec
from django.db.models import BigIntegerField, BooleanField, DecimalField
from django.db.models.expressions import RawSQL

from analysis.lineage import Lineage
from analysis.outcomes.kinds import Basis
from analysis.outcomes.rules import in_order
from analysis.replay.uses import Played
from ingest import sql, table
from pricing.cost import ZERO
from pricing.loading import price_book
from stats.calls import KEY, facts_in
from stats.orders import DERIVED
from stats.selection import Selection

PAGE = 5000
# A sample is taken in this many parts, whose differences show its error.
GROUPS = 10
# A call that has no conversation is one by itself.
UNIT = "abs(mod(coalesce(conversation_key, hashint8(id)), {}))"
VERDICT = ("outcome", "confirmed", "missed_tokens", "missed_usd", "unread_tokens", "remedy", "changed", "lineage")

decode_lineage = msgspec.json.Decoder(Lineage).decode


def pages(selection: Selection, one_in: int = 1) -> Iterator[list[Played]]:
    """In time order, with flat memory."""
    book = price_book(selection.project)
    facts = facts_in(selection).exclude(basis=Basis.FAULT).order_by(*KEY)
    part = "0"
    if one_in > 1:
        facts = facts.filter(RawSQL(f"{UNIT.format(one_in)} = 0", [], BooleanField()))
        part = f"{UNIT.format(one_in * GROUPS)} / {one_in}"
    rest = facts = facts.annotate(
        cost=RawSQL(DERIVED["cost_usd"], [], DecimalField()),
        savings=RawSQL(DERIVED["savings_usd"], [], DecimalField()),
        part=RawSQL(part, [], BigIntegerField()),
    )
    while rows := sql.fetch_rows(rest, [*KEY, *VERDICT, "cost", "savings", "part"], PAGE):
        by_pk = {row[1]: row[2:] for row in rows}
        page = []
        for call in in_order(table.load(selection.project.pk, [row[:2] for row in rows])):
            outcome, confirmed, missed, missed_usd, unread, remedy, changed, lineage, *sums, group = by_pk[call.pk]
            cost, savings = sums
            played = Played(call, book.model_of(call), cost, savings, outcome, bool(confirmed), group=group)
            played.missed_tokens, played.missed_usd, played.remedy = missed or 0, missed_usd or ZERO, remedy
            played.unread_tokens, played.lineage = unread or 0, lineage and decode_lineage(lineage)
            played.changed = changed
            page.append(played)
        yield page
        last_at, last_pk = rows[-1][:2]
        rest = facts.filter(started_at__gte=last_at).exclude(started_at=last_at, id__lte=last_pk)
