"""The range and filters in a page's URL."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil
from typing import Any

from django.urls import reverse
from django.utils import timezone

from analysis import periods
from analysis.periods import BUCKET, Interval, bucket_of
from dashboard import addresses, parameters, spans
from dashboard.addresses import Address
from projects.access import Refusal
from projects.models import Project
from stats import summaries
from stats.dimensions import TAG
from stats.selection import Selection

DAY = timedelta(days=1)
CLOCK_SKEW = timedelta(minutes=1)
# Name in the URL: label, and how a sentence says it.
PRESETS = {
    "24h": ("24h", "in the last 24 hours"),
    "7d": ("7 days", "in the last 7 days"),
    "30d": ("30 days", "in the last 30 days"),
    "90d": ("90 days", "in the last 90 days"),
    "month": ("This month", "this month"),
    "all": ("All", "so far"),
}


@dataclass
class Scope:
    selection: Selection
    preset: str | None
    # What goes from page to page: the range, the filters, the period compared with, and the zone.
    address: Address
    extent: tuple[datetime, datetime] | None
    now: datetime

    @classmethod
    def read(cls, project: Project, query: parameters.Query) -> "Scope":
        kept = {name: values for name, values in addresses.read(query).items() if addresses.is_shared(name)}
        selection = parameters.selection(project, query)
        zone, now = selection.zone, timezone.now()
        extent = summaries.extent(project)
        # People pick the last day that they want; the API's `to` is the first that they do not.
        if last_day := parameters.moment(query, "through", zone):
            selection = replace(selection, end=periods.following(periods.floor(last_day, "day", zone), "day", zone))
            if selection.start and selection.start > last_day:
                raise Refusal(400, "the range ends before it starts")
        if selection.start or selection.end:
            return cls(selection, None, kept, extent, now)
        preset = parameters.text(query, "range") or default_preset(extent, now)
        if preset not in PRESETS:
            raise Refusal(400, f"range must be one of {', '.join(PRESETS)}")
        if preset != "all":
            selection = selection.between(preset_start(preset, now, selection), end_at_present(now, extent))
        return cls(selection, preset, kept, extent, now)

    @property
    def query(self) -> dict[str, str]:
        """Each parameter's last value."""
        return {name: values[-1] for name, values in self.address.items()}

    @property
    def compared(self) -> Selection | None:
        return parameters.compared(self.selection, self.query)

    @cached_property
    def span(self) -> tuple[datetime, datetime]:
        """What charts cover: the range, with open ends closed by the data."""
        first, last = self.extent or (self.now, self.now)
        start = self.selection.start or first
        open_end = max(last, self.now) if self.selection.start else last
        end = self.selection.end or open_end
        if end - start > 366 * DAY:
            start, end = max(start, first), min(end, last)
        return min(start, end), end

    @property
    def interval(self) -> Interval:
        start, end = self.span
        if end - start <= timedelta(hours=8):
            return "bucket"
        if end - start <= 3 * DAY:
            return "hour"
        return "day" if end - start <= 200 * DAY else "month"

    @property
    def previous(self) -> Selection | None:
        """The period asked for, or else the one before, cut to the length that this one has run so far."""
        if self.compared:
            return self.compared
        start, zone = self.selection.start, self.selection.zone
        if start is None or self.extent is None or start <= self.extent[0]:
            return None
        end = self.selection.end or bucket_of(self.now) + BUCKET
        if self.preset == "month":
            earlier = periods.floor(start - DAY, "month", zone)
        else:
            days = max(ceil((end - start - timedelta(hours=1)) / DAY), 1)  # changing the clocks adds an hour
            earlier = (start.astimezone(zone) - min(days, 36500) * DAY).astimezone(start.tzinfo)
        return replace(self.selection, start=earlier, end=min(earlier + (end - start), start))

    @property
    def first_day(self) -> datetime:
        return (self.selection.start or self.span[0]).astimezone(self.selection.zone)

    @property
    def last_day(self) -> datetime:
        return ((self.selection.end or self.span[1]) - DAY.resolution).astimezone(self.selection.zone)

    @property
    def phrase(self) -> str:
        if self.preset:
            _, phrase = PRESETS[self.preset]
            return phrase
        if self.is_whole_days:
            return spans.days_in_words(self.first_day, self.last_day)
        return spans.times_in_words(self.selection.start, self.selection.end, self.selection.zone)

    @property
    def is_whole_days(self) -> bool:
        return spans.is_whole_days(self.selection.start, self.selection.end, self.selection.zone)

    @property
    def tag(self) -> str | None:
        """The key of the first tag that is filtered by."""
        return next((name.removeprefix(TAG) for name in self.selection.filters if name.startswith(TAG)), None)

    @property
    def fields(self) -> list[tuple[str, str]]:
        """Hidden fields with which a form keeps this range and these filters."""
        return addresses.as_fields(self.address)

    @property
    def suffix(self) -> str:
        """Keeps this range and these filters in a link whose path takes arguments, such as a call's."""
        return addresses.as_suffix(self.address)

    def url(self, page: str, **changes: Any) -> str:
        """A page of the project with this range and these filters. None removes one, and a list gives it several."""
        address = addresses.changed(self.address, changes)
        return reverse(page, args=[self.selection.project.pk]) + addresses.as_suffix(address)


def default_preset(extent: tuple[datetime, datetime] | None, now: datetime) -> str:
    """A young project, one of old logs, or one with a call dated far ahead opens on all that it has."""
    first, last = extent or (now, now)
    if last - first > 35 * DAY and now - 7 * DAY < last < now + DAY:
        return "30d"
    return "all"


def end_at_present(now: datetime, extent: tuple[datetime, datetime] | None) -> datetime | None:
    """Open unless a call is dated ahead, since an open range is quicker to sum and keeps its replay."""
    end = bucket_of(now + CLOCK_SKEW) + BUCKET
    return end if extent and extent[1] >= end else None


def preset_start(preset: str, now: datetime, selection: Selection) -> datetime:
    zone = selection.zone
    if preset == "24h":
        return periods.floor(now - timedelta(hours=23), "hour", zone)
    if preset == "month":
        return periods.floor(now, "month", zone)
    return periods.midnight(now.astimezone(zone).date() - (int(preset[:-1]) - 1) * DAY, zone)
