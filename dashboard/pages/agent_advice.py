"""The Advisor's sections for coding agents: the sweep of windows, what switches cost, and which apps are agents'."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.replay.habits import USUAL_WINDOW
from analysis.replay.results import Replay
from dashboard.advisor import agent_fixes
from dashboard.advisor.agent_settings import AGENTS, title_of
from dashboard.advisor.audiences import billing_note
from dashboard.charts.advice import cost_by_window
from dashboard.pages.frame import action_of, project_page
from dashboard.scope import Scope
from projects.models import Project
from stats import agents
from stats.models import AppMark

MOST_SWEEPS, MOST_APPS = 3, 20
AGENT_CHOICES = [
    ("", "As its calls say"),
    *((name, agent.title) for name, agent in AGENTS.items()),
    ("other", "Another agent"),
    (agents.NOT_AN_AGENT, "Not an agent"),
]
BILLING_CHOICES = [("", "Not said"), ("true", "A subscription"), ("false", "By the token")]
SWITCHES = {
    "model_switches": "Model",
    "same_settings": "Effort or speed",
    "same_tools": "MCP servers or other tools",
    "steady_session": "Something else at the start of the prompt",
}


class MarkForm(forms.Form):
    app = forms.CharField(max_length=256, strip=False)
    coding_agent = forms.ChoiceField(choices=AGENT_CHOICES, required=False)
    subscription = forms.TypedChoiceField(
        choices=BILLING_CHOICES, coerce=lambda value: value == "true", empty_value=None, required=False
    )


def sections(project: Project, replay: Replay) -> dict[str, Any]:
    dearest_first = sorted(replay.apps, key=lambda name: replay.apps[name].actual_usd, reverse=True)
    of_agents = [name for name in dearest_first if replay.apps[name].agent]
    with_a_sweep = [name for name in of_agents if replay.apps[name].for_agents.sweep]
    return {
        "has_agents": bool(of_agents),
        "only_agents": bool(of_agents) and len(of_agents) == len(replay.apps),
        "billing_note": billing_note([app.agent for app in replay.apps.values() if app.agent]),
        "sweeps": [sweep(number, name, replay) for number, name in enumerate(with_a_sweep[:MOST_SWEEPS])],
        "switches": switches(of_agents, replay),
        "marks": marks(project, dearest_first[:MOST_APPS]),
        "has_more_apps": len(dearest_first) > MOST_APPS,
        "agent_choices": AGENT_CHOICES,
        "billing_choices": BILLING_CHOICES,
    }


def across_apps(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each fix for coding agents once, with its saving in all apps. Empty if no fix is found in two."""
    rows: dict[str, dict[str, Any]] = {}
    for entry in findings:
        finding = entry["finding"]
        if not finding.replay.agent:
            continue
        first = {"title": entry["title"], "up_to": finding.fix.up_to, "apps": 0, "usd": 0, "settings": []}
        row = rows.setdefault(entry["title"], first)
        row["apps"] += 1
        row["usd"] += finding.monthly.usd
        row["settings"] += [setting for setting in entry["settings"] if setting not in row["settings"]]
    if all(row["apps"] == 1 for row in rows.values()):
        return []
    return sorted(rows.values(), key=lambda row: row["usd"], reverse=True)


def sweep(number: int, name: str, replay: Replay) -> dict[str, Any]:
    app = replay.apps[name]
    return {
        "id": f"windows-{number}",
        "app": name,
        "figure": cost_by_window(app, USUAL_WINDOW),
        "windows": app.for_agents.sweep,
        "assumptions": agent_fixes.assumptions(app.for_agents.compaction),
    }


def switches(names: list[str], replay: Replay) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for name in names:
        for switch in replay.apps[name].for_agents.switches:
            row = rows.setdefault(switch.key, {"what": SWITCHES[switch.key], "calls": 0, "usd": 0})
            row["calls"] += switch.calls
            row["usd"] += switch.usd
    return sorted(rows.values(), key=lambda row: row["usd"], reverse=True)


def marks(project: Project, names: list[str]) -> list[dict[str, str]]:
    named, marked = agents.named_by_calls(project), agents.marks_of(project)
    rows = []
    for name in names:
        mark = marked.get(name, AppMark())
        rows.append(
            {
                "app": name,
                "named": " and ".join(map(title_of, named.get(name, []))),
                "coding_agent": mark.coding_agent,
                "subscription": {True: "true", False: "false", None: ""}[mark.subscription],
            }
        )
    return rows


@project_page
@action_of("advisor")
def mark(request: HttpRequest, scope: Scope) -> HttpResponse:
    form = MarkForm(request.POST)
    if form.is_valid():
        sent = {name: value for name, value in form.cleaned_data.items() if name in request.POST}
        AppMark.objects.update_or_create(project=scope.selection.project, app=sent.pop("app"), defaults=sent)
        messages.success(request, "Saved.")
    for name, errors in form.errors.items():
        messages.error(request, f"Not saved. {form[name].label}: {errors[0]}")
    return redirect(scope.url("advisor"))
