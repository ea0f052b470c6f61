"""Gives each call its outcome. Calls must be judged in the order of `in_order`, with one Memory."""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from analysis.outcomes import causes, clocks, matching, prefixes, starts, threads
from analysis.outcomes.kinds import COLD_START, HIT, Outcome, Verdict
from analysis.outcomes.memory import Key, Memory
from analysis.outcomes.turn import Comparison, Turn
from ingest.call import Call
from ingest.merge import encode
from ingest.positions import rank_of

# Raise this with any change to outcomes, prices or rollups: stored history is then analysed again.
RULES_VERSION = 5


def in_order(calls: list[Call], crowded: Container[datetime] = ()) -> list[Call]:
    """By start, and then by content, so that the order of arrival never matters.

    At a `crowded` instant, rank comes before the rest of the content, because only rank can be a block's edge.
    """
    start = attrgetter("started_at")

    def content(call: Call) -> tuple[Any, ...]:
        rank = rank_of(call) if call.started_at in crowded else ""
        cached = call.read + call.write
        without_user = encode(replace(call, pk=None, user=None))
        return cached, call.read, rank, without_user, call.user or "", call.pk

    ordered = []
    for _, group in groupby(sorted(calls, key=start), key=start):
        together = list(group)
        if len(together) > 1:
            together.sort(key=content)
        ordered += together
    return ordered


def judge(turn: Turn, memory: Memory) -> Verdict:
    """Also gives the turn its lineage."""
    memory.now = turn.position
    if turn.settled:
        if turn.settled.outcome == Outcome.NOT_CACHED:
            turn.lineage = clocks.lineage_if_cached(turn, memory)
        return turn.settled
    previous_key, next_key = turn.thread_keys
    thread = memory.get(previous_key) if previous_key else None
    in_thread = threads.find(turn, thread) if thread else None
    note_entry_read(turn, in_thread, memory)
    comparison = in_thread or matching.find(turn, memory)
    verdict = causes.compare(turn, comparison) if comparison else causes.without_comparison(turn)

    if not turn.automatic:  # which has no policy to replay
        turn.bases = clocks.bases_of(turn, comparison, verdict, memory)
        turn.lineage = clocks.lineage_of(turn, comparison, verdict, memory)
        if not in_thread:
            starts.note(turn, verdict, memory)
        clocks.renew(turn, memory)
    if not in_thread:
        prefixes.remember(turn, memory, comparison, verdict)
    elif turn.seen.segments:
        prefixes.keep_warm(turn, memory)
    if next_key:
        same_thread = thread if previous_key == next_key else None
        memory.put(next_key, threads.grow(turn, same_thread, in_thread, verdict, memory))
    return verdict


def note_entry_read(turn: Turn, in_thread: Comparison | None, memory: Memory) -> None:
    """A call that only reads takes its entry's TTL, and may owe that entry to a ping."""
    entry = in_thread.entry if in_thread else None
    if not in_thread and not turn.automatic:
        entry = clocks.entry_named(turn, memory)
        turn.seen = turn.after(entry)
    if turn.call.kind or (entry and entry.last.lapses_at):
        turn.note_warming(entry)


def as_a_branch(turn: Turn) -> Verdict:
    """For a call that was taken for a miss, until a later one read the tip that it had been compared with."""
    return HIT if turn.seen.read else COLD_START


def likely_keys(turns: Iterable[Turn]) -> Iterator[Key]:
    """The entries that judging these will look at, so that they can be loaded together."""
    known_threads, prompts = set(), set()
    for turn in turns:
        previous_key, next_key = turn.thread_keys
        seen = turn.seen
        if turn.settled and turn.settled.outcome == Outcome.NOT_CACHED:
            yield from filter(None, clocks.keys_if_cached(turn))
        if turn.settled or (previous_key and previous_key in known_threads and not seen.segments):
            continue
        if previous_key:
            yield previous_key
        prompt = turn.call.app, seen.model, seen.read, seen.write
        if seen.segments or prompt not in prompts:
            yield from prefixes.likely_keys(turn)
        known_threads.add(next_key)
        prompts.add(prompt)
