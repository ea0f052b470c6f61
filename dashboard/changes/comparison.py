"""What the Compare page and /api/v1/compare show."""

from decimal import Decimal
from typing import Any

from django.utils import timezone

from analysis.outcomes.kinds import LOST
from analysis.replay.results import Replay
from dashboard import parameters, serializers
from dashboard.advisor.wording import describe
from dashboard.serializers import money
from projects.access import Refusal
from stats import comparison, replays
from stats.advice import advise
from stats.comparison import Comparison, Side
from stats.selection import Selection

PER_CALLS = 1000
PLACES = 9


def asked_for(selection: Selection, query: parameters.Query) -> Comparison | None:
    selection = selection.between(None, None)
    if moment := parameters.moment(query, "date", selection.zone):
        return comparison.around(selection, moment)
    if "release" in selection.filters:
        return comparison.of_release(selection)
    return None


def per_thousand(usd: Decimal, side: Side) -> Decimal:
    return round(usd * PER_CALLS / side.total.calls, PLACES)


def losses(found: Comparison) -> list[tuple[str, Decimal, Decimal]]:
    """What each cause of misses lost in a thousand calls, before and after."""
    causes: list[tuple[str, Decimal, Decimal]] = []
    for cause in LOST:
        before, after = found.before.summary.of(cause), found.after.summary.of(cause)
        if before.calls or after.calls:
            causes.append(
                (cause, per_thousand(before.lost_usd, found.before), per_thousand(after.lost_usd, found.after))
            )
    return causes


def predictions(found: Comparison, replay: Replay) -> list[tuple[str, str, Decimal]]:
    """The earlier calls' findings: each one's title, app, and saving in a thousand calls."""
    findings = advise(found.before.selection, replay, timezone.now()).findings
    return [
        (describe(finding)["title"], finding.app, per_thousand(finding.fix.saving.usd, found.before))
        for finding in findings
    ]


def compare(selection: Selection, query: parameters.Query) -> dict[str, Any]:
    parameters.refuse_unknown(query, "date")
    if selection.start or selection.end:
        raise Refusal(400, "from and to do not apply here; /api/v1/changes compares any two ranges")
    if not query.get("date") and "release" not in selection.filters:
        raise Refusal(400, "give a release or a date to compare around")
    found = asked_for(selection, query)
    document = {
        "moment": found and found.moment.astimezone(selection.zone).isoformat(),
        "earlier_release": found and found.earlier_release,
        "apps": found.apps if found else [],
        "before": found and side_document(found.before),
        "after": found and side_document(found.after),
    }
    if not found or not found.apps:
        return document | dict.fromkeys(("saved_usd", "saved_per_1000_calls_usd", "causes", "predicted"))
    return document | savings_document(found)


def side_document(side: Side) -> dict[str, Any]:
    total = side.total
    return {
        "calls": total.calls,
        "tokens": serializers.tokens(total),
        "hit_rate": total.hit_rate,
        "cost_usd": money(total.cost_usd),
        "left_out": {"unpriced_calls": side.unpriced_calls, "unknown_calls": side.unknown_calls},
    }


def savings_document(found: Comparison) -> dict[str, Any]:
    """`predicted` is None until the earlier calls have been replayed."""
    saved, replay = found.effects, replays.ask(found.before.selection).replay
    predicted = None
    if replay:
        rows = predictions(found, replay)
        predicted = [{"title": title, "app": app, "per_1000_calls_usd": money(usd)} for title, app, usd in rows]
    return {
        "saved_usd": {name: money(usd) for name, usd in saved._asdict().items()} | {"total": money(saved.total)},
        "saved_per_1000_calls_usd": money(per_thousand(saved.caching, found.after)),
        "causes": [
            {"outcome": cause, "before_per_1000_calls_usd": money(before), "after_per_1000_calls_usd": money(after)}
            for cause, before, after in losses(found)
        ],
        "predicted": predicted,
    }
