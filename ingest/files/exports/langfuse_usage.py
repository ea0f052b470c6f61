"""Langfuse's usage is a flat map of counts, whose names each sender chooses.

Langfuse's own integrations take each detail out of `input` or `output`, and store it as `input_NAME` or
`output_NAME`. Other senders copy a provider's names, and their `input` may still include the cache.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest import values
from ingest.files.columns import squashed
from ingest.formats.usage import nonzero
from ingest.values import Json, Rejected

# All of these are matched against squashed names.
INPUT = ("input", "inputtokens", "prompttokens", "prompttokencount", "inputtokencount")
OUTPUT = ("output", "outputtokens", "completiontokens", "candidatestokencount", "outputtokencount")
TOTAL = ("total", "totaltokens", "totaltokencount")
REASONING = ("reasoning", "reasoningtokens")
THOUGHTS = ("thoughts", "thoughtstokens", "thoughtstokencount")
TIERS = ("priority", "flex")
TTL = re.compile(r"(?:ephemeral|creation|write)(5m|30m|1h|12h)")
WRITE = re.compile(r"cache(?:creation|write)")
READ = re.compile(r"cacheread|cached|cachehit")
# OpenAI's, Gemini's and DeepSeek's own names, for a part of their input count.
READS_WITHIN_INPUT = ("cachedtokens", "cachedcontenttokencount", "promptcachehittokens", "cached")

INPUT_MAY_INCLUDE_CACHE = "Langfuse does not say whether this input count includes the cache. It is taken not to."
INPUT_INCLUDES_CACHE = "The observation's total shows that its input count includes the cache."


class Usage(NamedTuple):
    """`block` is in Cachemeter's own format."""

    block: Json
    tier: str | None


@dataclass
class Counts:
    """A usage map, sorted by what each count is of."""

    input: int = 0
    output: int = 0
    total: int | None = None
    sum_of_all: int = 0
    # OpenAI's reasoning is a part of its output count, and Gemini's thoughts are not.
    reasoning: int = 0
    thoughts: int = 0
    # What was taken out of `input` and `output`, apart from the cache.
    input_details: dict[str, int] = field(default_factory=dict)
    output_details: dict[str, int] = field(default_factory=dict)
    reads: dict[str, int] = field(default_factory=dict)
    writes: dict[str, int] = field(default_factory=dict)
    writes_by_ttl: dict[str, int] = field(default_factory=dict)

    def add(self, name: str, count: int) -> None:
        if name in TOTAL:
            self.total = count
            return
        self.sum_of_all += count
        if name in INPUT:
            self.input = max(self.input, count)
        elif name in OUTPUT:
            self.output = max(self.output, count)
        elif name in REASONING:
            self.reasoning = count
        elif name in THOUGHTS:
            self.thoughts = count
        elif ttl := TTL.search(name):
            self.writes_by_ttl[ttl[1]] = count
        elif WRITE.search(name):
            self.writes[name] = count
        elif READ.search(name) and "uncached" not in name:
            self.reads[name] = count
        elif name.startswith("input"):
            self.input_details[name.removeprefix("input")] = count
        elif name.startswith("output"):
            self.output_details[name.removeprefix("output")] = count
        elif "cache" in name and name != "promptcachemisstokens" and count:
            raise Rejected(f"usageDetails has a cache count that we do not know: {values.describe(name)}")

    @property
    def read(self) -> int | None:
        """Several names are spellings of one count, except Gemini's counts by modality, which are its parts."""
        if not self.reads:
            return None
        by_modality = sum(count for name, count in self.reads.items() if "modality" in name)
        return max(by_modality, *self.reads.values())

    @property
    def write(self) -> int | None:
        if not self.writes and not self.writes_by_ttl:
            return None
        return max([sum(self.writes_by_ttl.values()), *self.writes.values()])

    @property
    def cached(self) -> int:
        return (self.read or 0) + (self.write or 0)

    @property
    def tier(self) -> str | None:
        return next((tier for tier in TIERS if tier in self.input_details), None)


def read_usage(details: Json) -> Usage | None:
    """None for a generation with no tokens, such as one that failed."""
    counts = sorted_counts(details)
    output = whole_output(counts)
    fresh, note = fresh_input(counts, output)
    if not (fresh or output or counts.cached):
        if counts.total:
            raise Rejected("usageDetails has a total, but no input or output count")
        return None
    block = {
        "fresh": fresh,
        "read": counts.read,
        "write": counts.write,
        "output": output,
        "split": nonzero(**counts.writes_by_ttl),
        "modalities": {"audio_fresh": audio_in(counts.input_details), "audio_output": audio_in(counts.output_details)},
        "adjustment": note,
    }
    # A total of the sender's own is checked against our reading. One that Langfuse added up is not.
    if counts.total != counts.sum_of_all:
        block["total"] = counts.total
    return Usage(block, counts.tier)


def sorted_counts(details: Json) -> Counts:
    counts = Counts()
    for name, value in details.items():
        if isinstance(value, str) and value.isdecimal() and len(value) < 20:  # as ClickHouse writes large integers
            value = int(value)
        if value is not None and not isinstance(value, bool):  # OpenRouter's usage has a flag in it
            counts.add(squashed(name), values.count(value, "a count in usageDetails"))
    return counts


def audio_in(details: dict[str, int]) -> int:
    return sum(count for name, count in details.items() if "audio" in name)


def whole_output(counts: Counts) -> int:
    """On a priced tier, LangChain gives the output again under the tier's name, with its reasoning apart."""
    for tier in TIERS:
        if tier in counts.output_details:
            return counts.output_details[tier] + counts.output_details.get(f"{tier}reasoning", 0)
    output = counts.output + sum(counts.output_details.values())
    if counts.reasoning > output:
        output += counts.reasoning
    return output + counts.thoughts


def fresh_input(counts: Counts, output: int) -> tuple[int, str | None]:
    """The input without the cache, and a note if that is in doubt."""
    if counts.tier:
        return counts.input_details[counts.tier], None
    stated = counts.input + sum(counts.input_details.values())
    if counts.cached == 0:
        return stated, None
    if was_taken_out_twice(counts) and counts.total is not None:
        return max(counts.total - output - counts.cached, stated), None
    names = [*counts.reads, *counts.writes]
    was_taken_out = any(name.startswith(("input", "cachedmodality")) for name in names)
    if was_taken_out or counts.cached > stated:
        return stated, None
    if any(name in READS_WITHIN_INPUT for name in names):
        return stated - counts.cached, None
    if counts.total == stated + output:
        return stated - counts.cached, INPUT_INCLUDES_CACHE
    # A total that adds up proves nothing, since Langfuse makes one by adding every count.
    return stated, INPUT_MAY_INCLUDE_CACHE


def was_taken_out_twice(counts: Counts) -> bool:
    """LangChain's handler subtracts writes once as a whole and again by TTL, which uses up the fresh tokens."""
    return bool(counts.writes.get("inputcachecreation")) and any(counts.writes_by_ttl.values())
