"""The simulated provider's bill. It has a discount, one day's traffic that was never sent, and another charge."""

from datetime import UTC, date, datetime
from decimal import Decimal

from bills.lines import DAY, TOKENS, Report, Statement, Sums, midnight
from bills.statements import merged
from cachemeter.demo.traffic import HAIKU, OPUS, SONNET
from ingest.call import Call
from pricing.cost import MILLIONTH

NAME = "Simulated bill"
INPUT_RATES = {HAIKU: 1, SONNET: 3, OPUS: 5}
# Of the input rate.
MULTIPLES = {"fresh": Decimal(1), "read": Decimal("0.1"), "write": Decimal("1.25"), "output": Decimal(5)}
SHARE_BILLED = Decimal("0.95")
# The day of each month on which a job that does not report here makes twice as many calls again.
UNSEEN_DAY, UNSEEN_TIMES = 12, 2
CHARGE, CHARGE_USD = "code execution", Decimal("0.35")


def statement(calls: list[Call], now: datetime) -> Statement:
    """For the days that have ended."""
    lines = []
    for call in calls:
        day = call.started_at.astimezone(UTC).date()
        if day < now.date():
            lines.append(line_of(call, day))
    lines = merged(lines)
    for start in sorted({line.start for line in lines}):
        lines.append(Sums(start, start + DAY, charge=CHARGE, usd=CHARGE_USD))
    return Statement("anthropic", Report.ACTIVITY, lines)


def line_of(call: Call, day: date) -> Sums:
    line = Sums(midnight(day), midnight(day) + DAY, model=call.model, charge=TOKENS)
    times = 1 + UNSEEN_TIMES if day.day == UNSEEN_DAY else 1
    for kind, multiple in MULTIPLES.items():
        count = getattr(call, kind) * times
        setattr(line, kind, count)
        line.usd += count * multiple * INPUT_RATES[call.model] * MILLIONTH * SHARE_BILLED
    return line
