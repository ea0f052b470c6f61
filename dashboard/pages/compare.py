from typing import Any

from django.http import HttpRequest, HttpResponse

from dashboard.changes.comparison import asked_for, losses, per_thousand, predictions
from dashboard.pages.advisor import GOOD_FOR, progress_only
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from dashboard.templatetags.figures import places
from stats import names, replays
from stats.comparison import Comparison
from stats.replays import Answer

MOST_RELEASES = 100


@project_page
def compare(request: HttpRequest, scope: Scope) -> HttpResponse:
    found = asked_for(scope.selection, request.GET)
    context: dict[str, Any] = {"releases": names.releases(scope.selection.project)[::-1][:MOST_RELEASES]}
    if found:
        context["moment"] = found.moment
        context["unpriced_calls"] = found.before.unpriced_calls + found.after.unpriced_calls
        context["unknown_calls"] = found.before.unknown_calls + found.after.unknown_calls
    if found and found.apps:
        answer = replays.ask_or_sample(found.before.selection, GOOD_FOR)
        if progress := progress_only(request, answer):
            return progress
        context |= figures(found, answer)
    return show(request, scope, "compare", context)


def figures(found: Comparison, answer: Answer) -> dict[str, Any]:
    sides, effects = (found.before, found.after), found.effects
    per_call = [side.total.cost_usd / side.total.calls for side in sides]
    return {
        "found": found,
        "effects": effects,
        "answer": answer,
        "per_call": per_call,
        "call_places": places(per_call),
        "prompts": [side.total.prompt // side.total.calls for side in sides],
        "saved_per_thousand": per_thousand(effects.caching, found.after),
        "causes": losses(found),
        "predicted": predictions(found, answer.replay) if answer.replay else [],
    }
