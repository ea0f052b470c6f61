"""OpenAI's costs, from its API or its dashboard. Amounts are dollars. A line for input leaves out the cache."""

import re

from bills.lines import TOKENS, Report, Sums
from bills.rows import MAX_TOKENS, Columns, Row
from ingest.billing import PRICED_TIERS
from ingest.call import MODALITIES
from ingest.files.columns import squashed

NAME = "OpenAI's costs"
PROVIDER = "openai"
REQUIRED = ("start_time", "end_time", "amount_value")
WORKSPACES = ("project_id", "organization_id")

# As in "priority | gpt-5.4, cached input, long context" and "gpt-audio audio, output".
LINE_ITEM = re.compile(r"(?:.+?\| *)?(?P<model>[^\s,]+)(?: (?P<medium>text|audio|image))?(?:, *(?P<rest>.+))?")
# The first that matches a token type, or the words after a line item's model.
TOKEN_CLASSES = {"write": r"cache.writ", "read": r"cached|cache.read", "fresh": r"\binput", "output": r"\boutput"}
ALL_CLASSES = "total"
# For a line item that is a model's name alone. Others, such as whisper-1, are sold by the minute or the image.
SOLD_BY_THE_TOKEN = re.compile(r"(chat)?gpt-|o\d")
# These are sold by the token, but are not a bill for calls.
OTHER_SERVICES = re.compile(r"scale.tier|training|capacity|web.search")
TOKENS_PER_UNIT = {"tokens": 1, "1000_tokens": 1000}


def matches(columns: Columns) -> bool:
    if columns.has("amount_value", "amount_currency"):
        return True
    return columns.has("start_time") and columns.has("line_item")


def report(row: Row) -> Report | None:
    return None if is_idle(row) else Report.COST


def is_idle(row: Row) -> bool:
    if not row.delimiter:  # the API's amount is optional
        return row.fields.get(squashed("amount_value")) is None
    return all(row.value(name) is None for name in ("amount_value", "amount_currency", "line_item"))


def read(row: Row) -> Sums:
    line = Sums(row.time("start_time"), row.time("end_time"))
    if is_idle(row):
        return line
    row.check_currency("amount_currency")
    line.usd = row.amount("amount_value")
    name = row.text("line_item")
    item = LINE_ITEM.fullmatch(name.lower())
    token_class = token_class_of(row, item)
    if token_class is None:
        line.model = "" if name else row.text("model")
        line.charge = name or ("credit" if line.usd < 0 else "")
        return line

    line.charge = TOKENS
    line.model = item["model"] if item else row.text("model")
    line.tier = next((tier for tier in PRICED_TIERS if re.search(rf"(?<![\w-]){tier}\b", name.lower())), "default")
    line.long_context = "long context" in name.lower()
    if token_class != ALL_CLASSES:
        add_quantity(line, row, token_class, item["medium"] if item else None)
    return line


def token_class_of(row: Row, item: re.Match[str] | None) -> str | None:
    """None for a charge that is not for a model's tokens."""
    if OTHER_SERVICES.search(row.text("line_item").lower()):
        return None
    if item is None and not row.text("model"):
        return None
    words = row.text("token_type").lower() or (item and item["rest"]) or ""
    for token_class, pattern in TOKEN_CLASSES.items():
        if re.search(pattern, words):
            return token_class
    if item and "embedding" in item["model"]:
        return "fresh"
    if words == ALL_CLASSES or (item and not words and SOLD_BY_THE_TOKEN.match(item["model"])):
        return ALL_CLASSES
    return None


def add_quantity(line: Sums, row: Row, token_class: str, medium: str | None) -> None:
    unit = TOKENS_PER_UNIT.get(row.text("quantity_unit"))
    if unit is None or row.value("quantity") is None or line.usd < 0:
        return
    count = row.count("quantity") if unit == 1 else min(round(row.amount("quantity") * unit), MAX_TOKENS)
    setattr(line, token_class, count)
    if f"{medium}_{token_class}" in MODALITIES:
        setattr(line, f"{medium}_{token_class}", count)
    if token_class == "write" and "12h" in row.text("token_type") + row.text("line_item"):
        line.write_12h = count
