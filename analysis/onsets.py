"""Finds the day or the release with which a figure stepped up or down, if it did so in one step."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

# A step must account for this much of all the figure's variance.
CLEAR = 0.7
# Among fewer days, chance alone often looks like a step.
FEWEST_DAYS = 5


class Point(NamedTuple):
    day: datetime
    release: str | None
    weight: float
    value: float


class Onset(NamedTuple):
    day: datetime | None = None
    release: str | None = None


def onset(points: list[Point], rose: bool) -> Onset:
    """`points` are in the order of their days."""
    points = [point for point in points if point.weight]
    first_days: dict[str | None, datetime] = {}
    for point in points:
        first_days.setdefault(point.release, point.day)
    releases, days = list(first_days), sorted({point.day for point in points})
    release_places = {release: place for place, release in enumerate(releases)}
    day_places = {day: place for place, day in enumerate(days)}
    release_fit, release_place = best_step(points, lambda point: release_places[point.release], rose)
    day_fit, day_place = best_step(points, lambda point: day_places[point.day], rose)
    if release_fit >= max(CLEAR, day_fit - 0.01) and (release := releases[release_place]):
        is_new = first_days[release] > days[0]
        return Onset(first_days[release] if is_new else None, release if is_new or len(days) == 1 else None)
    if day_fit >= CLEAR and len(days) >= FEWEST_DAYS:
        return Onset(days[day_place])
    return Onset()


def best_step(points: list[Point], place_of: Callable[[Point], int], rose: bool) -> tuple[float, int]:
    """The share of the variance that the best step accounts for, and the first place after it."""
    whole = sum(point.weight for point in points)
    if not whole:
        return 0, 0
    mean = sum(point.weight * point.value for point in points) / whole
    variance = sum(point.weight * (point.value - mean) ** 2 for point in points)
    weights: dict[int, float] = defaultdict(float)
    deviations: dict[int, float] = defaultdict(float)
    for point in points:
        weights[place_of(point)] += point.weight
        deviations[place_of(point)] += point.weight * (point.value - mean)
    best = 0.0, 0
    if variance <= whole * mean**2 * 1e-12:  # only rounding
        return best
    weight_before = deviation_before = 0.0
    for place in range(1, len(weights)):
        weight_before += weights[place - 1]
        deviation_before += deviations[place - 1]
        if (deviation_before < 0) == rose and weight_before < whole:
            fit = deviation_before**2 * whole / (weight_before * (whole - weight_before)) / variance
            best = max(best, (fit, place))
    return best
