"""Judges a run of blocks from the cache entries stored before it, and stores the entries that it leaves.

A later block is out of date if an entry that it looked at has changed. An earlier one is, if one of its
writes has gained or lost a reader.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain

import msgspec

from analysis.outcomes import rules
from analysis.outcomes.kinds import FAILED, Verdict
from analysis.outcomes.memory import CacheEntry, Key, Memory
from analysis.outcomes.turn import Turn
from ingest import sql
from ingest.positions import Position
from ingest.sql import Row
from pipeline.models import CacheRead, StoredEntry
from pipeline.queue import Run
from pipeline.ranges import Columns
from pipeline.rewriting import Rewrite
from pipeline.set_aside import Guard

ENTRY_COLUMNS = ("at", "rank", "key", "state")
READ_COLUMNS = ("at", "rank", "writer_pk", "written_at", "written_rank", "reach")
READER, WRITER = Columns("at"), Columns("written_at", "written_rank")

LATEST_BEFORE = """
    SELECT wanted::bigint, latest.state FROM json_array_elements_text(%s) wanted, LATERAL (
        SELECT state FROM analysis_storedtrace WHERE project_id = %s AND key = wanted::bigint AND (at, rank) < (%s, %s)
        ORDER BY at DESC, rank DESC LIMIT 1) latest
"""
NEXT_USES = """
    SELECT DISTINCT next.* FROM json_array_elements_text(%s) wanted, LATERAL (
        SELECT at, rank FROM analysis_storedtrace
        WHERE project_id = %s AND key = wanted::bigint AND (at, rank) >= (%s, %s)
        ORDER BY at, rank LIMIT 1) next
"""
# A negative number stands for a call whose miss is to be cleared. See analysis.outcomes.memory.number_of_miss.
STILL_TO_CREDIT = """
    SELECT at, rank FROM json_to_recordset(%s) AS write (at timestamptz, rank text, pk bigint, unread int)
    WHERE NOT EXISTS (
        SELECT FROM analysis_fact WHERE project_id = %s AND started_at = write.at AND id = abs(write.pk)
        AND coalesce(CASE WHEN write.pk > 0 THEN unread_tokens ELSE missed_tokens END, 0) <= write.unread OFFSET 0)
"""

encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(CacheEntry).decode


class CacheState:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.digest = cache(self.digest_of)
        # The stored states that the results depend on, by digest. Empty where there was none.
        self.inputs: dict[int, bytes] = {}
        self.entries: list[Row] = []
        # How far each call read into a write of an earlier block. Keyed by the other READ_COLUMNS.
        self.reads: dict[Row, int] = defaultdict(int)
        # For each call that wrote, by its pk: how far into its prompt any later call has read.
        self.reach: dict[int, int] = defaultdict(int)
        self.later_readers: list[Row] = []
        # Of the earlier blocks' writes: the tokens that this run leaves unread, and those that have lost a reader.
        self.left_unread: dict[tuple[Position, int], int] = {}
        self.lost_a_reader: set[Position] = set()
        self.changed_keys: list[int] = []
        self.has_new_uses = False

    def digest_of(self, key: Key) -> int:
        digest = hashlib.blake2b(encode((self.run.project_id, key)), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def states_before(self, digests: list[int]) -> dict[int, bytes]:
        found = sql.fetch(LATEST_BEFORE, [sql.as_json(digests), self.run.project_id, *self.run.start])
        return dict.fromkeys(digests, b"") | dict(found)

    def load(self, keys: list[Key]) -> dict[Key, CacheEntry]:
        by_digest = {self.digest(key): key for key in keys}
        states = self.states_before(list(by_digest))
        self.inputs |= states
        return {by_digest[digest]: decode(state) for digest, state in states.items() if state}

    def judge(self, blocks: dict[Position, list[Turn]], guard: Guard) -> list[Verdict]:
        """A verdict for each turn, in order."""
        memory = Memory(self.load)
        memory.prefetch(rules.likely_keys(chain.from_iterable(blocks.values())))
        verdicts = []
        for start, turns in blocks.items():
            verdicts += [guard.attempt(turn.call, rules.judge, turn, memory) or FAILED for turn in turns]
            self.note_block(start, memory)
        self.later_readers = self.load_later_readers()
        if self.later_readers:
            self.credit_later_readers(chain.from_iterable(blocks.values()))
        return verdicts

    def credit_later_readers(self, turns: Iterable[Turn]) -> None:
        """A repeat can move a call in time. What was read from its old place no longer counts."""
        times = {turn.call.pk: turn.position.at for turn in turns}
        for pk, written_at, reach in self.later_readers:
            if times.get(abs(pk)) == written_at:
                self.reach[pk] = max(self.reach[pk], reach)

    def note_block(self, start: Position, memory: Memory) -> None:
        for key, position in memory.touched.items():
            entry = memory.entries[key]
            self.entries.append((*position, self.digest(key), encode(entry) if entry else b""))
        for read in memory.reads:
            write, reach = read.write, read.reach
            if reach > self.reach[write.pk]:
                self.reach[write.pk] = reach
            if (write.at, write.rank) < start:
                link = *read.position, write.pk, write.at, write.rank
                self.reads[link] = max(self.reads[link], reach)
                self.left_unread[Position(write.at, write.rank), write.pk] = max(write.end - self.reach[write.pk], 0)
        memory.touched.clear()
        memory.reads.clear()

    def load_later_readers(self) -> list[Row]:
        run = self.run
        later = CacheRead.objects.filter(WRITER.between(run.start, run.end), READER.at_or_after(run.end))
        return sorted(sql.fetch_rows(later.filter(project_id=run.project_id), ["writer_pk", "written_at", "reach"]))

    def save_entries(self) -> None:
        rewrite = Rewrite(StoredEntry, ENTRY_COLUMNS, self.run, self.entries)
        rewrite.apply()
        before = {key: state for _, _, key, state in sorted(rewrite.old_rows)}
        after = {key: state for _, _, key, state in self.entries}
        self.changed_keys = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
        self.has_new_uses = bool(rewrite.new_rows)

    def save_reads(self) -> None:
        rows = [(*link, reach) for link, reach in self.reads.items()]
        rewrite = Rewrite(CacheRead, READ_COLUMNS, self.run, rows)
        rewrite.apply()
        self.lost_a_reader = {Position(at, rank) for _, _, _, at, rank, _ in set(rewrite.old_rows).difference(rows)}

    def outdated_writers(self) -> list[Position]:
        """Earlier writes whose facts may have the wrong number of unread tokens. Ask while no other step can commit."""
        writes = []
        for (position, pk), unread in self.left_unread.items():
            if position < self.run.start:
                writes.append({"at": position.at, "rank": position.rank, "pk": pk, "unread": unread})
        found = sql.fetch(STILL_TO_CREDIT, [sql.as_json(writes), self.run.project_id])
        outdated = self.lost_a_reader | {Position(*row) for row in found}
        return [position for position in outdated if position < self.run.start]

    def later_uses(self) -> list[Position]:
        """Where later blocks next look at the entries that have changed. Ask while no other step can commit."""
        found = sql.fetch(NEXT_USES, [sql.as_json(self.changed_keys), self.run.project_id, *self.run.end])
        return [Position(*row) for row in found]

    def is_overtaken(self) -> bool:
        """A step that committed meanwhile has marked what it disturbed, but could not see our uncommitted rows."""
        if self.load_later_readers() != self.later_readers:
            return True
        return self.has_new_uses and self.states_before(list(self.inputs)) != self.inputs
