"""One step of the worker: replaces everything that is derived from a run of blocks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain
from zoneinfo import ZoneInfo

from django.db.models import QuerySet

from analysis.outcomes import rules
from analysis.outcomes.turn import Turn
from ingest import pending, sql, table
from ingest.call import Call
from ingest.pending import Span
from ingest.positions import FIRST_RANK, Position, rank_of
from ingest.sql import Row
from pipeline import blocks, conversations, facts, premises, repricing, rollups
from pipeline.entries import CacheState
from pipeline.models import Fact, Progress
from pipeline.queue import Run
from pipeline.ranges import Columns, calls_between
from pipeline.rewriting import Rewrite
from pipeline.set_aside import Guard
from pricing.book import PriceBook
from pricing.loading import price_book
from projects.models import Project


@dataclass
class Changes:
    """What writing a run's facts has left to do for the rollup and the conversations."""

    days: list[datetime]
    before: conversations.Parts
    after: conversations.Parts


def analyse(run: Run, progress: Progress, background: bool) -> None:
    # Prices and the seal are read after the pending rows are deleted, like the calls.
    project = Project.objects.get(pk=run.project_id)
    if run.prices_only and (prices := repricing.new_prices(run, price_book(project))) is not None:
        reprice(run, project, progress, prices)
        return
    book = price_book(project)  # a new one, so that the premises name only the models of these calls
    calls, label_ids = table.load_with_label_ids(project.pk, calls_between(project.pk, run.start, run.end))
    cache = CacheState(run)
    with Guard() as guard:
        turns_by_block = cut_into_blocks(run, calls, book, project.sealed_before, guard)
        verdicts = cache.judge(turns_by_block, guard)
        cache.save_entries()
        cache.save_reads()

        turns = list(chain.from_iterable(turns_by_block.values()))
        rows = facts.rows_of(turns, verdicts, cache.reach, label_ids, book, guard)
        changes = write_facts(run, progress, turns, rows)
    if guard.has_set_aside:
        premises.forget(run)  # so that the call is tried again, whatever changes
    else:
        premises.save(run, book)

    latest = take_turn(project)
    update_totals(latest, changes, calls)
    mark_later_blocks(cache, turns, background, was_alone=latest.revision == progress.revision + 1)
    open_writers = [position for position in cache.outdated_writers() if position.at >= progress.open_from]
    pending.mark(project.pk, pending.spans_of(open_writers), background=True)


def reprice(run: Run, project: Project, progress: Progress, prices: list[repricing.Price]) -> None:
    stored = Fact.objects.filter(Columns("started_at").between(run.start, run.end), project=project)
    days = rollups.days_among(stored, ZoneInfo(progress.zone))
    changes = change_facts(progress, stored, days, partial(repricing.apply, run, prices), has_old_rows=True)
    update_totals(take_turn(project), changes, [])


def cut_into_blocks(
    run: Run, calls: list[Call], book: PriceBook, seal: datetime | None, guard: Guard
) -> dict[Position, list[Turn]]:
    """Puts the calls in order, and stores any new edges."""
    crowded = blocks.crowded_instants(calls, [*run.starts, run.end])
    turns = []
    for call in rules.in_order(calls, crowded):
        is_ranked = crowded and call.started_at in crowded
        rank = rank_of(call) if is_ranked else FIRST_RANK
        turns.append(guard.attempt(call, turn_for, call, book, rank) or Turn.of_faulty(call, rank))

    wanted = blocks.edges_around(crowded)
    if seal:
        wanted.add(Position(seal))  # retention closes whole blocks
    starts = {*run.starts, *(edge for edge in wanted if run.start < edge < run.end)}
    parts = blocks.cut(starts, [turn.position for turn in turns])
    blocks.add(run.project_id, [start for start in parts if start not in run.starts])
    return {start: turns[part] for start, part in parts.items()}


def turn_for(call: Call, book: PriceBook, rank: str) -> Turn:
    return Turn(call, book.model_of(call), rank)


def write_facts(run: Run, progress: Progress, turns: list[Turn], rows: Iterable[Row]) -> Changes | None:
    rewrite = Rewrite(Fact, facts.COLUMNS, run, rows)
    times = rewrite.changed_times if rewrite.old_rows else [turn.position.at for turn in turns]
    if not times:
        return None
    days = rollups.days_of(times, ZoneInfo(progress.zone))
    write = partial(rewrite.apply, sql.copy_as_csv)
    return change_facts(progress, rewrite.changed, days, write, has_old_rows=bool(rewrite.old_rows))


def change_facts(
    progress: Progress, changed: QuerySet[Fact], days: list[datetime], write: Callable[[], object], has_old_rows: bool
) -> Changes:
    """Takes the old facts out of the rollup, writes the new ones, and adds those."""
    before = {}
    if has_old_rows:
        rollups.add(progress, changed, days, sign=-1)
        before = conversations.parts_of(progress.pk, changed)
    write()
    rollups.add(progress, changed, days)
    return Changes(days, before, conversations.parts_of(progress.pk, changed))


def take_turn(project: Project) -> Progress:
    """From here to the commit, no other step of the project can go on. They share days and conversations."""
    progress = Progress.objects.select_for_update().get(project=project)
    progress.revision += 1
    progress.save(update_fields=["revision"])
    return progress


def update_totals(progress: Progress, changes: Changes | None, calls: list[Call]) -> None:
    if changes:
        rollups.merge(progress, changes.days)
        ids = {call.conversation for call in calls}
        names = {facts.conversation_key(name): name for name in ids if name}
        conversations.apply(progress.pk, changes.before, changes.after, names)


def mark_later_blocks(cache: CacheState, turns: list[Turn], background: bool, was_alone: bool) -> None:
    """Marks later blocks pending when an entry that they used has changed, and this run when one of its own has."""
    spans = pending.spans_of(cache.later_uses())
    if turns and not was_alone and cache.is_overtaken():
        spans.append(Span(turns[0].position, turns[-1].position))
    pending.mark(cache.run.project_id, spans, background)
