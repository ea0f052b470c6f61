"""CSV and TSV, with one call in each row."""

import csv
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from types import ModuleType
from typing import Any

from cachemeter_client.logs.lines import MAX_LINE
from ingest.call import Call
from ingest.files import cells, exports
from ingest.files.columns import Path, is_header, read_header
from ingest.files.exports.entry import Entry
from ingest.files.gauge import watched
from ingest.files.reading import Found, NotUsage, Options, completed
from ingest.records import read_record
from ingest.values import Json, Rejected, attempt

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 50
TEXT_IN_USAGE = ("speed", "inference_geo", "search_context_size")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

csv.field_size_limit(MAX_LINE)  # a column that we ignore may hold whole prompts


def read(lines: Iterable[str], options: Options) -> Iterator[Found]:
    if options.growing:
        lines = (line for line in lines if line.endswith(("\n", "\r")))
    return completed(rows(iter(lines), options), options)


def find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, MOST_TITLE_LINES), 1):
        for delimiter in DELIMITERS:
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header(header) or exports.export_with(header):
                return number, delimiter, header
    raise NotUsage("it is not JSON, and has no header row with a column such as input_tokens or prompt_tokens")


def rows(lines: Iterator[str], options: Options) -> Iterator[Found]:
    header_line, delimiter, header = find_header(lines)
    read_one = row_reader(header, delimiter, options)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in watched(reader, options.gauge):
            if any(cell.strip() for cell in row) and row != header:
                result = attempt(read_one, row)
                if result is not None:
                    yield Found(header_line + reader.line_num, result)
    except csv.Error as error:
        raise Rejected(f"line {header_line + reader.line_num:,} is not valid CSV: {error}") from None


def row_reader(header: list[str], delimiter: str, options: Options) -> Callable[[list[str]], Call | None]:
    if export := exports.export_with(header):
        exports.check_header(export, header)
        return partial(read_exported_row, export, header, exports.cells_needed(export, header), delimiter, options)
    paths = read_header(header)
    while paths[-1] is None:
        paths.pop()
    return partial(read_row, paths, len(header), delimiter, options)


def check_width(row: list[str], needed: int, width: int) -> None:
    if len(row) < needed or any(cell.strip() for cell in row[width:]):
        raise Rejected(f"the row has {len(row)} cells, but the header has {width}")


def read_exported_row(
    export: ModuleType, header: list[str], needed: int, delimiter: str, options: Options, row: list[str]
) -> Call | None:
    check_width(row, needed, len(header))
    call: Call | None = export.read(Entry(dict(zip(header, row, strict=False)), options, delimiter))
    return call


def read_row(paths: list[Path | None], width: int, delimiter: str, options: Options, row: list[str]) -> Call:
    needed = max(index for index, path in enumerate(paths, 1) if path and path[0] == "usage")
    check_width(row, needed, width)
    record: Json = {"usage": {}}
    for path, cell in zip(paths, row, strict=False):
        if path and (value := read_cell(cell.strip(), path, delimiter)) is not None:
            holder = record
            for key in path[:-1]:
                holder = holder.setdefault(key, {})
            holder[path[-1]] = value
    if {("timestamp",), ("date",), ("time",)}.intersection(paths):
        written = record.get("timestamp") or " ".join(record[key] for key in ("date", "time") if key in record)
        if not written:
            raise Rejected("timestamp is empty")
        record["timestamp"] = cells.moment(written, options)
    return read_record(record, options.now)


def read_cell(cell: str, path: Path, delimiter: str) -> Any:
    name = path[-1]
    if name.endswith("_ms") or (path[0] == "usage" and name not in TEXT_IN_USAGE):
        return None if cell.lower() in cells.EMPTY else cells.number(cell, name, delimiter)
    if path == ("compacted",):
        return cells.TRUTH.get(cell.lower(), cell or None)
    if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS):
        return cell[1:]  # an export's guard against formulas
    if name in ("id", "request_id"):
        return None if cell.lower() in cells.EMPTY else cells.unrounded(cell, name)
    return cell or None
