"""Gives each call its outcome. Calls must be judged in the order of `in_order`, with one Memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from analysis.outcomes import causes, prefixes
from analysis.outcomes.kinds import HIT, Basis, Judgement
from analysis.outcomes.memory import Key, Memory, Trace
from analysis.outcomes.turn import Comparison, Turn
from ingest.call import Call
from ingest.merge import encode

# Raise this with any change to outcomes, prices or rollups: stored history is then analysed again.
RULES_VERSION = 2


def in_order(calls: list[Call]) -> list[Call]:
    """By start, and then by content, so that the order of arrival never matters."""
    start = attrgetter("started_at")
    tied = {a for a, b in pairwise(sorted(map(start, calls))) if a == b}

    def content(call: Call) -> tuple[Any, ...]:
        return call.read + call.write, call.read, encode(replace(call, pk=None)), call.pk

    # The sort is stable, so calls of one instant keep the order that they are given here.
    rest = [call for call in calls if call.started_at not in tied] if tied else calls
    return sorted([*rest, *sorted((call for call in calls if call.started_at in tied), key=content)], key=start)


def judge(turn: Turn, memory: Memory) -> Judgement:
    if turn.settled:
        return turn.settled
    seen = turn.seen
    memory.now = seen.at
    previous_key, next_key = turn.thread_keys
    thread = memory.get(previous_key) if previous_key else None
    reads_a_prefix = seen.read and not thread and not turn.cache.automatic
    entry = memory.get(prefixes.size_key(turn, seen.read)) if reads_a_prefix else thread
    if turn.call.kind or (entry and entry.last.lapses_at):
        turn.note_warming(entry)
    unread = None
    if thread:
        expected = min(thread.last.prompt, seen.prompt) if turn.cache.automatic else thread.last.cached
        judgement = HIT if seen.read >= expected else causes.compare(turn, Comparison(Basis.THREAD, thread, expected))
        unread = memory.claim(thread.unread, seen.read) if thread.last.model == seen.model else None
        if seen.segments:
            prefixes.keep_warm(turn, memory)
    else:
        comparison = prefixes.find(turn, memory)
        judgement = causes.compare(turn, comparison) if comparison else causes.without_comparison(turn)
        prefixes.remember(turn, memory, comparison, judgement)
    if next_key:
        memory.put(next_key, Trace(turn.after(thread), turn.written() or unread))
    return judgement


def likely_keys(turns: Iterable[Turn]) -> Iterator[Key]:
    """The traces that judging these will look at, so that they can be loaded together."""
    threads, prompts = set(), set()
    for turn in turns:
        previous_key, next_key = turn.thread_keys
        seen = turn.seen
        if turn.settled or (previous_key and previous_key in threads and not seen.segments):
            continue
        if previous_key:
            yield previous_key
        prompt = turn.call.app, seen.model, seen.read, seen.write
        if seen.segments or prompt not in prompts:
            yield from prefixes.likely_keys(turn)
        threads.add(next_key)
        prompts.add(prompt)
