"""Gives a run's facts new prices in one UPDATE. Only for a change that leaves every outcome as it was.

Calls that pay the same rates form a group, and Python prices one token of each kind for it. A call whose cost is
more than counts times rates is priced by itself.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django import db
from msgspec.structs import asdict

from analysis.doubts import doubts_of
from analysis.outcomes.kinds import LOST, Outcome
from analysis.totals import COST_PARTS
from ingest import labels, sql, table
from ingest.call import Call
from pipeline import premises
from pipeline.queue import Run
from pipeline.ranges import calls_between
from pricing.book import PriceBook
from pricing.charge import UNPRICED, charge, unit_charge
from pricing.cost import ExtraCosts, extra_costs

GROUPS = """
    SELECT label_id, tier, region, reported, write_ttl, ttl, write > 0 AS writes,
        num_nonnulls(parts, split, own, modalities, searches, billed_usd) = 0 AS is_plain,
        min(started_at), min(fresh + read + write), array_agg(id)
    FROM ({calls}) call
    GROUP BY label_id, tier, region, reported, write_ttl, ttl, writes, is_plain,
        date_bin(%s, started_at, 'epoch'), width_bucket(fresh + read + write - 1, %s::int[])
"""

# The count that each amount of a Charge is for.
COUNT_OF = {
    "fresh_usd": "fresh",
    "read_usd": "read",
    "write_usd": "write",
    "output_usd": "output",
    "fee_usd": "calls",
    "read_discount_usd": "read",
    "write_premium_usd": "write",
}
CHARGED = {
    name: f"price.{name} * CASE WHEN per_token THEN coalesce(fact.{count}, 0) ELSE 1 END"
    for name, count in COUNT_OF.items()
}
COST = " + ".join(CHARGED[name] for name in COST_PARTS)
MISSED = "price.missed * missed_tokens"
LOST_OUTCOMES = ", ".join(f"'{outcome}'" for outcome in LOST)
# As `Totals.of_call` has them.
AMOUNTS = {
    **CHARGED,
    "unread_usd": "price.unread * unread_tokens",
    "rescued_usd": "price.rewritten * rescued_tokens",
    "lost_usd": f"CASE WHEN outcome IN ({LOST_OUTCOMES}) THEN {MISSED} END",
    "compaction_usd": f"CASE WHEN outcome = '{Outcome.COMPACTED}' THEN {MISSED} END",
    "billed_cost_usd": f"CASE WHEN billed_calls > 0 THEN {COST} END",
    "warming_usd": f"CASE WHEN warming_calls > 0 THEN {COST} END",
}
NEW_VALUES = {
    **{name: f"nullif(round({amount}, 15), 0)" for name, amount in AMOUNTS.items()},
    "missed_usd": f"round({MISSED}, 15)",
    "unpriced_calls": "nullif(price.unpriced_calls, 0)",
    "no_read_rate_calls": "CASE WHEN fact.read > 0 THEN nullif(price.no_read_rate_calls, 0) END",
    "doubts": "CASE WHEN per_token THEN fact.doubts ELSE price.doubts END",
}
PRICE_COLUMNS = ", ".join(f"{name} numeric" for name in (*COUNT_OF, *ExtraCosts._fields))
UPDATE = f"""
    UPDATE analysis_fact fact SET ({", ".join(NEW_VALUES)}) = ({", ".join(NEW_VALUES.values())})
    FROM (
        SELECT unnest(ids) AS call_id, {", ".join([*COUNT_OF, *ExtraCosts._fields])},
            unpriced_calls, no_read_rate_calls, doubts, per_token
        FROM json_to_recordset(%(prices)s) AS price (
            ids bigint[], {PRICE_COLUMNS}, unpriced_calls int, no_read_rate_calls int, doubts text, per_token bool)
    ) price
    WHERE project_id = %(project)s AND started_at BETWEEN %(start)s AND %(end)s AND id = call_id
    AND (started_at, rank) >= (%(start)s, %(start_rank)s) AND (started_at, rank) < (%(end)s, %(end_rank)s)
    AND ({", ".join(f"fact.{name}" for name in NEW_VALUES)}) IS DISTINCT FROM ({", ".join(NEW_VALUES.values())})
"""
# For a project that it has no statistics on, the planner would search all the prices again for each fact.
# The first setting carries the second to the nodes of Citus, and means nothing elsewhere.
HASH_JOIN = "SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL enable_nestloop = off"
ANY_JOIN = "SET LOCAL enable_nestloop TO DEFAULT"

Price = dict[str, Any]


class Group(NamedTuple):
    label_id: int
    tier: str | None
    region: str | None
    reported: int
    write_ttl: str | None
    ttl: str | None
    writes: bool
    is_plain: bool
    first_at: datetime
    smallest_prompt: int
    ids: list[int]

    def example(self, label: labels.Labels) -> Call:
        return Call(
            self.first_at,
            label.model,
            fresh=self.smallest_prompt - self.writes,
            write=int(self.writes),
            reported=self.reported,
            write_ttl=self.write_ttl,
            provider=label.provider,
            tier=self.tier,
            region=self.region,
            ttl=self.ttl,
        )


def groups_of(run: Run, book: PriceBook) -> list[Group]:
    """Within each, `Model.rates` gives one answer."""
    entries = [model.entry for model in book.models.values() if model.entry]
    period = timedelta(minutes=1) if any(entry.varies_by_hour for entry in entries) else timedelta(days=1)
    size_steps = sorted({step for entry in entries for step in entry.size_steps})
    calls, parameters = calls_between(run.project_id, run.start, run.end).query.sql_with_params()
    rows = sql.fetch(GROUPS.format(calls=calls), [*parameters, period, sql.array_of(size_steps)])
    return [Group(*row) for row in rows]


def new_prices(run: Run, book: PriceBook) -> list[Price] | None:
    """None if the calls have to be judged again."""
    try:
        return prices_for(run, book) if premises.still_hold(run, book) else None
    except db.Error:
        raise
    except Exception:  # judging the calls finds the one at fault, and sets it aside
        return None


def prices_for(run: Run, book: PriceBook) -> list[Price]:
    groups = groups_of(run, book)
    labelled = labels.load(run.project_id, {group.label_id for group in groups})
    prices: dict[tuple[Any, ...], Price] = {}
    other_ids = []
    for group in groups:
        call = group.example(labelled[group.label_id])
        model = book.model_of(call)
        rates = model.rates(call.started_at, call.prompt, call.tier, call.region)
        if not group.is_plain or (rates and rates.per_request):
            other_ids += group.ids
            continue
        key = id(rates), group.write_ttl, group.ttl, group.writes
        if key not in prices:
            unit = unit_charge(call, model, rates) if rates else UNPRICED
            prices[key] = {"ids": [], "per_token": True, **asdict(unit), **extra_costs(call, model)._asdict()}
        prices[key]["ids"] += group.ids
    return [*prices.values(), *prices_of_single_calls(run, other_ids, book)]


def prices_of_single_calls(run: Run, ids: list[int], book: PriceBook) -> list[Price]:
    if not ids:
        return []
    rows = calls_between(run.project_id, run.start, run.end).filter(sql.is_among("id", "bigint", ids))
    calls, _ = table.load_with_label_ids(run.project_id, rows)
    prices = []
    for call in calls:
        model = book.model_of(call)
        whole = charge(call, model, book)
        doubts = doubts_of(call, model, None, None if whole.unpriced_calls else whole.cost_usd)
        price = {"ids": [call.pk], "per_token": False, "doubts": " ".join(doubts) or None}
        prices.append(price | asdict(whole) | extra_costs(call, model)._asdict())
    return prices


def apply(run: Run, prices: list[Price]) -> None:
    sql.execute(HASH_JOIN)
    sql.execute(UPDATE, {"prices": sql.as_json(prices), **run.as_parameters()})
    sql.execute(ANY_JOIN)
