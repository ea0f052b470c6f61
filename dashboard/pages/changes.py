"""The overview's section on why the bill changed."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from dashboard import addresses
from dashboard.changes import ranges, wording
from dashboard.changes.bars import Bar
from dashboard.charts.changes import waterfall
from dashboard.charts.figure import Figure
from dashboard.parameters import COMPARISON_NAMES
from dashboard.scope import Scope
from stats.changes import Change, Period
from stats.movers import Mover, movers_of

MOST_MOVERS = 6
# What Explore groups by to show each effect.
EXPLORED_BY = {
    "volume": "app",
    "model_mix": "app,model",
    "prompt_size": "app,prompt_size",
    "output_size": "app,release",
    "caching": "app,outcome",
    "prices": "provider,model",
}


@dataclass
class Section:
    scope: Scope
    change: Change
    # Whether it has the last week of a range with nothing before it, and not the range itself.
    is_last_week: bool

    @classmethod
    def of(cls, scope: Scope) -> "Section | None":
        """None where there is nothing to compare."""
        own = ranges.of_a_page(scope)
        compared = own or ranges.last_two_weeks(scope)
        if compared is None:
            return None
        previous, current = compared
        until = current.end
        if scope.extent and until and scope.extent[1] <= until:  # the same calls, with today from the rollup
            current = current.between(current.start, None)
        return cls(scope, Change.between(previous, current, until), is_last_week=own is None)

    @property
    def has_costs(self) -> bool:
        """A week that the reader did not ask for says nothing beside an empty one."""
        if self.is_last_week and not self.change.previous.cost_usd:
            return False
        return bool(self.change.previous.cost_usd or self.change.current.cost_usd)

    @cached_property
    def movers(self) -> list[Mover]:
        return movers_of(self.change)

    def url(self, page: str, period: Period, **changes: Any) -> str:
        zone = period.selection.zone
        during = {"from": period.start.astimezone(zone).isoformat(), "to": period.end.astimezone(zone).isoformat()}
        return self.scope.url(page, **during, **dict.fromkeys(COMPARISON_NAMES), **changes)

    def calls_url(self, mover: Mover) -> str:
        """The later calls; or the earlier ones, where the change is that they are gone."""
        is_gone = not mover.after.total.calls or (mover.cause and mover.usd < 0)
        narrowed = {"app": mover.app}
        if mover.cause:
            narrowed["outcome"] = mover.cause
        elif mover.model:
            narrowed["model"] = mover.model.model
        return self.url("calls", self.change.previous if is_gone else self.change.current, **narrowed)

    @property
    def headline(self) -> str:
        return wording.headline(self.change)

    @property
    def explanation(self) -> list[tuple[str, str | None]]:
        """Each part's text, and its link if it is an amount."""
        parts = wording.explanation(self.change, self.movers)
        return [(part.text, self.calls_url(part.mover) if part.mover else None) for part in parts]

    @cached_property
    def periods(self) -> list[dict[str, Any]]:
        return [
            {"usd": period.cost_usd, "span": wording.span_of(period), "url": self.url("calls", period)}
            for period in (self.change.previous, self.change.current)
        ]

    @property
    def caveats(self) -> list[str]:
        return wording.caveats(self.change, self.scope.extent and self.scope.extent[0])

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The largest movers, and the sum of the others."""
        rows: list[dict[str, Any]] = []
        for mover in self.movers[:MOST_MOVERS]:
            label = wording.LABELS[mover.effect]
            rows.append({"app": mover.app, "effect": label, "usd": mover.usd, "url": self.calls_url(mover)})
        if rest := self.movers[MOST_MOVERS:]:
            rows.append({"app": f"({len(rest):,} more)", "usd": sum((mover.usd for mover in rest), Decimal(0))})
        return rows

    @property
    def chart(self) -> Figure:
        change = self.change
        steps = []
        for effect, usd in change.effects._asdict().items():
            url = self.url("explore", change.current, group_by=EXPLORED_BY[effect])
            steps.append(Bar(wording.LABELS[effect], usd, url))
        before, after = self.periods
        return waterfall(Bar("Before", before["usd"], before["url"]), steps, Bar("After", after["usd"], after["url"]))

    @property
    def fields(self) -> list[tuple[str, str]]:
        """For the form that chooses the earlier period."""
        address = addresses.changed(self.scope.address, dict.fromkeys(COMPARISON_NAMES))
        if self.is_last_week:
            current = self.change.current
            address = addresses.changed(address, {"from": current.start.isoformat(), "to": current.end.isoformat()})
        return addresses.as_fields(address)
