"""The habits of compaction that sessions are replayed under, and what is kept of each."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from analysis.replay.policies import Policy
from analysis.replay.uses import Played
from ingest.call import Tokens
from pricing.rates import Rates

WINDOWS = (100_000, 150_000, 200_000, 300_000, 400_000, 500_000, 600_000, 800_000)
# The whole context of most models. Smaller windows look cheaper still, but few people can work in them.
USUAL_WINDOW = 200_000
NO_WINDOW = 10**9
# No session smaller than this is compacted, for its size or before a break.
SMALLEST = WINDOWS[0]
BREAK = timedelta(hours=1)
# Where the user cannot lengthen the TTL, a pause this long is a break too if the cache expired in it.
SHORT_BREAK = timedelta(minutes=15)
# A compaction must leave no more than this share of the prompt, or the next would follow at once.
MOST_LEFT = 0.8


class Habit(NamedTuple):
    window: int = NO_WINDOW
    before_breaks: bool = False


AS_IT_IS = Habit()
HABITS = (*map(Habit, WINDOWS), Habit(NO_WINDOW, True), Habit(USUAL_WINDOW, True))


@dataclass(slots=True)
class Tally:
    """What a habit changes, against the same calls under the same policy without it. In dollars."""

    saved: float = 0
    # Of `saved`: on calls that the policy rescues from an expiry, what that rescue is no longer worth.
    rescued: float = 0
    # Of `saved`: on the misses that each switch caused. For AS_IT_IS, those misses' whole cost.
    switches: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    # Writing summaries, and caching what follows them.
    overhead: float = 0
    # What one more token in every compacted prompt would cost.
    per_token: float = 0
    # Compacting idle sessions that nobody came back to.
    abandoned: float = 0
    compactions: int = 0


class Key(NamedTuple):
    group: int
    thread: str
    habit: Habit
    policy: Policy


@dataclass
class AppSessions:
    tallies: dict[Key, Tally] = field(default_factory=lambda: defaultdict(Tally))
    # For each kind of switch: its misses, and what they were billed.
    switches: Counter[str] = field(default_factory=Counter)
    switches_usd: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    # For each coding agent: the size of its largest prompt, and that call.
    largest: dict[str | None, tuple[int, Played]] = field(default_factory=dict)
    # Those whose TTL can be set: by thread, and by the TTL that they had.
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    calls_over_the_window: int = 0
    breaks: int = 0


@dataclass(slots=True)
class Tip:
    """The latest call of a branch."""

    played: Played
    own: Tokens
    rates: Rates
    ttl: str
    size: int
    at: datetime
    dropped: dict[Habit, int] = field(default_factory=lambda: dict.fromkeys(HABITS, 0))
    # The size at which the agent last compacted by itself, as it would again under any habit.
    ceiling: int = NO_WINDOW
    # Until the real prompt is this large, no habit compacts.
    quiet_below: int = SMALLEST
    # The read rate, summed over plain hits that are not in the tallies yet.
    reading: float = 0


def tally_for(app: AppSessions, played: Played, habit: Habit, policy: Policy) -> Tally:
    return app.tallies[Key(played.group, played.thread, habit, policy)]
