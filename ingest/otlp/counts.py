"""Makes a record's usage block from a span's counts, and says what they leave in doubt."""

import re
from dataclasses import dataclass, field

from cachemeter_client.model_caches import GPT_THAT_BILLS_WRITES
from ingest import values
from ingest.call import Reported
from ingest.formats import read_usage
from ingest.formats.hermes import WRITES_HIDDEN
from ingest.formats.usage import STORED_AS_READ, nonzero
from ingest.otlp import instrumentors, names
from ingest.otlp.attributes import detail, number
from ingest.otlp.recorded import Recorded
from ingest.responses import present
from ingest.values import Fields, Json, Rejected

# No model caches a shorter prompt.
SHORTEST_CACHED = 512
# What these models' totals have left over is not thinking, which their output counts include.
OUTPUT_INCLUDES_THINKING = re.compile(r"claude|nova|gpt-|\bo[134]\b")

READS_HIDDEN = "This source does not report cache reads, so the cost is wrong if there were any."
NOT_INCLUSIVE = "cachemeter.input is 'inclusive', but the cache is larger than the input count, so it is added."
SPLIT_IS_LARGER = "The writes by TTL add up to more than their total. The larger count is used."
COMPACTION_UNSPLIT = "The span has no cache counts for its compaction, whose input is priced as plain input."


@dataclass
class Usage:
    block: Json
    notes: list[str] = field(default_factory=list)
    # Writes are known, but not reads, which a record cannot say.
    hides_reads: bool = False


@dataclass
class Counts:
    """As the span states them, until the steps below settle them."""

    input: int
    output: int
    read: int | None
    write: int | None
    total: int | None
    split: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def cached(self) -> int:
        return (self.read or 0) + (self.write or 0)


def read(scope: str, found: Json, model: str, recorded: Recorded) -> Usage:
    """`model` is in lower case."""
    found = recorded.counts | found
    counts = Counts(
        input=number(found, names.INPUT) or 0,
        output=number(found, names.OUTPUT) or 0,
        read=number(found, names.READ),
        write=number(found, names.WRITE),
        total=detail(found, names.TOTAL) or None,
    )
    for block in recorded.usage_blocks:
        if says_as_much(block, counts):
            return Usage(block)
    add_split(counts, found)
    settle_silence(counts, scope, model)
    fresh = fresh_input(counts, scope, found, model)
    output = whole_output(counts, fresh, detail(found, names.REASONING), model)
    # What says nothing is left out, so that ingest.quick_reader can take the record.
    block = {
        "fresh": fresh,
        "read": counts.read,
        "write": counts.write,
        "output": output,
        "split": counts.split or None,
        "total": None if counts.total == fresh + counts.cached + output else counts.total,
        "modalities": modalities(found, fresh),
        "searches": detail(found, names.SEARCHES) or None,
    }
    usage = Usage(present(block), counts.notes)
    add_compaction(usage, found)
    note_gaps(usage, counts, scope, found, model)
    return usage


def says_as_much(block: Json, counts: Counts) -> bool:
    """Whether a recorded block is this call's, and has lost none of its counts."""
    try:
        whole = read_usage(Fields(block))
        # Some instrumentors count a call's every pass, and some only its answer.
        answer = read_usage(Fields(block | {"iterations": None}))
    except Rejected:
        return False
    if whole is None or answer is None or whole.reported == Reported.NOTHING:
        return False
    if counts.input not in (whole.prompt, whole.fresh, answer.prompt, answer.fresh):
        return False
    return whole.read >= (counts.read or 0) and whole.write >= (counts.write or 0) and whole.output >= counts.output


def add_split(counts: Counts, found: Json) -> None:
    one_hour = detail(found, names.WRITE_1H) + detail(found, names.COMPACTION_WRITE_1H)
    five_minutes = detail(found, names.WRITE_5M)
    if one_hour and names.WRITE_5M[0] not in found:
        five_minutes = max((counts.write or 0) - one_hour, 0)
    stated = one_hour + five_minutes
    if not stated:
        return
    if counts.write and stated > counts.write:
        counts.notes.append(SPLIT_IS_LARGER)
    counts.write = max(counts.write or 0, stated)
    counts.split = {"5m": five_minutes, "1h": one_hour}


def settle_silence(counts: Counts, scope: str, model: str) -> None:
    """Some instrumentors say nothing for zero, and one says zero for what it does not know."""
    if counts.read is None and instrumentors.leaves_out_zero_reads(scope, model):
        counts.read = 0
    if counts.write is None and instrumentors.leaves_out_zero_writes(scope, model):
        counts.write = 0
    if counts.write == 0 and instrumentors.sends_zero_for_writes(scope, model):
        counts.write = None


def fresh_input(counts: Counts, scope: str, found: Json, model: str) -> int:
    """By the conventions the input count includes the cache, but many senders leave it out."""
    stated = values.choice(found.get("cachemeter.input"), "cachemeter.input", ("inclusive", "exclusive"))
    if stated == "exclusive":
        return counts.input
    if "gemini" in model and counts.read and counts.read == counts.write:
        counts.write = 0  # through OpenRouter, the write is a storage charge on what was read
        counts.notes.append(STORED_AS_READ)
    if counts.cached > counts.input:
        if stated:
            counts.notes.append(NOT_INCLUSIVE)
        return counts.input
    is_in_total = counts.total == counts.input + counts.cached + counts.output
    is_thinking = counts.cached == detail(found, names.REASONING) and not OUTPUT_INCLUDES_THINKING.search(model)
    if not stated and ((is_in_total and not is_thinking) or instrumentors.leaves_cache_out_of_input(scope, found)):
        return counts.input
    return counts.input - counts.cached


def whole_output(counts: Counts, fresh: int, reasoning: int, model: str) -> int:
    """Gemini and Grok count thinking beside the output, and some instrumentors pass that on."""
    if counts.total is None:
        return counts.output + reasoning if reasoning > counts.output else counts.output
    left_over = counts.total - fresh - counts.cached - counts.output
    if left_over <= 0:
        return counts.output
    if left_over == reasoning or not OUTPUT_INCLUDES_THINKING.search(model):
        return counts.output + left_over
    return counts.output


def modalities(found: Json, fresh: int) -> dict[str, int] | None:
    audio = detail(found, names.AUDIO_INPUT)
    # Audio that does not fit in the fresh input must have been read.
    audio_read = detail(found, names.AUDIO_READ) or max(audio - fresh, 0)
    return nonzero(
        audio_fresh=max(audio - audio_read, 0),
        audio_read=audio_read,
        audio_output=detail(found, names.AUDIO_OUTPUT),
        image_output=detail(found, names.IMAGE_OUTPUT),
    )


def add_compaction(usage: Usage, found: Json) -> None:
    compaction = {"fresh": detail(found, names.COMPACTION_INPUT), "output": detail(found, names.COMPACTION_OUTPUT)}
    if compaction["fresh"]:
        usage.block = usage.block | {"own": usage.block, "parts": [usage.block, compaction]}
        usage.notes.append(COMPACTION_UNSPLIT)


def note_gaps(usage: Usage, counts: Counts, scope: str, found: Json, model: str) -> None:
    is_too_short = counts.input < SHORTEST_CACHED and not instrumentors.leaves_cache_out_of_input(scope, found)
    if is_too_short or not instrumentors.CACHES.search(model):
        return
    if counts.read is None and (counts.write is None or instrumentors.never_sends_reads(found)):
        usage.hides_reads = True
        usage.notes.append(READS_HIDDEN)
        return
    may_have_written = re.search(GPT_THAT_BILLS_WRITES, model) or instrumentors.sends_zero_for_writes(scope, model)
    if counts.write is None and may_have_written:
        usage.notes.append(WRITES_HIDDEN)
