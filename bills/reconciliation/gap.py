"""What the tokens that we did not see would cost at our prices."""

from decimal import Decimal

from analysis.totals import Totals
from bills.lines import COUNTS
from pricing.cost import MILLIONTH, ZERO, Line


def token_count(totals: Totals) -> int:
    return totals.prompt + totals.output


def gap_usd(billed: list[Line], seen: Totals) -> Decimal:
    """Of one model. `billed` is the bill's tokens at our prices. Negative if we saw more than was billed."""
    if sum(line.quantity for line in billed) == token_count(seen):
        return ZERO
    seen_by_kind = {kind: (getattr(seen, kind), getattr(seen, f"{kind}_usd")) for kind in COUNTS}
    if not any(line.kind == "write" for line in billed):  # some exports count writes as fresh input
        seen_by_kind["fresh"] = seen.fresh + seen.write, seen.fresh_usd + seen.write_usd
        del seen_by_kind["write"]
    total = ZERO
    for kind, (count, usd) in seen_by_kind.items():
        total += gap_of_a_kind([line for line in billed if line.kind == kind], count, usd)
    return total


def gap_of_a_kind(billed: list[Line], seen_tokens: int, seen_usd: Decimal) -> Decimal:
    """Tokens of one kind can have several rates, as in a batch or a long prompt, and sums do not say which we missed.

    So the gap is all that the bill's tokens cost above ours, as far as that many tokens can cost that much.
    """
    missing = sum(line.quantity for line in billed) - seen_tokens
    if not missing:
        return ZERO
    bounds = [missing * line.rate * MILLIONTH for line in billed]
    if missing < 0:
        bounds.append(seen_usd * missing / seen_tokens)
    excess = sum((line.usd for line in billed), ZERO) - seen_usd
    return min(max(excess, min(bounds)), max(bounds))
