"""Gives each call its outcome. Calls must be judged in the order of `in_order`, with one Memory."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from analysis.outcomes import causes, prefixes
from analysis.outcomes.kinds import Basis, Judgement
from analysis.outcomes.memory import Key, Memory, Trace
from analysis.outcomes.turn import Comparison, Turn
from ingest.call import Call
from ingest.merge import encode

# Raise this with any change to outcomes, prices or rollups: stored history is then analysed again.
RULES_VERSION = 1


def in_order(calls: list[Call]) -> list[Call]:
    """By start, and then by content, so that the order of arrival never matters."""
    ordered = sorted(calls, key=lambda call: call.started_at)
    if len({call.started_at for call in calls}) < len(calls):
        ordered.sort(key=lambda c: (c.started_at, c.read + c.write, c.read, encode(replace(c, pk=None)), c.pk))
    return ordered


def judge(turn: Turn, memory: Memory) -> Judgement:
    if turn.settled:
        return turn.settled
    seen = turn.seen
    memory.now = seen.at
    previous_key, next_key = turn.thread_keys
    thread = memory.get(previous_key) if previous_key else None
    reads_a_prefix = seen.read and not thread and not turn.cache.automatic
    turn.note_warming(memory.get(prefixes.size_key(turn, seen.read)) if reads_a_prefix else thread)
    unread = None
    if thread:
        expected = min(thread.last.prompt, seen.prompt) if turn.cache.automatic else thread.last.cached
        judgement = causes.compare(turn, Comparison(Basis.THREAD, thread, expected))
        unread = memory.claim(thread.unread, seen.read) if thread.last.model == seen.model else None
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
    threads = set()
    for turn in turns:
        if turn.settled:
            continue
        previous_key, next_key = turn.thread_keys
        if previous_key:
            yield previous_key
        if previous_key is None or previous_key not in threads or turn.call.segments:
            yield from prefixes.likely_keys(turn)
        threads.add(next_key)
