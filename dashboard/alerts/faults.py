"""Follows a fault through an app's calls: where it began, what it costs now, and whether it is over."""

from datetime import datetime, timedelta
from decimal import Decimal

from analysis import shifts
from analysis.outcomes.kinds import LOST, Outcome
from analysis.shifts import Count, Minute, Onset
from dashboard.alerts.symptoms import DEAR_CALL, Symptom, minutes_of
from dashboard.alerts.traffic import BASELINE, DAY, Traffic, Trouble
from dashboard.models import Alert
from stats import summaries
from stats.misses import by_remedy

# Longer than a weekend.
FOLLOWED_FOR = 4 * DAY
# Faults with no release to blame, and this close to the last, are one that comes and goes.
RELAPSE_WITHIN = timedelta(minutes=30)
# Dollars a day go by the latest calls that are enough in both ways.
ENOUGH_FAULTY_CALLS, ENOUGH_TIME = 100, timedelta(minutes=15)
# A lull in which this many faulty calls were due shows that they come in bursts.
DUE_IN_A_LULL = 12


def diagnose(traffic: Traffic, trouble: Trouble, alert: Alert) -> None:
    """Goes by the first symptom that has a start. If none has, the app has long had the first."""
    found = []
    for symptom in trouble.symptoms:
        minutes = without_fixed_faults(traffic, symptom, minutes_of(traffic.since(traffic.now - BASELINE), symptom))
        if Count.of(minutes).faulty:
            found.append((symptom, minutes, shifts.onset(minutes, trouble.is_sudden)))
    if not found:
        return
    symptom, minutes, onset = next((entry for entry in found if entry[2].usual), found[0])
    if symptom.name == DEAR_CALL and not onset.usual:
        return  # some calls always cost more than others
    alert.symptom, alert.dear_call_usd = symptom
    alert.cause = symptom.name if symptom.is_an_outcome else ""
    alert.since, alert.release = onset.since, onset.release or broken_from_the_start(traffic, symptom, minutes, onset)
    alert.usual_share, alert.usual_call_usd = Count.of(onset.usual).share, usd_per_call(onset.usual)


def without_fixed_faults(traffic: Traffic, symptom: Symptom, minutes: list[Minute]) -> list[Minute]:
    """Their minutes are emptied, and stay only to keep the releases in order."""
    minutes = list(minutes)
    for alert in traffic.alerts:
        is_related = alert.symptom == symptom.name or not symptom.is_an_outcome
        if not (is_related and alert.healthy_since and alert.resolved_at):
            continue
        start = alert.since.replace(second=0, microsecond=0)
        for place, minute in enumerate(minutes):
            # While a fix rolls out, the last faulty calls come among the first healthy ones.
            end = alert.resolved_at if minute.faulty else alert.healthy_since
            if start <= minute.first_at < end:
                minutes[place] = Minute(minute.first_at, minute.release)
    return minutes


def broken_from_the_start(traffic: Traffic, symptom: Symptom, minutes: list[Minute], onset: Onset) -> str:
    """An app's first release has no other to be compared with. But only code changes the prefix on most calls."""
    if onset.usual or symptom.name != Outcome.PREFIX_CHANGED or Count.of(minutes).share < 0.5:
        return ""
    is_new_app = summaries.first_fact_at(traffic.selection) == minutes[0].first_at
    return minutes[0].release if is_new_app else ""


def usd_per_call(minutes: list[Minute]) -> Decimal:
    calls = sum(minute.calls for minute in minutes)
    return sum((minute.usd for minute in minutes), Decimal(0)) / (calls or 1)


def course(traffic: Traffic, alert: Alert) -> list[Minute]:
    start = max(watched_since(traffic, alert), traffic.now - FOLLOWED_FOR)
    return minutes_of(traffic.since(start), Symptom(alert.symptom, alert.dear_call_usd))


def watched_since(traffic: Traffic, alert: Alert) -> datetime:
    """A fault that is soon back, or back for a third time, must stay away for longer than it did before."""
    earlier = []
    for other in traffic.alerts:
        if other.symptom == alert.symptom and other.resolved_at and other.resolved_at > alert.since - FOLLOWED_FOR:
            earlier.append((other.since, other.resolved_at))
    if alert.release or not earlier:
        return alert.since
    _, last_end = earlier[-1]
    if len(earlier) == 1 and alert.since - last_end > RELAPSE_WITHIN:
        return alert.since
    return min(alert.since, *(since for since, _ in earlier))


def healthy_since(traffic: Traffic, alert: Alert, minutes: list[Minute]) -> datetime | None:
    """None unless the fault is over. Calls that tripped a 24-hour rule by themselves are not its recovery."""
    since = shifts.recovery(minutes, alert.usual_share, traffic.now)
    return since if since and since > alert.fired_at - DAY else None


def update(traffic: Traffic, alert: Alert, minutes: list[Minute]) -> None:
    """Its dollars a day and its fix."""
    if alert.cause in LOST:
        for _, remedy in by_remedy(traffic.since(alert.since).where("outcome", alert.cause)):
            alert.remedy = remedy or ""
            break
    own = [minute for minute in minutes if minute.first_at >= alert.since - timedelta(minutes=1)]
    own = without_fixed_faults(traffic, Symptom(alert.symptom), own)
    stretch = latest_stretch(shifts.split_off_healthy(own, alert.usual_share)[0])
    # An alert from before these were kept has no usual amount. Of lost dollars, that is next to nothing.
    if stretch and (alert.usual_call_usd is not None or alert.cause in LOST):
        extra = usd_per_call(stretch) - (alert.usual_call_usd or 0)
        alert.usd_per_day = round(max(extra, Decimal(0)) * traffic.calls_per_day, 6)


def latest_stretch(minutes: list[Minute]) -> list[Minute]:
    """The calls that show how bad the fault is now. Healthy ones at the end may be its fix, and are left out."""
    faulty_places = [place for place, minute in enumerate(minutes) if minute.faulty]
    if not faulty_places:
        return []
    minutes = minutes[faulty_places[0] : faulty_places[-1] + 1]
    stretch: list[Minute] = []
    faulty = 0
    for minute in reversed(minutes):
        if faulty >= ENOUGH_FAULTY_CALLS and minutes[-1].first_at - minute.first_at > ENOUGH_TIME:
            break
        stretch.append(minute)
        faulty += minute.faulty
    comes_in_bursts = shifts.longest_lull(minutes, 0) * Count.of(minutes).share > DUE_IN_A_LULL
    return minutes if comes_in_bursts else stretch
