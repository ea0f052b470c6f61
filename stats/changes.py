"""Why the bill changed: two periods' calls, and the difference in their cost by app and by cause."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal, localcontext
from functools import cache, cached_property

from analysis import effects
from analysis.effects import EXACT, ByModel, Effects, Split
from analysis.totals import Summary, Totals
from analysis.usage import ModelName, Usage
from pricing.listing import Listing, listing
from pricing.loading import price_book
from stats.query import Groups, Query, exact_range
from stats.selection import Selection
from stats.summaries import ROW_MEASURES


def groups_of(selection: Selection) -> Groups:
    return Query(selection, ("app", "provider", "model", "outcome"), measures=ROW_MEASURES).run()


@dataclass
class Period:
    """Its totals have only ROW_MEASURES."""

    selection: Selection
    summary: Summary = field(default_factory=Summary)
    by_app: dict[str, Summary] = field(default_factory=dict)
    usage: dict[str, ByModel] = field(default_factory=dict)
    # For a period that is still running: how far it has come. Its selection goes on, so that the rollup can answer.
    until: datetime | None = None

    @classmethod
    def of(cls, selection: Selection) -> "Period":
        period = cls(selection)
        for (app, provider, model, outcome), totals in groups_of(selection).items():
            period.add(app, ModelName(provider, model), outcome, totals)
        return period

    def add(self, app: str, name: ModelName, outcome: str, totals: Totals) -> None:
        with localcontext(EXACT):
            self.summary.add(outcome, totals)
            self.by_app.setdefault(app, Summary()).add(outcome, totals)
            self.usage.setdefault(app, {}).setdefault(name, Usage()).add(outcome, totals)

    @property
    def cost_usd(self) -> Decimal:
        with localcontext(EXACT):
            return self.summary.total.cost_usd

    @property
    def start(self) -> datetime:
        return self.selection.start or exact_range(self.selection)[0]

    @property
    def end(self) -> datetime:
        return self.until or self.selection.end or exact_range(self.selection)[1]


@dataclass
class Change:
    previous: Period
    current: Period

    @classmethod
    def between(cls, previous: Selection, current: Selection, until: datetime | None = None) -> "Change":
        return cls(Period.of(previous), replace(Period.of(current), until=until))

    @cached_property
    def splits(self) -> dict[str, Split]:
        """App by app, so that one app's growth is not read as another's change of model."""
        moments = []
        for period in (self.previous, self.current):
            moments += [period.start, period.end - datetime.resolution]
        book = cache(lambda: price_book(self.current.selection.project))

        @cache
        def listing_of(name: ModelName) -> Listing:
            return listing(book().model_named(name.provider, name.model), moments)

        before, after = self.previous.usage, self.current.usage
        apps = sorted(before.keys() | after.keys())
        return {app: effects.split(before.get(app, {}), after.get(app, {}), listing_of) for app in apps}

    @cached_property
    def effects(self) -> Effects:
        return effects.sum_of(split.effects for split in self.splits.values())

    @property
    def difference(self) -> Decimal:
        return self.effects.total
