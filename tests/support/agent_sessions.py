"""A coding agent that really compacts, run against the demo's provider."""

from dataclasses import dataclass
from random import Random

from cachemeter.demo import provider
from cachemeter.demo.provider import Block, Request
from tests.support.api import START

MODEL = "claude-sonnet-4-6"
TOOLS, INSTRUCTIONS = 14_000, 18_000
# Dollars for a million tokens, as published.
INPUT, READ, OUTPUT, WRITE = 3, 0.3, 15, {"5m": 3.75, "1h": 6}


@dataclass(frozen=True)
class Settings:
    window: int = 10**9
    ttl: str = "1h"
    subagent_ttl: str = "5m"
    compacts_before_breaks: bool = False
    summary: int = 9000
    read_again: int = 15_000


def thread(seed, settings, start, calls, pauses, conversation, agent=None):
    """The work depends only on the seed, so it is the same under any settings."""
    random, ttl = Random(seed), settings.subagent_ttl if agent else settings.ttl
    fields = {"app": "repo", "conversation": conversation, "agent": agent, "coding_agent": "claude_code"}
    fixed = (Block("tools", TOOLS, bool(agent)), Block("instructions", INSTRUCTIONS, seed))
    at, history, owed = start, (), []

    def request(at, blocks, output, **more):
        return Request(at, MODEL, fixed + blocks, 3, output, seed, ttl, fields=fields | more)

    def size(blocks):
        return TOOLS + INSTRUCTIONS + sum(block.tokens for block in blocks)

    for number in range(calls):
        pause = random.choices([random.uniform(10, 50), random.uniform(400, 3000), 20_000], [1, *pauses])[0]
        turn = (Block("turn", random.randint(500, 5500) + (owed.pop() if owed else 0), number),)
        output, summary = random.randint(100, 900), (Block("summary", settings.summary, number),)
        is_before_a_break = settings.compacts_before_breaks and not agent and pause > 3600 and size(history) >= 100_000
        compacted = is_before_a_break or size(history + turn) >= settings.window
        if is_before_a_break:
            yield request(at + 5, history, settings.summary, is_summary=True)
        elif compacted:
            yield request(at + pause - 5, history + turn, settings.summary, is_summary=True)
        if compacted:
            history, owed = summary, [settings.read_again // 5] * 5
        at, history = at + pause, history + turn
        yield request(at, history, output, compacted=compacted)


def run(seed, settings, pauses=(0.03, 0.01), sessions=4):
    """Every billed call. `pauses` are the odds of a short pause and of a break."""
    random, requests = Random(seed), []
    for number in range(sessions):
        start, name = START.timestamp() + number * 86_400, f"session-{number}"
        requests += thread(f"{seed}-{number}", settings, start, random.randint(150, 260), pauses, name)
        requests += thread(f"{seed}-{number}-sub", settings, start + 900, random.randint(10, 90), pauses, name, "a1")
    return [answer.record for answer in provider.play(requests)]


def logged(records, with_summaries=False):
    """An agent's logs leave out the calls that write summaries. Its telemetry has them, as a thread apart."""
    kept = []
    for record in map(dict, records):
        if not record.pop("is_summary", False):
            kept.append(record)
        elif with_summaries:
            kept.append(record | {"agent": record["agent"] or "compact"})
    return kept


def bill(records):
    total = 0
    for usage in (record["usage"] for record in records):
        ttl = "1h" if "ephemeral_1h_input_tokens" in usage["cache_creation"] else "5m"
        total += usage["input_tokens"] * INPUT + usage["cache_read_input_tokens"] * READ
        total += usage["cache_creation_input_tokens"] * WRITE[ttl] + usage["output_tokens"] * OUTPUT
    return total / 1e6


def compactions(records):
    return sum(bool(record.get("is_summary")) for record in records)
