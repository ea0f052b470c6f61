"""What a compaction does to a coding agent's prompt, as the user's own compactions show it."""

from collections import defaultdict
from statistics import median_low
from typing import NamedTuple

from msgspec import Struct

from analysis.outcomes.threads import COMPACTED_BELOW

# An agent has found its place again this many calls after a compaction.
CALLS_AFTER = 20
# Its usual growth is taken from up to this many calls before, and from no fewer than CALLS_AFTER.
CALLS_BEFORE = 60
# An app with fewer compactions than this also learns from the agent's other apps.
ENOUGH = 3
LONGEST_SUMMARY = 20_000
# A smaller prompt that shrinks is more often side work than a compaction.
SMALLEST_PROMPT = 50_000


class Compaction(Struct, frozen=True):
    """In tokens. The defaults are round figures from real Claude Code logs: see docs/agent-advice.md."""

    # The prompt just afterwards, and the part of it that is still cached.
    after: int = 55_000
    kept: int = 17_000
    summary: int = 12_000
    # Files and results that the agent fetches again.
    read_again: int = 12_000
    # The number of compactions that these are drawn from.
    seen: int = 0

    @property
    def settled(self) -> int:
        return self.after + self.read_again


class Observed(NamedTuple):
    """One real compaction."""

    app: str
    coding_agent: str | None
    kept: int
    # The size of every prompt in its thread, and the position of the first that was compacted.
    prompts: list[int]
    position: int

    @property
    def after(self) -> int:
        return self.prompts[self.position]

    @property
    def is_deep(self) -> bool:
        """Clearing a few old tool results is logged as a compaction too."""
        before = self.prompts[self.position - 1] if self.position else 0
        return before >= SMALLEST_PROMPT and self.after < before * COMPACTED_BELOW

    @property
    def summary(self) -> int | None:
        """What the prompt now has beyond a new session's. A resumed session does not show that."""
        added = self.after - self.prompts[0]
        return min(added, LONGEST_SUMMARY) if added > 0 else None

    @property
    def read_again(self) -> int | None:
        """How much faster than usual the prompt grew afterwards."""
        earlier = self.prompts[max(self.position - CALLS_BEFORE, 0) : self.position]
        later = self.prompts[self.position : self.position + CALLS_AFTER + 1]
        if len(earlier) < CALLS_AFTER or len(later) <= CALLS_AFTER:
            return None
        if earlier[0] > min(earlier) or later[0] > min(later):  # another compaction, or another thread
            return None
        usual = (earlier[-1] - earlier[0]) * CALLS_AFTER // (len(earlier) - 1)
        return later[-1] - later[0] - usual


def typical(observed: list[Observed]) -> Compaction:
    default = Compaction()
    if not observed:
        return default
    after = median_low(one.after for one in observed)
    summaries = [one.summary for one in observed if one.summary is not None]
    read_again = [one.read_again for one in observed if one.read_again is not None]
    return Compaction(
        after=after,
        kept=median_low(one.kept for one in observed),
        summary=median_low(summaries or [min(default.summary, after)]),
        read_again=max(median_low(read_again or [default.read_again]), 0),
        seen=len(observed),
    )


class Compactions:
    """A project's, for each app and coding agent."""

    def __init__(self, observed: list[Observed]) -> None:
        self.by_agent: dict[str | None, list[Observed]] = defaultdict(list)
        for one in observed:
            if one.is_deep:
                self.by_agent[one.coding_agent].append(one)
        self.known: dict[tuple[str, str | None], Compaction] = {}

    def of(self, app: str, coding_agent: str | None) -> Compaction:
        if (app, coding_agent) not in self.known:
            of_agent = self.by_agent[coding_agent]
            own = [one for one in of_agent if one.app == app]
            self.known[app, coding_agent] = typical(own if len(own) >= ENOUGH else of_agent)
        return self.known[app, coding_agent]
