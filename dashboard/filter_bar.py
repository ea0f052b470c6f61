"""The filter bar's links and forms. Each leads to the same page with one thing changed, and back to its first rows."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.http import HttpRequest

from analysis import periods
from analysis.outcomes.kinds import ANY_MISS, UNREAD
from dashboard import addresses, parameters, spans
from dashboard.addresses import PAGING_NAMES, Address
from dashboard.glossary import GLOSSARY
from dashboard.parameters import COMPARISON_NAMES, LIST_FILTERS
from dashboard.scope import PRESETS, Scope
from stats.dimensions import TAG

PICKERS = ("app", "model", "user", "release")
PAGES_WITH_LIST_FILTERS = ("calls", "explore")
OUTCOME_LABELS = {
    ANY_MISS: "Any miss",
    **{outcome: term.label for outcome, term in GLOSSARY.items()},
    UNREAD: "Write never read",
}
Fields = list[tuple[str, str]]


class Chip(NamedTuple):
    name: str
    value: str
    # The page without it.
    url: str


@dataclass
class FilterBar:
    request: HttpRequest
    scope: Scope
    page: str

    @cached_property
    def address(self) -> Address:
        own = {}
        for name, values in addresses.read(self.request.GET).items():
            if not addresses.is_shared(name) and name not in PAGING_NAMES:
                own[name] = values
        return self.scope.address | own

    @property
    def suffix(self) -> str:
        return addresses.as_suffix(self.address)

    def url(self, changes: dict[str, Any]) -> str:
        return self.request.path + addresses.as_suffix(addresses.changed(self.address, changes))

    def fields(self, changes: dict[str, Any] | None = None) -> Fields:
        return addresses.as_fields(addresses.changed(self.address, changes or {}))

    @property
    def pickers(self) -> tuple[str, ...]:
        return PICKERS

    @property
    def presets(self) -> list[tuple[str, str, str]]:
        return [(name, label, self.url({"range": name})) for name, (label, _) in PRESETS.items()]

    @property
    def fields_but_range(self) -> Fields:
        return self.fields({"range": None})

    @property
    def fields_but_zone(self) -> Fields:
        """Days become the new zone's days. Times stay the same instants, even if they were given with no offset."""
        selection = self.scope.selection
        if self.scope.preset or self.scope.is_whole_days:
            return self.fields({"tz": None})
        return self.fields({"tz": None, "from": instant(selection.start), "to": instant(selection.end)})

    @property
    def zoomed_out(self) -> str | None:
        """From times to the days that hold them, from days to three times as many, and at last to everything."""
        scope, zone = self.scope, self.scope.selection.zone
        if scope.preset:
            return None
        first, last = scope.extent or (scope.now, scope.now)
        start, end = scope.selection.start or first, scope.selection.end or last
        if start >= last or end <= first:
            return self.url({"range": "all"})
        if scope.is_whole_days:
            if start <= first and end >= last:
                return self.url({"range": "all"})
            length = min(end - start, last - first)
            start, end = max(start, first) - length, min(end, last) + length
        first_day = max(start, first).astimezone(zone).date()
        last_day = (periods.ceiling(min(end, last), "day", zone) - end.resolution).astimezone(zone).date()
        return self.url({"from": first_day, "through": max(first_day, last_day)})

    @property
    def chips(self) -> list[Chip]:
        chips = []
        for name, value in addresses.as_fields(self.address):
            applies = name in LIST_FILTERS and self.page in PAGES_WITH_LIST_FILTERS
            if applies or parameters.is_filter(name):
                rest = addresses.as_suffix(addresses.without_value(self.address, name, value))
                chips.append(Chip(*in_words(name, value), self.request.path + rest))
        if compared := self.scope.compared:
            words = spans.in_words(compared.start, compared.end, self.scope.selection.zone)
            chips.append(Chip("compared with calls", words, self.url(dict.fromkeys(COMPARISON_NAMES))))
        return chips

    @property
    def cleared(self) -> str:
        """The page with no chip."""
        filters = filter(parameters.is_filter, self.address)
        return self.url(dict.fromkeys([*filters, *LIST_FILTERS, *COMPARISON_NAMES]))

    @property
    def everything(self) -> str:
        """The page with no chip and no range."""
        return self.request.path + addresses.as_suffix({"range": ["all"], "tz": self.address.get("tz", [])})


def in_words(name: str, value: str) -> tuple[str, str]:
    if name == parameters.WITHOUT:
        return "without", value.removeprefix(TAG)
    if name == "outcome":
        return name, OUTCOME_LABELS.get(value, value)
    if name.startswith(TAG):
        return name.removeprefix(TAG), value
    return name.replace("_", " "), value


def instant(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None
