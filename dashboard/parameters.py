"""Query parameters that the read API and the pages share."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.http import QueryDict

from analysis import prompt_sizes
from analysis.outcomes.kinds import ANY_MISS, UNREAD, Outcome
from projects.access import Refusal
from projects.models import Project
from stats.dimensions import TAG
from stats.selection import MISSING, Selection

Query = Mapping[str, Any]
OUTCOME_FILTERS = (*Outcome, ANY_MISS, UNREAD)
FILTERS = ("app", "model", "release", "provider", "user", "agent", "coding_agent")
# `without=user` selects the calls that have no user.
WITHOUT = "without"
# Lists of calls and Explore take these too.
CHOICE_FILTERS = {"outcome": OUTCOME_FILTERS, "prompt_size": prompt_sizes.NAMES}
COMPARISON_NAMES = ("previous_from", "previous_to")
# The largest offset into a list.
MOST_SKIPPED = 10**9
LIST_FILTERS = (*CHOICE_FILTERS, "conversation")


@cache
def zone_names() -> list[str]:
    return sorted(available_timezones() - {"localtime"})


def text(query: Query, name: str) -> str | None:
    value: str | None = query.get(name) or None
    if value and "\0" in value:
        raise Refusal(400, f"{name} must not contain NUL")
    return value


def moment(query: Query, name: str, zone: ZoneInfo) -> datetime | None:
    """A date, or an instant. Without an offset it is in `zone`."""
    if not (value := text(query, name)):
        return None
    try:
        # An offset's "+" arrives as a space unless the sender escaped it.
        parsed = datetime.fromisoformat(re.sub(r"(T[\d:.]+) (\d)", r"\1+\2", value))
        if not 1 < parsed.year < 9999:
            raise ValueError(value)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)).astimezone(UTC)
    except ValueError:
        raise Refusal(400, f"{name} must be a date such as 2026-11-01, or an ISO 8601 instant") from None


def whole_number(query: Query, name: str, default: int, least: int, most: int) -> int:
    value = text(query, name)
    if value is None:
        return default
    if not re.fullmatch(r"\d{1,12}", value, re.ASCII) or not least <= int(value) <= most:
        raise Refusal(400, f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def refuse_unknown(query: Query, *others: str) -> None:
    """A mistyped filter would otherwise give everyone's figures for one user's."""
    for name in query:
        if name == TAG:
            raise Refusal(400, "the filter 'tag.' needs a tag's name, as in tag.team=search")
        if not is_filter(name) and name not in ("from", "to", "tz", "tag", "tag_value", *others):
            known = ", ".join(["from", "to", "tz", *FILTERS, "tag.NAME", WITHOUT, *others])
            raise Refusal(400, f"there is no filter or parameter {name!r}; use {known}")
    if bool(query.get("tag")) != bool(query.get("tag_value")):
        raise Refusal(400, "tag and tag_value go together")


def is_filter(name: str) -> bool:
    return name in FILTERS or name == WITHOUT or name.startswith(TAG)


def values(query: Query, name: str) -> list[str]:
    """All that a parameter is given, but for empty ones."""
    given = query.getlist(name) if isinstance(query, QueryDict) else query.get(name) or []
    if isinstance(given, str):
        return [given]
    return [value for value in given if value]


def as_query(name: str, value: str | None) -> dict[str, str | None]:
    """The changes to an address that select one value of a filter, or the calls that have none."""
    if value:
        return {name: value}
    return {name: None, WITHOUT: name}


def filters(query: Query) -> dict[str, tuple[str, ...]]:
    """A filter that is given twice means either value."""
    given = []
    for name in query:
        if is_filter(name) and name != WITHOUT:
            given += [(name, value) for value in values(query, name)]
    for name in values(query, WITHOUT):
        if not is_filter(name) or name == WITHOUT:
            raise Refusal(400, f"without must be one of {', '.join(FILTERS)} or tag.NAME, not {name!r}")
        given.append((name, MISSING))
    if (tag := text(query, "tag")) and (tag_value := text(query, "tag_value")):
        given.append((TAG + tag, tag_value))
    found: dict[str, tuple[str, ...]] = {}
    for name, value in given:
        if "\0" in name + value:
            raise Refusal(400, f"{name.partition('.')[0]} must not contain NUL")
        if value not in found.get(name, ()):
            found[name] = (*found.get(name, ()), value)
    return found


def narrowed_for_a_list(chosen: Selection, query: Query) -> Selection:
    """Lists of calls, and Explore, take three more filters."""
    for name, choices in CHOICE_FILTERS.items():
        given = values(query, name)
        for value in given:
            if value not in choices:
                raise Refusal(400, f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if given:
            chosen = chosen.where(name, *given)
    if conversation := text(query, "conversation"):
        chosen = chosen.where("conversation", conversation)
    return chosen


def selection(project: Project, query: Query) -> Selection:
    zone_name = text(query, "tz") or project.timezone
    if zone_name not in zone_names():
        raise Refusal(400, "tz must be a time zone such as Europe/Berlin")
    zone = ZoneInfo(zone_name)
    start, end = moment(query, "from", zone), moment(query, "to", zone)
    if start and end and start > end:
        raise Refusal(400, "from must not be after to")
    return Selection(project, zone, start, end, filters(query))


def compared(chosen: Selection, query: Query) -> Selection | None:
    """The same calls in the period that the query asks to compare with, if it does."""
    start, end = (moment(query, name, chosen.zone) for name in COMPARISON_NAMES)
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise Refusal(400, "previous_from and previous_to go together")
    if start > end:
        raise Refusal(400, "previous_from must not be after previous_to")
    return chosen.between(start, end)
