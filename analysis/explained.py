from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from analysis.doubts import Doubt, doubts_of
from analysis.outcomes.kinds import Verdict
from analysis.places.finding import places_of
from analysis.places.place import Place
from ingest.call import Call
from pricing.book import Model
from pricing.cost import Cost


@dataclass
class Explained:
    """A call with its cost and outcome, for lists, timelines, exports and replay."""

    call: Call
    model: Model
    cost: Cost
    # None while the call waits for the worker.
    verdict: Verdict | None
    # Only for a change that fingerprints may be able to place.
    compared_with: Call | None = None

    @cached_property
    def places(self) -> list[Place]:
        """Where the prompt changed."""
        if not (self.verdict and self.verdict.changed and self.compared_with):
            return []
        return places_of(self.verdict.changed, self.compared_with, self.call)

    @property
    def doubts(self) -> list[Doubt]:
        return doubts_of(self.call, self.model, self.verdict, None if self.cost.unpriced else self.cost.usd)

    @property
    def savings_usd(self) -> Decimal | None:
        cost, uncached = self.cost.usd, self.cost.uncached_usd
        if cost is None or uncached is None:
            return None
        return uncached - cost
