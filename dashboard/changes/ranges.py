"""Which two periods are compared."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from analysis import periods
from analysis.periods import BUCKET, bucket_of
from dashboard import parameters, spans
from dashboard.scope import DAY, Scope
from ingest.values import EPOCH
from stats.selection import Selection

WEEK = timedelta(days=7)


def earlier_by(moment: datetime, length: timedelta, zone: ZoneInfo) -> datetime:
    """On the zone's clocks, and no earlier than there can be calls."""
    if moment - EPOCH <= length:
        return min(moment, EPOCH)
    return (moment.astimezone(zone) - length).astimezone(UTC)


def of_a_request(selection: Selection, query: parameters.Query, now: datetime) -> tuple[Selection, Selection]:
    """The earlier and the later. The later ends now, and lasts a week, unless the request says otherwise."""
    zone = selection.zone
    end = selection.end or max(bucket_of(now) + BUCKET, selection.start or now)
    start = selection.start or earlier_by(end, WEEK, zone)
    if spans.is_whole_days(start, end, zone):  # as many days, also when the clocks change
        earlier = earlier_by(start, end.astimezone(zone).date() - start.astimezone(zone).date(), zone)
    else:
        earlier = earlier_by(start, end - start, ZoneInfo("UTC"))
    previous = parameters.compared(selection, query) or selection.between(earlier, start)
    return previous, selection.between(start, end)


def of_a_page(scope: Scope) -> tuple[Selection, Selection] | None:
    """The page's range and the period before it. None if there is nothing before it."""
    previous = scope.previous
    if previous is None:
        return None
    start = scope.selection.start or scope.span[0]
    end = scope.selection.end or max(bucket_of(scope.now) + BUCKET if scope.selection.start else scope.span[1], start)
    return previous, scope.selection.between(start, end)


def last_two_weeks(scope: Scope) -> tuple[Selection, Selection] | None:
    """The last seven days that have data in the page's range, and the same hours a week earlier."""
    if scope.extent is None:
        return None
    selection, zone = scope.selection, scope.selection.zone
    first, last = scope.extent
    end = min(periods.ceiling(last, "day", zone), bucket_of(scope.now) + BUCKET)
    end = min(end, selection.end or end)
    start = earlier_by(periods.floor(end - end.resolution, "day", zone), WEEK - DAY, zone)
    if start <= first:
        return None
    previous = selection.between(earlier_by(start, WEEK, zone), earlier_by(end, WEEK, zone))
    return previous, selection.between(start, end)
