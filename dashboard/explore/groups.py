"""What Explore can group by, and how a group's value is spelled, shown and linked to."""

from datetime import datetime
from typing import Any, cast

from analysis import periods, prompt_sizes
from analysis.periods import Interval
from dashboard import parameters
from dashboard.glossary import GLOSSARY
from stats.dimensions import TAG
from stats.ranking import as_filter, narrowed_to
from stats.selection import Selection

DIMENSIONS = ("app", "model", "provider", "release", "user", "agent", "coding_agent", "outcome", "prompt_size")
TIME_FORMATS = {"hour": "%e %b %Y, %H:%M %Z", "day": "%a %e %b %Y", "week": "Week of %e %b %Y", "month": "%B %Y"}
INTERVALS = tuple(TIME_FORMATS)


def title(name: str) -> str:
    if name.startswith(TAG):
        return name.removeprefix(TAG)
    return name.replace("_", " ").capitalize()


def as_interval(name: str) -> Interval:
    return cast(Interval, name)


def spelled(name: str, value: Any, selection: Selection) -> str | None:
    """For the API and CSV. A filter takes the same text."""
    if isinstance(value, datetime):
        return value.astimezone(selection.zone).isoformat()
    return as_filter(name, value) or None


def shown(name: str, value: Any, selection: Selection) -> str:
    if value is None:
        return "(main thread)" if name == "agent" else f"(no {name.removeprefix(TAG)})"
    if isinstance(value, datetime):
        return " ".join(value.astimezone(selection.zone).strftime(TIME_FORMATS[name]).split())
    if name == "outcome":
        return GLOSSARY[value].label
    if name == "prompt_size":
        return prompt_sizes.NAMES[int(value)].replace("over-", "over ").replace("-", " to ")
    return str(value)


def narrowing(values: dict[str, Any], selection: Selection) -> dict[str, Any]:
    """The changes to an address that select one group's calls."""
    changes: dict[str, Any] = {}
    lacking = []
    for name, value in values.items():
        if name in periods.STEPS:
            selection = narrowed_to(selection, name, {value})
            changes["from"] = spelled(name, selection.start, selection)
            changes["to"] = spelled(name, selection.end, selection)
            continue
        changes[name] = spelled(name, value, selection)
        if value is None:
            lacking.append(name)
    if lacking:
        changes[parameters.WITHOUT] = lacking
    return changes
