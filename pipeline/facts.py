"""Prices a judged call, and makes its row of the facts table. Writing that row is the only way a figure changes."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import astuple, replace

from analysis import prompt_sizes
from analysis.doubts import doubts_of
from analysis.outcomes.kinds import FAILED, HIT, LOST, Verdict
from analysis.outcomes.memory import number_of_miss
from analysis.outcomes.rules import as_a_branch
from analysis.outcomes.turn import Turn
from analysis.totals import MEASURES, Totals
from ingest.sql import Row, array_of, as_json
from pipeline.set_aside import Guard
from pricing.book import PriceBook
from pricing.charge import UNPRICED, charge
from pricing.cost import miss_and_waste, rewrite_usd

# Seconds of idle time before a miss. Range n ends at edge n, inclusive. The two common TTLs are among them.
GAP_EDGES = [10, 30, 60, 120, 300, 360, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400]
# A fact's range in analysis.prompt_sizes. Retention folds each range apart, so a folded row's mean is in its range.
PROMPT_SIZE = f"""width_bucket((coalesce(fresh, 0) + coalesce(read, 0) + coalesce(write, 0)) / calls - 1,
    '{array_of(prompt_sizes.EDGES)}'::bigint[])"""

CALL_COLUMNS = ("started_at", "rank", "id", "label_id", "conversation_key", "provider", "end_user", "agent")
VERDICT_COLUMNS = tuple(name for name in Verdict.__struct_fields__ if name not in MEASURES)
COLUMNS = (*CALL_COLUMNS, *VERDICT_COLUMNS, "gap_range", "lineage", "doubts", "rescued_tokens", *MEASURES)


@lru_cache(maxsize=10_000)
def conversation_key(conversation: str) -> int:
    """Eight bytes in each fact, where the id would often take forty."""
    return int.from_bytes(hashlib.md5(conversation.encode(), usedforsecurity=False).digest()[:8], signed=True)


def rows_of(
    turns: list[Turn],
    verdicts: list[Verdict],
    reach: dict[int, int],
    label_ids: dict[int | None, int],
    book: PriceBook,
    guard: Guard,
) -> Iterator[Row]:
    """`reach` has, for each call that wrote, how far into its prompt any later call has read.

    Under `number_of_miss`, it says that a later call has shown its miss to be a branch.
    """
    for turn, verdict in zip(turns, verdicts, strict=True):
        call, seen = turn.call, turn.seen
        if verdict.missed_tokens and reach.get(number_of_miss(seen.pk)):
            verdict = as_a_branch(turn)
        unread = 0
        if seen.write and not turn.automatic:
            unread = min(seen.write, max(seen.cached - reach.get(seen.pk, 0), 0))
        verdict, totals = guard.attempt(call, priced, turn, verdict, unread, book) or unpriced(turn, unread)
        doubts = doubts_of(call, turn.model, verdict, None if totals.unpriced_calls else totals.billed_cost_usd)
        yield (
            *turn.position,
            call.pk,
            label_ids[call.pk],
            call.conversation and conversation_key(call.conversation),
            turn.model.provider,
            call.user,
            call.agent,
            *(PLAIN_HIT if verdict is HIT else verdict_columns(verdict)),
            turn.lineage and as_json(turn.lineage),
            " ".join(doubts) or None,
            turn.rescued or None,
            *[measure or None for measure in astuple(totals)],
        )


def priced(turn: Turn, verdict: Verdict, unread: int, book: PriceBook) -> tuple[Verdict, Totals]:
    call, model = turn.call, turn.model
    if unread or verdict.missed_tokens:
        missed_usd, unread_usd = miss_and_waste(call, model, verdict.missed_tokens, unread)
        verdict = replace(verdict, missed_usd=missed_usd, unread_tokens=unread, unread_usd=unread_usd)
    totals = Totals.of_call(call, charge(call, model, book), verdict)
    if turn.rescued:
        totals.rescued_usd = rewrite_usd(call, model, turn.rescued)
    return verdict, totals


def unpriced(turn: Turn, unread: int) -> tuple[Verdict, Totals]:
    failed = replace(FAILED, unread_tokens=unread)
    return failed, Totals.of_call(turn.call, UNPRICED, failed)


def verdict_columns(verdict: Verdict) -> Row:
    """The values of VERDICT_COLUMNS, and the gap's range."""
    values = {name: getattr(verdict, name) for name in VERDICT_COLUMNS}
    values["missed_tokens"] = verdict.missed_tokens or None
    values["missed_usd"] = verdict.missed_usd if verdict.missed_tokens else None
    gap_range = None
    if verdict.outcome in LOST and verdict.gap_seconds is not None:
        gap_range = bisect_left(GAP_EDGES, verdict.gap_seconds)
    return *values.values(), gap_range


PLAIN_HIT = verdict_columns(HIT)
