"""Every regular expression in the source is found, and tried on texts that are made to slow it down."""

import json
import re
import subprocess
from functools import cache

import pytest
from genai_prices.data_snapshot import get_snapshot

from cachemeter_client import families
from ingest.values import MAX_TEXT
from tests.support import pumping
from tests.support.api import record
from tests.support.caps import cpu_cap
from tests.support.patterns import catalog_patterns, python_uses, script_uses
from tests.support.pumping import hardest_pumps, pump_that_hangs
from tests.support.servers import need

SEED = 20
# A linear pattern takes a few hundredths of a second on this, and a quadratic one a minute.
LONG = 300_000
# These see only text that has been held to a length, so they may be quadratic but no worse.
LONGEST_TEXT_IN = {
    "pricing/": MAX_TEXT,
    "bills/formats/": MAX_TEXT,
    "ingest/otlp/endpoints.py": MAX_TEXT,
    "dashboard/notifications/chats.py": 2000,
}
SEARCH_IN_NODE = """
for (const { path, source, flags, start, piece, times, end } of JSON.parse(fs.readFileSync(0, "utf8"))) {
  const pattern = new RegExp(source, flags.replace("g", "") + "g");
  const context = { pattern, text: start + piece.repeat(times) + end };
  try {
    vm.runInNewContext("text.match(pattern)", context, { timeout: 10_000 });
  } catch (error) {
    console.log(path, source, JSON.stringify([start, piece]), error.message);
  }
}
"""
found_in_python = cache(lambda: list(python_uses()))


def length_for(path):
    return next((length for start, length in LONGEST_TEXT_IN.items() if path.startswith(start)), LONG)


@pytest.mark.parametrize("suffix", ["-v1:0", ":a", "-latest", "@20250101"])
def test_a_model_with_a_long_run_of_suffixes_is_unpriced(api, suffix):
    name = "claude-sonnet-4-6" + suffix * (230 // len(suffix))
    with cpu_cap(10):
        summary = api.send(record(model=name), record(model=name + "!"), record()).get("summary")
    assert (summary["calls"], summary["unpriced_calls"]) == (3, 2)


def test_no_pattern_in_python_hangs():
    hanging = []
    for use in found_in_python():
        if pump := pump_that_hangs(use.pattern, use.method, length_for(use.path), SEED):
            hanging.append((use.path, use.pattern.pattern, pump))
    assert hanging == []


def test_no_pattern_in_javascript_hangs():
    searches = []
    for use in script_uses():
        source, flags = use.literal
        for pump in hardest_pumps(use.pattern, use.method, SEED):
            text = {**pump._asdict(), "times": LONG // len(pump.piece), "end": pumping.END}
            searches.append({"path": use.path, "source": source, "flags": flags, **text})
    assert families.DECORATIONS.pattern in {search["source"] for search in searches}
    command = [need("node"), "--eval", SEARCH_IN_NODE]
    assert subprocess.check_output(command, input=json.dumps(searches), text=True, timeout=120) == ""


def test_no_pattern_in_the_catalog_hangs():
    patterns = set(catalog_patterns(get_snapshot().providers))
    assert len(patterns) > 10
    assert [source for source in patterns if pump_that_hangs(re.compile(source), "search", MAX_TEXT, SEED)] == []


def test_patterns_are_found_however_they_are_written():
    found = {(use.path, use.pattern.pattern, use.method) for use in found_in_python()}
    assert found >= {
        ("client/cachemeter_client/families.py", families.DECORATIONS.pattern, "search"),  # put together from parts
        ("ingest/files/columns.py", "cost|usd|price|rate", "search"),  # inside a function
        ("pricing/names.py", "kimi|moonshot", "search"),  # in a table
        ("pricing/providers.py", "mistral(ai)?|(textcompletion)?codestral", "search"),  # in a table, not compiled
        ("ingest/telemetry.py", "[0-9a-f]{64}", "fullmatch"),
    }


@pytest.mark.parametrize(
    ("source", "length"),
    [
        (r"(-v\d+(:\d+)?|:\w+|[-@]20\d{6}|-20\d\d-\d\d-\d\d|-latest)+$", MAX_TEXT),
        (r"(-v\d+|:\w+|[-@]20\d{6}|-20\d\d-\d\d-\d\d|-latest)+$", LONG),
        (r"(?<=://)[^\s/@]*:[^\s/]*(?=@)", LONG),
        (r"^\d+ (hermes_\w+|run_agent)[\w.]*: ", LONG),
    ],
    ids=["exponential", "restarting", "after a look-behind", "overlapping"],
)
def test_a_pattern_that_hangs_is_caught(monkeypatch, source, length):
    monkeypatch.setattr(pumping, "CAP_SECONDS", 0.2)
    assert pump_that_hangs(re.compile(source), "search", length, SEED)
