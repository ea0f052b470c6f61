"""Exports in CSV."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bills import formats
from bills.lines import Statement
from bills.rows import Columns, Row
from bills.statements import reader_for, statement_of
from ingest.files.columns import squashed
from ingest.files.gauge import TooLarge
from ingest.files.reading import Options
from ingest.files.table import DELIMITERS, MOST_TITLE_LINES
from ingest.values import Rejected

MAX_ROWS = 200_000
MAX_COLUMNS = 100


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def find_header(text: str) -> Header:
    """The first line that an export's reader knows; failing that, the one with the most cells."""
    widest = Header(1, ",", [])
    for number, line in enumerate(islice(io.StringIO(text, newline=""), MOST_TITLE_LINES), 1):
        for delimiter in DELIMITERS:
            try:
                names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            if len(names) > 1 and formats.matching(Columns(names)):
                return Header(number, delimiter, names)
            if len(names) > len(widest.names):
                widest = Header(number, delimiter, names)
    return widest


def read(text: str, options: Options) -> Statement:
    header = find_header(text)
    if len(header.names) > MAX_COLUMNS:
        raise TooLarge(f"it has more than {MAX_COLUMNS} columns")
    reader = reader_for(Columns(header.names))
    keys = [squashed(name) for name in header.names]
    for name, key in zip(header.names, keys, strict=True):
        if key and keys.count(key) > 1:
            raise Rejected(f"two columns hold {name}; remove one")
    rows = list(islice(rows_of(text, header, options), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise TooLarge(f"it has more than {MAX_ROWS:,} rows; export a shorter range")
    return statement_of(reader, without_repeated_calls(rows))


def rows_of(text: str, header: Header, options: Options) -> Iterator[Row]:
    lines = islice(io.StringIO(text, newline=""), header.line, None)
    table = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    is_cut_short = not text.endswith(("\n", "\r"))
    width = len(header.names)
    cells: list[str] = []
    try:
        for cells in table:
            place = f"line {header.line + table.line_num:,}"
            if any(cell.strip() for cell in cells[width:]):
                raise Rejected(f"{place}: the row has {len(cells)} cells, but the header has {width}")
            if any(cell.strip() for cell in cells) and cells != header.names:
                # A spreadsheet may leave out a row's last empty cells.
                padded = cells + [""] * (width - len(cells))
                yield Row(place, dict(zip(header.names, padded, strict=False)), options, header.delimiter)
    except csv.Error as error:
        raise Rejected(f"line {header.line + table.line_num:,} is not valid CSV: {error}") from None
    if is_cut_short and 0 < len(cells) < width and any(cell.strip() for cell in cells):
        raise Rejected(f"{place}: the file ends after {len(cells)} of the row's {width} cells, so it may be cut short")


def without_repeated_calls(rows: list[Row]) -> list[Row]:
    """Two rows of sums can be alike and both be billed, but a call that is listed twice was billed once."""
    by_id = {}
    for row in rows:
        by_id[row.value("generation_id") or row.place] = row
    return list(by_id.values())
