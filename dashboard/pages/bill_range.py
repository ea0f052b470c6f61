"""The range of a page that shows the ledger, which knows only whole UTC days and no filters."""

from dataclasses import dataclass, replace
from datetime import UTC, date
from functools import cached_property
from typing import NamedTuple

from analysis import periods
from bills import sums
from bills.lines import DAY, midnight
from bills.reconciliation.rows import Reconciliation
from dashboard.addresses import RANGE_NAMES
from dashboard.reconciliation import answer
from dashboard.reconciliation.wording import span_in_words
from dashboard.scope import Scope

MOST_MONTHS = 6


class Choice(NamedTuple):
    label: str
    url: str
    is_current: bool


@dataclass
class BillRange:
    scope: Scope
    page: str

    @cached_property
    def extent(self) -> tuple[date, date] | None:
        return sums.extent(self.scope.selection.project.pk)

    @cached_property
    def months(self) -> list[tuple[date, date]]:
        """The first and last day of the ledger's latest months, oldest first."""
        if self.extent is None:
            return []
        first, last = map(midnight, self.extent)
        months = []
        for start in periods.starts(first, last + DAY, "month", UTC):
            months.append((start.date(), periods.following(start, "month", UTC).date() - DAY))
        return months[-MOST_MONTHS:]

    @property
    def is_chosen(self) -> bool:
        return any(name in self.scope.address for name in RANGE_NAMES)

    @cached_property
    def found(self) -> Reconciliation | None:
        """Bills come by the month, so the ledger's latest is shown unless the address has a range."""
        selection = self.scope.selection
        if self.months and not self.is_chosen:
            first, last = self.months[-1]
            selection = replace(selection, start=midnight(first), end=midnight(last + DAY))
        return answer.of_a_range(selection)

    @property
    def phrase(self) -> str:
        days = [row.day for row in self.found.rows] if self.found else []
        if self.found and (self.found.first, self.found.last) in self.months:
            return span_in_words(self.found.first, self.found.last)
        return span_in_words(min(days), max(days)) if days else self.scope.phrase

    @property
    def choices(self) -> list[Choice]:
        is_all = self.is_chosen and self.scope.preset == "all"
        shown = (self.found.first, self.found.last) if self.found and not is_all else None
        choices = []
        for first, last in self.months:
            choices.append(Choice(f"{first:%b %Y}", self.url(self.page, first, last), (first, last) == shown))
        return [*choices, Choice("All", self.scope.url(self.page, range="all"), is_all)]

    def url(self, page: str, first: date, last: date) -> str:
        return self.scope.url(page, **{"from": first, "through": last})
