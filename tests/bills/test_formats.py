import gzip
import io
import json
from decimal import Decimal

import pytest

from bills.files import is_bill, read_bill
from bills.formats.console_cost import model_id
from bills.models import Export
from ingest.call import Tokens
from ingest.files.reading import Options
from ingest.values import Rejected
from tests.bills import ledgers
from tests.bills.ledgers import EXPORTS, add, entries, openai_bucket, openai_cost, page, sample
from tests.support.api import record

ANTHROPIC = Tokens(1500, 3_100_000_000, 34_500, 8000, {"5m": 30_000, "1h": 4500})
ROUTED = [(13, "claude-sonnet-4-6", None, None, None, Tokens(2500, 8000, 0, 150))]
# Day, model, tier, region, long context, tokens.
USAGE = {
    "console_usage.csv": [
        (13, "claude-sonnet-4-6", "batch", "us", True, Tokens(250_001, 0, 0, 40)),
        (13, "claude-sonnet-4-6", None, None, False, ANTHROPIC),
        (14, "claude-3-5-haiku", None, None, False, Tokens(81, 0, 0, 19)),
    ],
    "analytics_usage.json": [(13, "claude-opus-4-6", "fast", "us", None, ANTHROPIC)],
    "legacy_usage.json": [(13, "claude-opus-4-6", "batch", None, True, ANTHROPIC)],
    "openai_usage.csv": [
        (13, "gpt-5.4", "batch", None, None, Tokens(500, 0, 0, 70)),
        (13, "gpt-5.4", None, None, None, Tokens(10_200, 40_000, 9000, 1200, {"12h": 2000})),
        (13, "gpt-audio", "flex", None, None, Tokens(90, 0, 0, 10)),
    ],
    "openai_usage.json": [
        (13, "gpt-5.4", None, None, None, Tokens(10_200, 40_000, 9000, 1200, {"30m": 7000, "12h": 2000}))
    ],
    "openai_costs.csv": [(13, "gpt-5.4", None, None, False, Tokens(10_200))],
    "openrouter_activity.json": ROUTED,
    "openrouter_calls.csv": ROUTED,
}
DOLLARS = {
    "console_cost.csv": {
        (13, "claude-sonnet-4-6"): "1837.47",
        (13, "web search"): "0.02",
        (14, "claude-3-5-haiku"): "3.98",
        (14, "credit"): "-2.50",
    },
    "analytics_cost.json": {(13, "claude-opus-4-6"): "412.80123456", (13, "code execution"): "0.05"},
    "legacy_cost.json": {(13, "claude-opus-4-6"): "1.2345", (13, "web search"): "0.02"},
    "openai_costs.csv": {(13, "gpt-5.4"): "0.0255", (13, "web search tool calls"): "1.5"},
    "openai_costs.json": {(13, "gpt-5.4"): "0.3", (13, "whisper"): "0.006"},
    "openrouter_activity.json": {(13, "claude-sonnet-4-6"): "0.033345"},
    "openrouter_calls.csv": {(13, "claude-sonnet-4-6"): "0.033345"},
}


def read(export):
    data = export if isinstance(export, bytes) else (export if isinstance(export, str) else json.dumps(export)).encode()
    [statement] = read_bill(io.BytesIO(data), Options())
    return statement.lines


@pytest.mark.parametrize("name", sorted(path.name for path in EXPORTS.iterdir()))
def test_each_export_gives_its_tokens_and_dollars(api, name):
    add(api.project, sample(name))
    usage, dollars = [], {}
    for entry in entries(api.project):
        for part in entry.usage:
            usage.append((entry.day.day, entry.model, part.tier, part.region, part.long_context, part.tokens))
        for what, usd in {entry.model: entry.usd, **entry.charges}.items():
            if usd:
                dollars[entry.day.day, what] = usd
        assert (entry.usd is None) == (name not in DOLLARS)
    assert usage == USAGE.get(name, [])
    assert dollars == {what: Decimal(usd) for what, usd in DOLLARS.get(name, {}).items()}
    assert is_bill(sample(name).encode()) == (name != "openrouter_calls.csv")
    assert api.get("summary")["calls"] == 0


@pytest.mark.parametrize(
    ("shown", "model"),
    [
        ("Claude Opus 5.5", "claude-opus-5-5"),
        ("Claude Haiku 3", "claude-3-haiku"),
        ("Claude 3.5 Sonnet 2024-10-22", "claude-3-5-sonnet-2024-10-22"),
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5-20250929"),
    ],
)
def test_the_consoles_names_become_ids(shown, model):
    assert model_id(shown) == model


@pytest.mark.parametrize(
    ("line_item", "expected"),
    [
        ("gpt-6.3-astra, input_tokens", ("gpt-6.3-astra", "default", False, "tokens", 7, 0, 0)),
        ("priority | gpt-5.4, cached input, long context", ("gpt-5.4", "priority", True, "tokens", 0, 7, 0)),
        ("batch api | gpt-5.6-terra, cache writes", ("gpt-5.6-terra", "batch", False, "tokens", 0, 0, 7)),
        ("gpt-image-1 text, input", ("gpt-image-1", "default", False, "tokens", 7, 0, 0)),
        ("text-embedding-3-small", ("text-embedding-3-small", "default", False, "tokens", 7, 0, 0)),
        ("assistants api | file search", ("", "", None, "assistants api | file search", 0, 0, 0)),
        ("scale tier | gpt-5.4, input", ("", "", None, "scale tier | gpt-5.4, input", 0, 0, 0)),
        ("gpt-4o-2024-08-06", ("gpt-4o-2024-08-06", "default", False, "tokens", 0, 0, 0)),
        ("whisper-1", ("", "", None, "whisper-1", 0, 0, 0)),
        (None, ("", "", None, "", 0, 0, 0)),
    ],
)
def test_openais_line_items(line_item, expected):
    [line] = read(page(openai_bucket(3, openai_cost("1.25", line_item, quantity=7, quantity_unit="tokens"))))
    assert (line.model, line.tier, line.long_context, line.charge, line.fresh, line.read, line.write) == expected
    assert line.usd == Decimal("1.25")


def test_what_an_export_may_leave_empty(api):
    no_amount = openai_cost(None, "gpt-5.4, output")
    assert [line.usd for line in read(page(openai_bucket(3, no_amount, openai_cost(2, "gpt-5.4, input"))))] == [0, 2]
    assert read(ledgers.console(("03", "--")))[0].fresh == 0
    assert read("usage_date_utc,model,cost_usd\n2026-11-03,Claude Opus 5,--\n")[0].usd == 0
    idle = "start_time,end_time,start_time_iso,end_time_iso\n1793664000,1793750400,2026-11-03,2026-11-04\n"
    assert add(api.project, idle) == "Skipped: it has no usage and no cost."


def test_openais_costs_tell_which_tokens_were_in_long_prompts(api):
    counted = {"quantity_unit": "tokens"}
    short = openai_cost(1, "gpt-5.4, input", quantity=400, **counted)
    long = openai_cost(3, "gpt-5.4, input, long context", quantity=600, **counted)
    add(api.project, page(openai_bucket(3, short, long)))
    add(api.project, page(openai_bucket(3, ledgers.openai_usage(1000))))
    [entry] = entries(api.project)
    assert [(part.long_context, part.tokens.fresh) for part in entry.usage] == [(False, 400), (True, 600)]


@pytest.mark.parametrize(
    ("delimiter", "cell", "usd"),
    [
        (",", '"$1,837.25"', "1837.25"),
        (",", "(2.50)", "-2.5"),
        (",", "1.234", "1.234"),
        (";", "1.837,25", "1837.25"),
        (";", "1 837,25", "1837.25"),
        (";", "1,234", "1.234"),
        ("\t", "2,5E-03", "0.0025"),
    ],
)
def test_amounts_as_spreadsheets_write_them(delimiter, cell, usd):
    text = "My export\r\n\r\nUsage Date UTC|Model|Cost USD\r\n13.11.2026|Claude Opus 5|".replace("|", delimiter)
    [line] = read(f"\ufeff{text}{cell}\r\n")
    assert (line.day.isoformat(), line.usd) == ("2026-11-13", Decimal(usd))


def test_a_count_with_an_exponent_is_taken_if_it_has_every_digit():
    assert read(ledgers.console(("03", "1.201E+03")))[0].fresh == 1201


def test_the_forms_that_an_answer_is_saved_in():
    answer = json.loads(sample("analytics_cost.json"))
    first, second = answer["data"]
    pages = [answer | page(first, more=True), answer | page(second)]
    forms = [pages, answer["data"], "\n".join(map(json.dumps, pages)), "\n".join(map(json.dumps, answer["data"]))]
    for form in (*forms, [pages[0], *pages], gzip.compress(json.dumps(answer).encode())):
        assert [line.usd for line in read(form)] == [Decimal("412.80123456"), Decimal("0.05")]


WEEK = ledgers.analytics_row(3, 5) | {"ending_at": "2026-11-10T00:00:00Z"}


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (sample("console_usage.csv").replace(",81,", ",-81,"), "line 5: usage_input_tokens_no_cache must be a whole"),
        (sample("console_usage.csv").replace("3100000000", "3.1E+09"), "line 2: .* a spreadsheet has rounded it"),
        (sample("console_usage.csv")[:-18], "line 5: the file ends after 11 of the row's 14 cells"),
        (sample("console_usage.csv").replace("usage_output_tokens", "out"), "lacks these columns: usage_output_tokens"),
        (sample("console_cost.csv").replace("cost_usd", "cost_eur"), "lacks these columns: cost_usd"),
        (sample("console_cost.csv").replace("1837.25", '"1,837"'), "line 2: .* could mark decimals or thousands"),
        (sample("console_cost.csv").replace("1837.25", "€5"), "line 2: cost_usd must be an amount in dollars"),
        (sample("console_cost.csv").replace("1837.25", ""), "line 2: cost_usd is empty"),
        (sample("console_cost.csv").replace("2026-11-14", "11/03/2026"), "line 6: .* is ambiguous"),
        (sample("openai_usage.csv").replace("59200.0", "100.0"), "line 2: input_tokens is 100 and includes the cache"),
        (sample("openai_costs.json").replace('"usd"', '"eur"'), "bucket 1, result 1: .* only US dollars"),
        (sample("openai_costs.json").replace("0.006", "NaN"), "result 3: amount_value must be an amount"),
        (sample("openai_costs.json").replace("0.006", '"n/a"'), "result 3: amount_value is empty"),
        (sample("legacy_cost.json")[:-40], "not valid JSON"),
        ("// November\n" + sample("legacy_cost.json"), "not valid JSON: .* line 1"),
        (sample("console_cost.csv") + "Total,,,,,,,1838.97\n", "line 8: usage_date_utc must be a whole date"),
        (page(WEEK), "row 1: .* time_bucket_width=1d"),
        (page(ledgers.analytics_row(3, 5, rbac_group_id="g")), "once for each group"),
        ("day,model,spend\n2026-11-03,a,1\n", "no export that Cachemeter knows.* lacks: usage_date_utc, cost_usd"),
        (record(), "use `cachemeter import`"),
        ("timestamp,model,input_tokens\n2026-11-03,a,1\n", "use `cachemeter import`"),
        ("SQLite format 3\0", "use `cachemeter import`"),
        ("", "the file is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() and len(value) < 70 else "",
)
def test_a_wrong_export_is_refused_whole(api, export, message):
    with pytest.raises(Rejected, match=message):
        add(api.project, export)
    assert not Export.objects.exists()


@pytest.mark.parametrize(
    "calls",
    [
        "start_time,end_time,object,model,input_tokens,output_tokens\n",
        "date,model,usage,endpoint_id,prompt_tokens,completion_tokens\n",
        json.dumps({"start_time": 1, "results": [record()]}),
        json.dumps(record() | {"start_time": 1, "group": "a", "date": "2026-11-03"}),
    ],
)
def test_calls_with_fields_like_a_bills_are_still_calls(calls):
    assert not is_bill(calls.encode())
