"""Replay and advice as the API spells them."""

from typing import Any

from msgspec.structs import asdict

from analysis.advice.advisor import Advice
from analysis.advice.findings import Finding
from analysis.replay.costs import Estimate
from analysis.replay.plans import saving_from
from analysis.replay.results import KEEP_WARM, LONG, SHORT, AppReplay, Replay, Window
from dashboard.advisor.audiences import audience_of, billing_note
from dashboard.advisor.wording import describe
from dashboard.serializers import money


def policies(app: AppReplay) -> dict[str, Any]:
    details: dict[str, dict[str, Any]] = {
        SHORT: {"ttl": app.ttls[0]},
        LONG: {"ttl": app.ttls[1]},
        KEEP_WARM: {"max_pings": app.max_pings},
    }
    return {
        "calls": app.calls,
        "actual_usd": money(app.actual_usd),
        "replayed_actual_usd": money(app.today_usd),
        "best": app.best,
        "change_nothing": app.keeps_policy,
        "policies": {name: estimate(cost) | details.get(name, {}) for name, cost in app.costs.items()},
    }


def estimate(cost: Estimate) -> dict[str, Any]:
    return {"cost_usd": money(cost.usd), "low_usd": money(cost.low_usd), "high_usd": money(cost.high_usd)}


def replay(found: Replay) -> dict[str, Any]:
    apps = {}
    for name, app in found.apps.items():
        apps[name] = policies(app) | {
            "assumed_prefix": app.assumed_prefix or None,
            "prefix_source": app.prefix_source or None,
            "audience": audience_of(app.agent),
            "sessions": sessions(app),
        }
    total = policies(found.total)
    if found.total.agent:  # no one policy is advised for all
        total["change_nothing"] = all(app.keeps_policy for app in found.apps.values())
    return total | {"unpriced_calls": found.unpriced_calls, "apps": apps}


def sessions(app: AppReplay) -> dict[str, Any] | None:
    """For a coding agent's app. Amounts are for the range."""
    if app.agent is None:
        return None
    found = app.for_agents
    return {
        "coding_agents": list(app.agent.agents),
        "subscription": app.agent.subscription,
        "compaction": asdict(found.compaction) if found.sweep else None,
        "windows": [window(point, app) for point in found.sweep],
        "switches": [{"key": one.key, "calls": one.calls, "lost_usd": money(one.usd)} for one in found.switches],
    }


def window(point: Window, app: AppReplay) -> dict[str, Any]:
    return {
        "window": point.tokens,
        **estimate(saving_from(app.actual_usd, point.saving)),
        "saving_usd": money(point.saving.usd),
        "extra_compactions": point.extra_compactions,
    }


def advice(found: Advice) -> dict[str, Any]:
    return {
        "monthly_bill_usd": money(found.monthly_bill_usd),
        "branch": found.branch,
        "days": found.month.days,
        "idle_days": found.month.idle_days,
        "little_data": found.little_data,
        "unpriced_calls": found.summary.total.unpriced_calls,
        "steps": [
            {
                "key": step.key,
                "status": step.status,
                "monthly_saving_usd": money(step.monthly_saving_usd),
                "reduction_percent": step.reduction,
                "tokens": step.tokens,
            }
            for step in found.path(found.branch)
        ],
        "findings": [
            recommendation(finding)
            | {"calls": finding.fix.calls, "outcome": finding.fix.outcome, "days": found.months.of(finding.app).days}
            for finding in found.findings
        ],
    }


def recommendation(finding: Finding) -> dict[str, Any]:
    agent = finding.replay.agent
    document = {
        "key": finding.fix.key,
        "app": finding.app,
        "audience": audience_of(agent),
        "saving_usd": money(finding.fix.saving.usd),
        "monthly_saving_usd": money(finding.monthly.usd),
        "monthly_low_usd": money(finding.monthly.low_usd),
        "monthly_high_usd": money(finding.monthly.high_usd),
        "up_to": finding.fix.up_to,
        **describe(finding),
    }
    if agent is None:
        return document
    return document | {
        "window": finding.fix.window,
        "extra_compactions": finding.fix.compactions,
        "thread": finding.fix.thread,
        "ttl": finding.fix.markers.ttl,
        "note": billing_note([agent]) or None,
    }
