"""A change in the bill as the API and the monthly report spell it."""

from decimal import localcontext
from typing import Any

from analysis.effects import EXACT
from dashboard.changes import wording
from dashboard.serializers import money
from stats import summaries
from stats.changes import Change
from stats.movers import Mover, movers_of


def document(change: Change) -> dict[str, Any]:
    previous, current = change.previous, change.current
    zone, movers = current.selection.zone, movers_of(change)
    edges = {"from": current.start, "to": current.end, "previous_from": previous.start, "previous_to": previous.end}
    with localcontext(EXACT):
        return {
            **{name: edge.astimezone(zone).isoformat() for name, edge in edges.items()},
            "previous_usd": money(previous.cost_usd),
            "current_usd": money(current.cost_usd),
            "effects": {effect: money(usd) for effect, usd in change.effects._asdict().items()},
            "movers": [mover_document(mover, change) for mover in movers],
            "sentence": wording.sentence(change, movers),
            "caveats": wording.caveats(change, summaries.first_call_at(current.selection.project)),
        }


def mover_document(mover: Mover, change: Change) -> dict[str, Any]:
    return {
        "app": mover.app,
        "effect": mover.effect,
        "usd": money(mover.usd),
        "model": mover.model and mover.model.model,
        "cause": mover.cause,
        "since": mover.since and mover.since.astimezone(change.current.selection.zone).date().isoformat(),
        "release": mover.release,
    }
