"""The decision flow, and the replay behind it."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers

from analysis import prompt_sizes
from analysis.advice import flow
from analysis.advice.advisor import Advice
from analysis.advice.steps import DISMISSED, DONE, TRIMS
from analysis.replay.results import KEEP_WARM, AppReplay, Markers, Replay, Route
from cachemeter_client.logs.score import counted
from dashboard.advisor import wording
from dashboard.advisor.snippets import snippet
from dashboard.advisor.wording import StepText
from dashboard.charts.advice import ranges, waterfall
from dashboard.pages import agent_advice
from dashboard.pages.frame import action_of, project_page, show
from dashboard.scope import Scope
from stats import replays
from stats.advice import advise
from stats.models import AppSizes, StepChoice
from stats.replays import Answer
from stats.selection import Selection

# While traffic arrives, a page may show a replay this old, so that walking the steps never waits.
GOOD_FOR = timedelta(minutes=5)
MOST_APPS = 20
MOST_IN_THE_WATERFALL = 6
CACHING = "prompt_caching"
# The part of the prompt that each step is about.
PARTS = {CACHING: "prefix"} | {key: part for key, (part, _) in TRIMS.items()}


class BillForm(forms.Form):
    bill = forms.DecimalField(min_value=0, max_value=10**9, required=False)


class ChoiceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = StepChoice
        fields = ["mark", "reduction"]


class SizesForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = AppSizes
        fields = ["app", "prefix", "tools", "system", "memory"]


def selected(scope: Scope) -> Selection:
    """Old logs are scaled by the days that they cover, not by those since."""
    _, end = scope.span
    if scope.preset == "all" and scope.now - end > timedelta(days=1):
        return replace(scope.selection, end=end)
    return scope.selection


def app_rows(replay: Replay) -> list[dict[str, Any]]:
    """The largest saving first, and then the dearest."""
    rows = []
    for name, app in replay.apps.items():
        saving = app.saving(app.advised) + sum(fix.saving.usd for fix in app.ttl_fixes)
        assumes_prefix = bool(app.prefix_source) and not app.agent
        # A coding agent's user can choose only among the TTLs.
        costs = {policy: cost for policy, cost in app.costs.items() if policy != KEEP_WARM or not app.agent}
        rows.append(
            {
                "name": name,
                "app": app,
                "policy": wording.policy_name(app.advised, app),
                "saving": saving,
                "costs": [(costs.get(policy), policy == app.advised) for policy in app.costs],
                "keeps_policy": app.keeps_policy,
                "prefix": wording.assumed_prefix(app) if assumes_prefix else None,
                "takes_a_prefix": assumes_prefix or (app.lacks == "prefix" and not app.agent),
                "lacks": wording.what_is_lacking(app),
            }
        )
    return sorted(rows, key=lambda row: (row["saving"], row["app"].actual_usd), reverse=True)


def progress_only(request: HttpRequest, answer: Answer) -> HttpResponse | None:
    """While a replay runs, a page's poll replaces only its notice, and leaves the rest as the user has it."""
    if not (answer.is_provisional and request.headers.get("HX-Trigger") == "replaying"):
        return None
    response = render(request, "parts/replaying.html", {"answer": answer})
    response["HX-Retarget"] = response["HX-Reselect"] = "#replaying"
    add_never_cache_headers(response)
    return response


@project_page
def advisor(request: HttpRequest, scope: Scope) -> HttpResponse:
    selection = selected(scope)
    answer = replays.ask_or_sample(selection, GOOD_FOR)
    if progress := progress_only(request, answer):
        return progress
    replay = answer.replay or Replay({})
    advice = advise(selection, replay, scope.now)
    form = BillForm(request.GET)
    typed = form.cleaned_data["bill"] if form.is_valid() else None
    branch = advice.branch if typed is None else flow.branch_for(typed)
    findings = []
    for finding in advice.findings:
        sizes = prompt_sizes.names_over(finding.fix.window) if finding.fix.window else None
        findings.append({"finding": finding, "prompt_sizes": sizes, **wording.describe(finding)})
    for_agents = agent_advice.sections(selection.project, replay)
    texts = wording.AGENT_STEPS if for_agents["only_agents"] else wording.STEPS
    savings = open_savings(advice, branch, findings, texts)
    context = for_agents | {
        "answer": answer,
        "advice": advice,
        "total": advice.summary.total,
        "form": form,
        "typed": typed,
        "bill": advice.monthly_bill_usd if typed is None else typed,
        "branch": branch,
        "branches": [
            (name, *wording.BRANCHES[name], [(step, texts[step.key]) for step in advice.path(name)])
            for name in flow.BRANCHES
        ],
        "findings": findings,
        "team_fixes": agent_advice.across_apps(findings),
        "unsure": [row for row in app_rows(replay) if row["lacks"]][:MOST_APPS],
        "no_findings": wording.NO_AGENT_FINDINGS if for_agents["only_agents"] else wording.NO_FINDINGS,
        "waterfall": waterfall(advice, savings) if savings else None,
    }
    keys = list(flow.BRANCHES[branch])
    if (asked := request.GET.get("step")) in advice.steps and asked not in keys:
        keys = [asked]  # a link may lead to a step that this bill's branch leaves out
    if keys:
        context |= current_step(request, scope, advice, replay, keys, texts)
    return show(request, scope, "advisor", context)


def open_savings(
    advice: Advice, branch: str, findings: list[dict[str, Any]], texts: dict[str, StepText]
) -> list[tuple[str, Decimal]]:
    """The findings, which make up the caching step, and then the branch's other steps."""
    savings = []
    if not advice.steps[CACHING].mark:
        for entry in findings[:MOST_IN_THE_WATERFALL]:
            finding = entry["finding"]
            where = f"at most, in {finding.app}" if finding.fix.up_to else f"in {finding.app}"
            savings.append((f"{entry['title']}\n{where}", finding.monthly.usd))
        if rest := advice.findings[MOST_IN_THE_WATERFALL:]:
            savings.append((counted(len(rest), "smaller finding"), sum(finding.monthly.usd for finding in rest)))
    for step in advice.path(branch):
        if step.key != CACHING and not step.mark and step.monthly_saving_usd:
            savings.append((texts[step.key].title, step.monthly_saving_usd))
    return savings


def current_step(
    request: HttpRequest, scope: Scope, advice: Advice, replay: Replay, keys: list[str], texts: dict[str, StepText]
) -> dict[str, Any]:
    key = request.GET.get("step", "")
    if key not in keys:
        key = next((key for key in keys if advice.steps[key].status not in (DONE, DISMISSED)), keys[0])
    step, index = advice.steps[key], keys.index(key)
    part = PARTS.get(key, "")
    sizes = replays.sizes_of(scope.selection)
    rows = app_rows(replay)
    rows.sort(key=lambda row: (step.by_app.get(row["name"], 0), row["app"].actual_usd), reverse=True)
    rows = rows[:MOST_APPS]
    for row in rows:
        own = [finding for finding in advice.findings if finding.app == row["name"]]
        row["fixes"] = [wording.describe(finding)["title"] for finding in own]
        row["monthly_saving"] = step.by_app.get(row["name"], 0)
        row["tokens"] = step.tokens.get(row["name"])
        row["entered"] = getattr(sizes.get(row["name"]), part, None)
    return {
        "step": step,
        "text": texts[key],
        "agent_text": wording.AGENT_STEPS[key],
        "found": wording.STATUSES[step.found],
        "number": index + 1,
        "steps": len(keys),
        "previous": keys[index - 1] if index else None,
        "next": next(iter(keys[index + 1 :]), None),
        "part": part,
        "rows": rows,
        "assumes_prefix": any(row["takes_a_prefix"] for row in rows),
        **code_for(key, advice, rows),
    }


def code_for(key: str, advice: Advice, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """For the app that gains most from the step. The caching step's is that of the next fix to make."""
    if key == CACHING and advice.findings:
        first = advice.findings[0]
        words = wording.describe(first)
        return {"snippet": words["snippet"], "snippet_app": first.app, "next_fix": words}
    if not rows:
        return {"snippet": snippet(key, Route(), Markers("5m", history=True))}
    for row in rows:
        app = row["app"]
        if not app.agent:
            return {"snippet": snippet(key, app.route, app.markers), "snippet_app": row["name"]}
    return {}


@project_page
@action_of("advisor")
def choose(request: HttpRequest, scope: Scope, key: str) -> HttpResponse:
    """Saves only the fields that were sent."""
    if key not in wording.STEPS:
        raise Http404
    project = scope.selection.project
    form = SizesForm(request.POST) if "app" in request.POST else ChoiceForm(request.POST)
    if form.is_valid():
        sent = {name: value for name, value in form.cleaned_data.items() if name in request.POST}
        if isinstance(form, SizesForm):
            AppSizes.objects.update_or_create(project=project, app=sent.pop("app"), defaults=sent)
        else:
            StepChoice.objects.update_or_create(project=project, key=key, defaults=sent)
    for name, errors in form.errors.items():
        messages.error(request, f"Not saved. {name.capitalize()}: {errors[0]}")
    return redirect(scope.url("advisor", step=key, bill=request.GET.get("bill")) + "#step")


def has_a_choice(app: AppReplay) -> bool:
    return bool(app.replayed_calls and app.actual_usd) and not app.agent


@project_page
def replay(request: HttpRequest, scope: Scope) -> HttpResponse:
    answer = replays.ask_or_sample(selected(scope), GOOD_FOR)
    if progress := progress_only(request, answer):
        return progress
    context: dict[str, Any] = {"answer": answer}
    if answer.replay and answer.replay.apps:
        rows = app_rows(answer.replay)
        with_a_choice = {row["name"]: row["app"] for row in rows if has_a_choice(row["app"])}
        context |= {
            "saving": sum(row["saving"] for row in rows),
            "total": answer.replay,
            "rows": rows,
            "ranges": with_a_choice and ranges(with_a_choice),
            "is_unsure": any(row["lacks"] for row in rows),
            "has_other_fixes": any(app.fixes for app in answer.replay.apps.values()),
            "only_agents": all(app.agent for app in answer.replay.apps.values()),
        }
    return show(request, scope, "replay", context)
