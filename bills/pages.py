"""The pages that the providers' APIs answer with, as JSON."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from bills.lines import Statement, Sums
from bills.rows import Columns, Row
from bills.statements import Idle, checked, reader_for, statement_of
from ingest.files.reading import Options
from ingest.values import Json, Rejected, dig, fields, wrong

DECODER = json.JSONDecoder(parse_float=Decimal)
SPACE = re.compile(r"\s*")
# Anthropic's analytics API nests a row's fields in these. Its older reports have the same names side by side.
SECTIONS = ("group", "usage", "cost")


def documents(text: str) -> Iterator[Any]:
    """One, or several in a row, as a loop over the pages leaves them."""
    text = text.rstrip()
    position = 0
    while position < len(text):
        space = SPACE.match(text, position)
        try:
            document, position = DECODER.raw_decode(text, space.end() if space else position)
        except RecursionError:
            raise Rejected("the JSON is nested too deeply") from None
        except (ValueError, ArithmeticError) as error:
            raise Rejected(f"not valid JSON: {error}") from None
        yield document


def read(text: str, options: Options) -> list[Statement]:
    """One statement for each answer: a page and those that it says will follow."""
    statements = []
    for answer in answers(pages_in(text)):
        try:
            statements.append(statement_from(answer, options))
        except Idle:
            continue
    if not statements:
        raise Idle
    return statements


def pages_in(text: str) -> list[Json]:
    """A list of an answer's items without their pages, as an SDK gives them, is one page."""
    pages, items = [], []
    for document in documents(text):
        for entry in document if isinstance(document, list) else [document]:
            if isinstance(dig(entry, "data"), list):
                pages.append(entry)
            else:
                items.append(entry)
    return [*pages, {"data": items}] if items else pages


def answers(pages: list[Json]) -> list[list[Json]]:
    found: list[list[Json]] = []
    for page in pages:
        if found and page in found[-1]:
            continue
        if found and found[-1][-1].get("has_more") and continues(found[-1], page):
            found[-1].append(page)
        else:
            found.append([page])
    return found


def continues(answer: list[Json], page: Json) -> bool:
    """A page of another query may follow one whose own next page was never saved."""
    if page.get("data_refreshed_at") != answer[0].get("data_refreshed_at"):
        return False
    if page.get("next_page") and any(page["next_page"] == earlier.get("next_page") for earlier in answer):
        return False
    starts = [dig(item, "start_time") or dig(item, "starting_at") for item in answer[-1]["data"] + page["data"]]
    if not page["data"] or not answer[-1]["data"] or dig(page["data"][0], "group") is not None:
        return True
    # Buckets come oldest first.
    return starts == sorted(starts, key=str)


def statement_from(pages: list[Json], options: Options) -> Statement:
    rows, idle, groups = [], [], []
    items = chain.from_iterable(page["data"] for page in pages)
    for number, item in enumerate(items, 1):
        item = fields(item, f"item {number:,}").data
        if "results" not in item:
            rows.append(Row(f"row {number:,}", flattened(item), options))
            if isinstance(item.get("group"), dict):
                groups.append(group_of(item))
        elif results := rows_of_bucket(f"bucket {number:,}", item, options):
            rows += results
        else:
            idle.append(idle_bucket(Row(f"bucket {number:,}", item, options)))
    if not rows:
        raise Idle
    reader = reader_for(Columns({name for row in rows for name in row.fields}))
    is_paged_by_rows = len(groups) == len(rows)
    statement = statement_of(reader, rows, groups if is_paged_by_rows else None)
    statement.lines += idle
    statement.has_more = bool(pages[-1].get("has_more"))
    if is_paged_by_rows:
        first = statement.lines[0]
        statement.snapshot = (
            f"{json.dumps(pages[0].get('data_refreshed_at'), default=str)}, by {first.end - first.start}"
        )
        # Only here does the default workspace have an id, so these ids cannot be matched with the older reports'.
        statement.workspace_column = statement.workspace_column and f"group.{statement.workspace_column}"
    return statement


def rows_of_bucket(place: str, bucket: Json, options: Options) -> list[Row]:
    if not isinstance(bucket["results"], list):
        raise wrong(f"{place}: results", "a list", bucket["results"])
    times = {name: value for name, value in bucket.items() if name != "results"}
    rows = []
    for number, result in enumerate(bucket["results"], 1):
        its_place = f"{place}, result {number:,}"
        rows.append(Row(its_place, times | flattened(fields(result, its_place).data), options))
    return rows


def idle_bucket(row: Row) -> Sums:
    start, end = ("starting_at", "ending_at") if row.value("starting_at") else ("start_time", "end_time")
    try:
        return checked(Sums(row.time(start), row.time(end)))
    except Rejected as error:
        raise Rejected(f"{row.place}: {error}") from None


def flattened(item: Json) -> Json:
    flat = {}
    for name, value in item.items():
        if name in SECTIONS and isinstance(value, dict):
            flat.update(value)
        else:
            flat[name] = value
    for name, value in list(flat.items()):
        if isinstance(value, dict):
            flat.update({f"{name}.{inner}": entry for inner, entry in value.items()})
    return flat


def group_of(item: Json) -> dict[str, str]:
    stated = {name: value for name, value in item["group"].items() if value is not None}
    return {json.dumps(name): json.dumps(value, sort_keys=True, default=str) for name, value in stated.items()}
