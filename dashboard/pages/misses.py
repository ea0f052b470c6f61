from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse

from analysis.outcomes.kinds import ANY_MISS, LOST, Outcome
from analysis.replay import uses
from analysis.replay.results import AgentApp
from analysis.totals import Totals
from dashboard.advisor import agent_fixes
from dashboard.advisor.audiences import words_for_a_miss
from dashboard.advisor.fixes import FIXES, Words
from dashboard.charts import misses as charts
from dashboard.charts.figure import Timeline
from dashboard.glossary import CHANGED, GLOSSARY
from dashboard.pages.evidence import evidence
from dashboard.pages.frame import live, project_page
from dashboard.scope import Scope
from stats import summaries
from stats.agents import agent_apps
from stats.calls import dearest_misses, explain
from stats.misses import by_app_and_remedy, by_change, by_gap, by_weekday_and_hour, losses_over_time
from stats.query import Query
from stats.selection import Selection

DEAREST = 10


@project_page
def misses(request: HttpRequest, scope: Scope) -> HttpResponse:
    return live(request, scope, "misses", figures)


def figures(scope: Scope) -> dict[str, Any]:
    selection, project = scope.selection, scope.selection.project
    summary = summaries.summary(selection)
    harmless = [outcome for outcome in Outcome if outcome not in (*LOST, Outcome.HIT) and outcome in summary.outcomes]
    agents = agent_apps(project)
    of_agents, of_developers = outcomes_by_audience(selection, agents, set(summary.outcomes))
    context = {
        "only_agents": bool(of_agents) and not of_developers,
        "has_agents": bool(of_agents),
        "of_developers": of_developers,
        "unread_writes": FIXES[uses.UNREAD_WRITES].change,
        "agents_unread_writes": agent_fixes.UNREAD_WRITES,
        "summary": summary,
        "total": summary.total,
        "unknown": summary.of(Outcome.UNKNOWN),
        "others": [
            (outcome, summary.of(outcome), other_fix(outcome, of_agents, of_developers)) for outcome in harmless
        ],
    }
    if not summary.misses:
        return context
    worst = explain(project, dearest_misses(selection, DEAREST))
    only_misses = selection.where("outcome", ANY_MISS)
    fixes = fixes_by_outcome(selection, agents)
    return context | {
        "causes": [(outcome, totals, fixes[outcome]) for outcome, totals in summary.causes],
        "dearest": [(item, evidence(item)) for item in worst],
        "changes": [(CHANGED.get(name, name), totals.calls, totals.lost_usd) for name, totals in by_change(selection)],
        "charts": {
            "over_time": charts.over_time(Timeline(scope, losses_over_time(selection, scope.interval))),
            "by_app": charts.by_app(scope, summaries.breakdown(only_misses, "app")),
            "gaps": charts.gaps(by_gap(selection)),
            "heatmap": charts.heatmap(by_weekday_and_hour(selection)),
        },
    }


def outcomes_by_audience(
    selection: Selection, agents: dict[str, AgentApp], outcomes: set[str]
) -> tuple[set[str], set[str]]:
    """Those that coding agents' calls had, and those of other calls."""
    if not agents:
        return set(), outcomes
    found = Query(selection, ("app", "outcome"), measures=("calls",)).run()
    of_agents = {outcome for app, outcome in found if app in agents}
    return of_agents, {outcome for app, outcome in found if app not in agents}


def other_fix(outcome: str, of_agents: set[str], of_developers: set[str]) -> str:
    """For an outcome that is not counted as lost."""
    if outcome not in of_agents:
        return GLOSSARY[outcome].fix
    if outcome not in of_developers:
        return agent_fixes.OTHER_OUTCOMES[outcome]
    return f"{GLOSSARY[outcome].fix} With a coding agent: {agent_fixes.OTHER_OUTCOMES[outcome]}"


def fixes_by_outcome(selection: Selection, agents: dict[str, AgentApp]) -> dict[str, list[tuple[Words, bool, Totals]]]:
    """Each fix, whether it is for a coding agent's user, and its misses. The dearest first."""
    found: dict[tuple[str, Words, bool], Totals] = defaultdict(Totals)
    for (app, outcome, remedy), totals in by_app_and_remedy(selection).items():
        found[outcome, words_for_a_miss(outcome, remedy, agents.get(app)), app in agents] += totals
    fixes = defaultdict(list)
    dearest_first = sorted(found.items(), key=lambda entry: (entry[1].lost_usd, entry[1].calls), reverse=True)
    for (outcome, words, is_for_agents), totals in dearest_first:
        fixes[outcome].append((words, is_for_agents, totals))
    return fixes
