"""One fault is one alert, whichever rules it trips. This opens alerts, keeps them up to date, and ends them."""

from copy import copy
from datetime import datetime, timedelta

from dashboard.alerts import faults, hit_rate
from dashboard.alerts.rules import RULES, Thresholds
from dashboard.alerts.traffic import Traffic, Trouble
from dashboard.alerts.wording import announce
from dashboard.models import Alert

BEGAN_TOGETHER = timedelta(minutes=15)


def open_new(traffic: Traffic, app: str, thresholds: Thresholds) -> None:
    opened = []
    for name, threshold in thresholds.items():
        if traffic.firing_for(name) or not (trouble := RULES[name].check(traffic, threshold)):
            continue
        alert = draft(traffic, app, name, trouble)
        if known := known_fault(traffic, alert):
            known.later_rules.append(name)
            known.baselines |= alert.baselines
            known.save()
            continue
        if alert.symptom:
            minutes = faults.course(traffic, alert)
            was_told = any(other.resolved_at and other.resolved_at > alert.since for other in traffic.alerts)
            if was_told and faults.healthy_since(traffic, alert, minutes):
                continue  # it was fixed while its rule was off
            faults.update(traffic, alert, minutes)
        alert.save()
        traffic.alerts.append(alert)
        opened.append(alert)
    for alert in opened:
        announce(alert)


def draft(traffic: Traffic, app: str, rule: str, trouble: Trouble) -> Alert:
    alert = Alert(
        project=traffic.selection.project,
        rule=rule,
        app=app,
        fired_at=traffic.now,
        what=trouble.what,
        since=trouble.since,
        usd_per_day=trouble.usd_per_day,
        cause=trouble.cause,
        release=trouble.release,
        baselines={rule: trouble.baseline},
    )
    faults.diagnose(traffic, trouble, alert)
    return alert


def known_fault(traffic: Traffic, new: Alert) -> Alert | None:
    """The firing alert that is about the same fault."""
    for alert in reversed(traffic.alerts):
        if alert.resolved_at or not (alert.symptom and new.symptom):
            continue
        if (new.release and new.release == alert.release) or abs(new.since - alert.since) <= BEGAN_TOGETHER:
            return alert
        is_a_later_release = new.release and new.since > alert.fired_at
        if new.symptom == alert.symptom and not is_a_later_release:
            return alert
    return None


def follow(traffic: Traffic, alert: Alert, thresholds: Thresholds) -> None:
    minutes = faults.course(traffic, alert) if alert.symptom else []
    healthy_since = faults.healthy_since(traffic, alert, minutes)
    points = thresholds["hit_rate"] if "hit_rate" in alert.rules else None
    if healthy_since and points is not None and hit_rate.is_still_low(traffic, points, alert, healthy_since):
        healthy_since = None
    if healthy_since or all(RULES[name].is_over(traffic, thresholds[name], alert) for name in alert.rules):
        alert.healthy_since = healthy_since
        end(alert, Alert.State.RESOLVED, traffic.now)
        announce(alert)
        return
    is_on_the_mend = minutes and not minutes[-1].faulty
    if not is_on_the_mend and (trouble := RULES[alert.rule].check(traffic, thresholds[alert.rule])):
        if not alert.symptom:
            alert.what, alert.usd_per_day = trouble.what, trouble.usd_per_day
            alert.cause, alert.release = trouble.cause, trouble.release
        elif not traffic.fixed_at or traffic.fixed_at < alert.fired_at:
            alert.what = trouble.what
    faults.update(traffic, alert, minutes)
    alert.save()


def switch_off(alert: Alert, thresholds: Thresholds, now: datetime) -> None:
    """Ends the alert if all its rules are off. Otherwise it goes on, quietly, under those that are left."""
    left = [name for name in alert.rules if name in thresholds]
    if left == alert.rules:
        return
    if not left:
        end(alert, Alert.State.SWITCHED_OFF, now)
        announce(alert)
        return
    if alert.rule not in left:
        ended = copy(alert)
        ended.pk, ended.later_rules = None, []
        end(ended, Alert.State.SWITCHED_OFF, now)
    alert.rule, *alert.later_rules = left
    alert.save()


def end(alert: Alert, ending: Alert.State, now: datetime) -> None:
    alert.ending, alert.resolved_at = ending, now
    alert.save()
