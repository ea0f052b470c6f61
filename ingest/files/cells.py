"""Numbers and dates as spreadsheets write them."""

import re
from datetime import datetime, tzinfo
from typing import Any

from dateutil import parser, tz

from ingest.files.reading import Options
from ingest.values import Rejected, describe, wrong

GROUPED = re.compile(r"([1-9]\d{0,2}(?:([,.'’\s])(?:\d{2}\2)*\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
PLAIN = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
ROUNDED = re.compile(r"\d(?:[.,]\d{1,9})?E\+\d\d")
DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")
IMPOSSIBLE_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?[+-](?:\d\d:?[6-9]\d|(?:1[5-9]|2\d)(?::?\d\d)?)$")
# Smaller numbers are a spreadsheet's day numbers, or not times at all.
EARLIEST_UNIX = 1e9
EMPTY = ("", "null", "none", "nan", "n/a", "na", "-", "\\n")
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def number(cell: str, name: str, delimiter: str) -> Any:
    """A cell that is no number is returned as it is, for the record's checks to refuse by name."""
    if cell.isdecimal() and len(cell) < 20:
        return int(cell)
    if grouped := GROUPED.fullmatch(cell):
        if delimiter == "," and re.fullmatch(r"\d+\.000", cell):
            raise Rejected(f"{name} is {cell}, which could be {cell[:-4]} or {cell[:-4]}000; write it plainly")
        return float(re.sub(r"\D", "", grouped[1]) + "." + (grouped[3] or "0"))
    return float(cell.replace(",", ".")) if PLAIN.fullmatch(cell) else cell


def unrounded(cell: str, name: str) -> str:
    if ROUNDED.fullmatch(cell):
        raise Rejected(f"{name} is {cell}: a spreadsheet has rounded it; format the column as text")
    return cell


def moment(cell: str, options: Options) -> Any:
    if not isinstance(unix := number(unrounded(cell, "timestamp"), "timestamp", ""), str) and len(cell) != 8:
        if 0 < unix < EARLIEST_UNIX:
            raise Rejected(f"timestamp is {cell}, which may be a spreadsheet's day number; format it as a date")
        return unix
    try:
        parsed = datetime.fromisoformat(cell)
    except ValueError:
        parsed = written_date(cell, options.date_order)
    if IMPOSSIBLE_OFFSET.search(cell):
        raise wrong("timestamp", "a time whose offset is within 14 hours, with under 60 minutes", cell)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=options.zone)).isoformat()


def written_date(cell: str, order: str | None) -> datetime:
    day_first = False
    found = DAY_OR_MONTH_FIRST.search(cell)
    if found and not re.match(r"\d{4}", cell):
        first, second = int(found[1]), int(found[3])
        if order is None and found[2] != "." and first != second and max(first, second) <= 12:
            raise Rejected(
                f"timestamp {describe(cell)} is ambiguous: the day or the month could be first; "
                "choose the date order (--date-order, or on the upload page), or write dates as 2026-11-03"
            )
        if order and (second if order == "dmy" else first) > 12:
            raise Rejected(f"timestamp {describe(cell)} is not in the date order {order}")
        day_first = order != "mdy"
    # dateutil would read "GMT+2" the POSIX way, as two hours behind.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", cell)
    try:
        # It also fills in what is missing, so a whole date is one that two defaults agree on.
        one, other = (
            parser.parse(text, dayfirst=day_first, default=datetime(year, month, month), tzinfos=zone)  # noqa: DTZ001
            for year, month in ((2000, 1), (2004, 3))
        )
        one.utcoffset()  # raises for an offset of a day or more
    except (ValueError, ArithmeticError):
        one, other = datetime.min, datetime.max  # noqa: DTZ901
    if one != other:
        raise wrong("timestamp", "a whole date, with UTC or an offset if it has a zone", cell)
    return one


def zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is None and name:
        raise ValueError(f"{name} can mean several zones")
    return None if offset is None else tz.tzoffset(None, offset)
