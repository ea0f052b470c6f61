"""Why the bill changed, in words."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from analysis.outcomes.kinds import Outcome
from analysis.totals import Totals
from analysis.usage import ratio
from dashboard import spans
from dashboard.glossary import GLOSSARY
from dashboard.templatetags.figures import percent, usd, whole
from stats.changes import Change, Period
from stats.movers import Mover, is_new_model

LABELS = {
    "volume": "Volume",
    "model_mix": "Model mix",
    "prompt_size": "Prompt size",
    "output_size": "Output size",
    "caching": "Caching",
    "prices": "Prices",
}
# The first call seldom comes at a period's very first moment.
LATE_START = 0.1


class Part(NamedTuple):
    """Of the sentence. A mover's amount is a part of its own, so that a page can make it a link."""

    text: str
    mover: Mover | None = None


def headline(change: Change) -> str:
    if not change.difference:
        return "No change"
    return f"{'Up' if change.difference > 0 else 'Down'} {usd(abs(change.difference))}"


def explanation(change: Change, movers: list[Mover]) -> list[Part]:
    """What follows the headline."""
    named = [mover for mover in movers if mover.is_named]
    if not named:
        return [Part(".")]
    rose = (change.difference or named[0].usd) > 0
    along = [mover for mover in named if (mover.usd > 0) == rose]
    against = [mover for mover in named if mover not in along]
    parts = [Part(": "), *clauses(along, change, "" if change.difference else direction(rose))]
    if against:
        parts += [Part(" Against that, "), *clauses(against, change, direction(not rose))]
    return parts


def direction(rose: bool) -> str:
    return " more" if rose else " less"


def clauses(movers: list[Mover], change: Change, after_amount: str) -> list[Part]:
    parts: list[Part] = []
    for mover in movers:
        if parts:
            parts.append(Part(", and " if mover is movers[-1] else ", "))
        parts += [Part(usd(abs(mover.usd)), mover), Part(f"{after_amount} {reason(mover, change)}")]
    return [*parts, Part(".")]


def sentence(change: Change, movers: list[Mover]) -> str:
    return headline(change) + "".join(part.text for part in explanation(change, movers))


def reason(mover: Mover, change: Change) -> str:
    return REASONS[mover.effect](mover, change)


def when(mover: Mover, change: Change, before_a_day: str = "since", before_a_release: str = "since") -> str:
    """The release if the data points to one, or else the day. A change of model is known by its day."""
    if mover.release and not (mover.effect == "model_mix" and mover.since):
        return f" {before_a_release} release {mover.release}"
    if mover.since:
        day = mover.since.astimezone(change.current.selection.zone)
        return f" {before_a_day} {day.day} {day:%b}"
    return ""


def totals_behind(mover: Mover, change: Change) -> tuple[Totals, Totals]:
    """The model's, if the effect is on one that both periods have, or else the app's."""
    before, after = (period.usage.get(mover.app, {}) for period in (change.previous, change.current))
    if mover.model and mover.model in before and mover.model in after:
        return before[mover.model].total, after[mover.model].total
    return mover.before.total, mover.after.total


def of_volume(mover: Mover, change: Change) -> str:
    before, after = mover.before.total.calls, mover.after.total.calls
    if not before:
        return f"because {mover.app} had no calls in the earlier period"
    if not after:
        return f"because {mover.app} made no calls"
    counts = f"{whole(after)} against {whole(before)}"
    return f"because {mover.app} made {'more' if mover.usd > 0 else 'fewer'} calls ({counts})"


def of_model_mix(mover: Mover, change: Change) -> str:
    if mover.model is None:
        return f"from another mix of models in {mover.app}"
    usage = change.current.usage[mover.app][mover.model]
    name = mover.model.model
    if any(other.model == name and other != mover.model for other in change.previous.usage[mover.app]):
        name += f" at {mover.model.provider or 'another provider'}"
    unpriced = ", which has no known price" if usage.is_unpriced else ""
    if not is_new_model(mover, change):
        return f"because {mover.app} sent a larger share of its calls to {name}{when(mover, change)}{unpriced}"
    verb = "moved to" if mover.has_moved else "began to use"
    return f"because {mover.app} {verb} {name}{when(mover, change, 'on', 'with')}{unpriced}"


def of_prompt_size(mover: Mover, change: Change) -> str:
    return f"from {'longer' if mover.usd > 0 else 'shorter'} prompts in {mover.app}{when(mover, change)}"


def of_output_size(mover: Mover, change: Change) -> str:
    before, after = totals_behind(mover, change)
    if (after.fee_usd - before.fee_usd * ratio(after.calls, before.calls)) / mover.usd > Decimal("0.5"):
        return f"from {'more' if mover.usd > 0 else 'less'} in fees, such as for web searches, in {mover.app}"
    return f"from {'longer' if mover.usd > 0 else 'shorter'} answers in {mover.app}{when(mover, change)}"


def of_caching(mover: Mover, change: Change) -> str:
    before, after = totals_behind(mover, change)
    where = f"{mover.app}{when(mover, change)}"
    was_cached, is_cached = (bool(totals.read or totals.write) for totals in (before, after))
    if mover.after.of(Outcome.UNKNOWN).calls == mover.after.total.calls:
        return f"because {mover.app} stopped reporting its cache counts{when(mover, change, 'on', 'with')}"
    if mover.before.of(Outcome.UNKNOWN).calls == mover.before.total.calls:
        return f"because {mover.app} began to report its cache counts{when(mover, change, 'on', 'with')}"
    if was_cached != is_cached:
        return f"because {mover.app} {'began' if is_cached else 'stopped'} caching{when(mover, change, 'on', 'with')}"
    if mover.cause:
        misses = "more misses" if mover.usd > 0 else "fewer misses"
        if (mover.after.misses - mover.before.misses) * mover.usd <= 0:
            misses += " per call"
        return f"from {misses} in {where} ({GLOSSARY[mover.cause].blame})"
    premium_then = ratio(before.write_premium_usd, before.write_usd - before.write_premium_usd)
    more_premium = after.write_premium_usd - (after.write_usd - after.write_premium_usd) * premium_then
    if before.write and more_premium / mover.usd > Decimal("0.5"):
        return f"from writes with a {'longer' if mover.usd > 0 else 'shorter'} TTL in {where}"
    if ((after.hit_rate or 0) < (before.hit_rate or 0)) == (mover.usd > 0):
        rates = f"{percent(after.hit_rate)} against {percent(before.hit_rate)}"
        return f"from a {'lower' if mover.usd > 0 else 'higher'} hit rate in {where} ({rates})"
    return f"because caching saved {'less' if mover.usd > 0 else 'more'} on each call in {where}"


def of_prices(mover: Mover, change: Change) -> str:
    model = f" for {mover.model.model}" if mover.model else ""
    return f"because {mover.app} paid {'higher' if mover.usd > 0 else 'lower'} rates{model}{when(mover, change)}"


REASONS: dict[str, Callable[[Mover, Change], str]] = {
    "volume": of_volume,
    "model_mix": of_model_mix,
    "prompt_size": of_prompt_size,
    "output_size": of_output_size,
    "caching": of_caching,
    "prices": of_prices,
}


def span_of(period: Period) -> str:
    return spans.in_words(period.start, period.end, period.selection.zone)


def is_partly_covered(period: Period, first_call_at: datetime | None) -> bool:
    return first_call_at is not None and first_call_at - period.start > (period.end - period.start) * LATE_START


def caveats(change: Change, first_call_at: datetime | None) -> list[str]:
    """`first_call_at` is the project's."""
    previous, current = change.previous, change.current
    found = []
    if first_call_at and is_partly_covered(previous, first_call_at):
        began = spans.day(first_call_at.astimezone(current.selection.zone))
        covered = "only part" if first_call_at < previous.end else "none"
        found.append(f"The data begins on {began}, so it covers {covered} of the earlier period.")
    before, after = ((period.end - period.start).total_seconds() / 86400 for period in (previous, current))
    if abs(after - before) > 0.1:
        found.append(f"The periods differ in length: {round(before, 1):g} days, then {round(after, 1):g}.")
    if unpriced := previous.summary.total.unpriced_calls + current.summary.total.unpriced_calls:
        found.append(f"The amounts leave out calls with no known price: {unpriced:,}.")
    return found
