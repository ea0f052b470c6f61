"""When faulty calls became more or less common, and whether a release is why. Functions of plain data."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

# Evidence is the logarithm of a likelihood ratio: at 9, two shares fit the calls 8,000 times better than one.
CLEAR_RISE, CLEAR_FALL = 7, 9
# A release is blamed if it explains the calls nearly as well as the best moment does.
NEARLY_AS_WELL = 3.5
FEWEST_HEALTHY_CALLS, SHORTEST_HEALTH = 4, timedelta(minutes=5)
# Of the fault's rise over the usual share, healthy calls may keep this much.
REMNANT = 0.2
# A fault that hits fewer calls than this share can skip a whole busy session, however many calls that has.
RARE = 0.1


class Minute(NamedTuple):
    """One release's calls in one minute."""

    first_at: datetime
    release: str
    calls: int = 0
    faulty: int = 0
    # Without those that missed for another reason, which say nothing about this fault.
    telling: int = 0
    usd: Decimal = Decimal(0)
    first_faulty_at: datetime | None = None


class Count(NamedTuple):
    calls: int = 0
    faulty: int = 0

    @classmethod
    def of(cls, minutes: Iterable[Minute]) -> "Count":
        count = cls()
        for minute in minutes:
            count = count.plus(cls(minute.telling, minute.faulty))
        return count

    @property
    def share(self) -> float:
        return self.faulty / self.calls if self.calls else 0

    def plus(self, other: "Count") -> "Count":
        return Count(self.calls + other.calls, self.faulty + other.faulty)

    def less(self, part: "Count") -> "Count":
        return Count(self.calls - part.calls, self.faulty - part.faulty)

    def log_likelihood(self) -> float:
        return sum(part * math.log(part / self.calls) for part in (self.faulty, self.calls - self.faulty) if part)


class Onset(NamedTuple):
    since: datetime
    release: str
    # The calls that show what is usual. There are none if the fault is as old as the calls.
    usual: list[Minute]


def evidence(better: Count, worse: Count) -> float:
    """That the second calls are more often faulty. None, unless their odds are twice the first's."""
    if worse.faulty * (better.calls - better.faulty) <= 2 * better.faulty * (worse.calls - worse.faulty):
        return 0
    return better.log_likelihood() + worse.log_likelihood() - better.plus(worse).log_likelihood()


def splits(minutes: list[Minute]) -> Iterator[tuple[int, Count, Count]]:
    """Each place in the list, with the calls before it and those from it on."""
    whole, before = Count.of(minutes), Count()
    for place, minute in enumerate(minutes):
        yield place, before, whole.less(before)
        before = before.plus(Count.of([minute]))


def best_rise(minutes: list[Minute]) -> tuple[float, int]:
    """The evidence for it, and its place."""
    return max(((evidence(before, after), place) for place, before, after in splits(minutes)), default=(0, 0))


def first_faulty_at(minutes: Iterable[Minute]) -> datetime:
    return min(minute.first_faulty_at for minute in minutes if minute.first_faulty_at)


def onset(minutes: list[Minute], is_sudden: bool) -> Onset:
    """Some calls must be faulty. Unless the fault is known to be sudden, it may be one more of a row of bursts."""
    by_time, place = best_rise(minutes)
    before, after = minutes[:place], minutes[place:]
    by_release, blamed = worst_releases(minutes, after if by_time else minutes)
    is_new = is_sudden or not has_burst_like(before, Count.of(after))
    if is_new and by_release >= max(CLEAR_RISE, by_time - NEARLY_AS_WELL):
        since = first_faulty_at(minute for minute in minutes if minute.release in blamed)
        return Onset(since, blamed[0], [minute for minute in minutes if minute.release not in blamed])
    if is_new and by_time > (0 if is_sudden else CLEAR_RISE):
        return Onset(first_faulty_at(after), "", before)
    return Onset(first_faulty_at(minutes), "", [])


def worst_releases(minutes: list[Minute], latest: list[Minute]) -> tuple[float, list[str]]:
    """One release, or one and all that followed it. They must have most of the latest faulty calls."""
    counts: dict[str, Count] = defaultdict(Count)
    latest_faulty: dict[str, int] = defaultdict(int)
    for minute in minutes:
        counts[minute.release] = counts[minute.release].plus(Count.of([minute]))
    for minute in latest:
        latest_faulty[minute.release] += minute.faulty
    releases, whole, needed = list(counts), Count.of(minutes), Count.of(latest).faulty / 2
    best, blamed = 0.0, slice(0)
    onwards, latest_onwards = Count(), 0
    for place, release in reversed(list(enumerate(releases))):
        onwards = onwards.plus(counts[release])
        latest_onwards += latest_faulty[release]
        choices = [
            (counts[release], latest_faulty[release], slice(place, place + 1)),
            (onwards, latest_onwards, slice(place, None)),
        ]
        for count, faulty_lately, span in choices:
            found = evidence(whole.less(count), count)
            if release and counts[release].faulty and faulty_lately >= needed and found > best:
                best, blamed = found, span
    return best, releases[blamed]


def has_burst_like(minutes: list[Minute], burst: Count) -> bool:
    """Whether as many calls in a row once had nearly as many faulty ones."""
    window, start = Count(), 0
    for minute in minutes:
        window = window.plus(Count.of([minute]))
        while start < len(minutes) and window.calls - minutes[start].telling >= max(burst.calls, 1):
            window = window.less(Count.of([minutes[start]]))
            start += 1
        if window.faulty >= 0.7 * burst.faulty:
            return True
    return False


def longest_lull(minutes: list[Minute], tolerated_share: float) -> int:
    """The most healthy calls in a row that faulty ones have followed."""
    longest = lull = 0
    for minute in minutes:
        if minute.faulty > tolerated_share * minute.telling:
            longest, lull = max(longest, lull), 0
        else:
            lull += minute.telling
    return longest


def healthy_share(usual_share: float, faulty: Count) -> float:
    return usual_share + REMNANT * (faulty.share - usual_share)


def split_off_healthy(minutes: list[Minute], usual_share: float) -> tuple[list[Minute], list[Minute]]:
    """`minutes` start with the fault. Gives its minutes, and any at the end that are clearly back to usual."""
    best, start = float(CLEAR_FALL), len(minutes)
    for place, before, after in splits(minutes):
        found = evidence(after, before)
        if after.calls >= FEWEST_HEALTHY_CALLS and after.share <= healthy_share(usual_share, before) and found > best:
            best, start = found, place
    return minutes[:start], minutes[start:]


def recovery(minutes: list[Minute], usual_share: float, now: datetime) -> datetime | None:
    """When the healthy calls began, if they show that the fault is over."""
    faulty, healthy = split_off_healthy(minutes, usual_share)
    if not healthy or now - healthy[0].first_at < SHORTEST_HEALTH:
        return None
    if best_rise(healthy)[0] > NEARLY_AS_WELL:  # it is coming back
        return None
    is_a_new_release = healthy[-1].release not in {minute.release for minute in faulty}
    if is_a_new_release or not could_be_a_lull(faulty, healthy, usual_share):
        return healthy[0].first_at
    return None


def could_be_a_lull(faulty: list[Minute], healthy: list[Minute], usual_share: float) -> bool:
    """A fault that comes and goes has stayed away before."""
    count = Count.of(faulty)
    if Count.of(healthy).calls <= 2 * longest_lull(faulty, healthy_share(usual_share, count)):
        return True
    times = [minute.first_at for minute in faulty if minute.faulty]
    longest_pause = max((later - earlier for earlier, later in pairwise(times)), default=timedelta(0))
    return count.share < RARE and healthy[-1].first_at - healthy[0].first_at <= longest_pause
