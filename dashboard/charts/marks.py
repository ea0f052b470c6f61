"""Alerts and releases, marked on a chart over time."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from analysis import periods
from analysis.periods import Interval
from dashboard.alerts.wording import title
from dashboard.charts.figure import Figure, Timeline, colour, label
from dashboard.models import Alert
from dashboard.scope import DAY, Scope
from stats import names
from stats.query import Query
from stats.selection import Selection

MOST_LINES = 6
MOST_ALERTS = 100
# By app and release.
Beginnings = dict[tuple[str, str], datetime]


def releases(scope: Scope, interval: Interval) -> list[tuple[datetime, str]]:
    selection = scope.selection
    apps = selection.filters.get("app")
    first_days = {}
    seen = set()
    for day, app, release in names.releases(selection.project):
        # An app's first release is when it began to report, not a change.
        if app in seen and (not apps or app in apps):
            first_days[app, release] = day
        seen.add(app)
    if interval in ("bucket", "hour"):
        first_days |= first_intervals(scope, interval, first_days)
    return [(moment, f"{app} {release}") for (app, release), moment in first_days.items()]


def first_intervals(scope: Scope, interval: Interval, first_days: Beginnings) -> Beginnings:
    """Of the releases that may have begun inside the chart, in one query however many they are."""
    start, end = scope.span
    recent = {key: day for key, day in first_days.items() if start - DAY <= day < end}
    if not recent:
        return {}
    selection = scope.selection.where("release").between(min(recent.values()), end + DAY)
    found: Beginnings = {}
    for moment, app, release in Query(selection, (interval, "app", "release"), measures=("calls",)).run():
        if (app, release) in recent:
            found.setdefault((app, release), moment)
    return found


def alerts(selection: Selection) -> list[tuple[datetime, str]]:
    rows = Alert.objects.filter(selection.during("since")).order_by("-since")
    if apps := selection.filters.get("app"):
        rows = rows.filter(app__in=["", *apps])
    return [(alert.since, title(alert)) for alert in rows[:MOST_ALERTS]]


def add_marks(timeline: Timeline, figures: list[Figure]) -> None:
    scope, places = timeline.scope, dict(zip(timeline.starts, timeline.x, strict=True))
    traces: list[dict[str, Any]] = []
    # Just outside the chart's edges, where they hide no bar and cannot be taken for values.
    styles = {"Release": ("ink", "arrow-up", 0), "Alert": ("bad", "arrow-down", 1)}
    for name, found in (("Release", releases(scope, timeline.step)), ("Alert", alerts(scope.selection))):
        texts = defaultdict(list)
        for moment, text in found:
            if place := places.get(periods.floor(moment, timeline.step, scope.selection.zone)):
                texts[place].append(label(text))
        if texts:
            shade, symbol, height = styles[name]
            traces.append(
                {
                    "name": name,
                    "mode": "markers",
                    "x": list(texts),
                    "y": [height] * len(texts),
                    "yaxis": "y2",
                    "cliponaxis": False,
                    "marker": {"color": colour(shade), "symbol": symbol, "size": 7},
                    "hovertext": ["<br>".join(lines[:MOST_LINES]) for lines in texts.values()],
                    "hovertemplate": "%{hovertext}",
                }
            )
    for figure in figures if traces else ():
        figure["data"] += traces
        figure["layout"]["yaxis2"] = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
