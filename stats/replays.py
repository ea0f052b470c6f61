"""Runs replays: a small one at once, a large one as a job whose state is in PostgreSQL."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Min, Q
from django.utils import timezone

from analysis.outcomes.kinds import Outcome
from analysis.outcomes.rules import RULES_VERSION
from analysis.replay.results import Replay, Sizes
from analysis.replay.run import Replayer
from analysis.totals import COST_PARTS
from ingest import labels
from pipeline import jobs, time_limits
from stats import agents, calls, compactions, played, summaries
from stats.models import AppSizes, ReplayJob
from stats.query import Query
from stats.selection import Selection

MOST_CALLS_AT_ONCE = 3000
# While a larger replay runs, a page shows one of about this many calls.
CALLS_IN_A_SAMPLE = 6000
LEASE = timedelta(seconds=60)
KEPT_FOR = timedelta(days=2)
# Fewer than the replay queue has threads, so that alerts and reports never wait for replays.
MOST_AT_A_TIME = 4
MOST_OF_A_PROJECT = 2
# Raise this when a replay finds out more, so that stored ones are made again.
REPLAY_VERSION = 2


class Question(msgspec.Struct):
    start: datetime | None
    end: datetime | None
    filters: dict[str, tuple[str, ...]]
    sizes: dict[str, Sizes]
    version: int
    replay_version: int = 1


@dataclass
class Answer:
    replay: Replay | None
    share_done: float = 1
    # False if calls or prices have changed since it was made.
    is_current: bool = True
    made_at: datetime | None = None
    is_being_redone: bool = False
    # The full replay is still running.
    is_provisional: bool = False


def sizes_of(selection: Selection) -> dict[str, Sizes]:
    rows = AppSizes.objects.filter(project=selection.project).order_by("app")
    return {row.app: Sizes(row.prefix, row.tools, row.system, row.memory) for row in rows}


def smallest_uncached_prompts(selection: Selection) -> dict[str, int]:
    uncached = calls.facts_in(selection.where("outcome", Outcome.NOT_CACHED))
    by_label: dict[int, Any] = dict(uncached.values_list("label_id").annotate(smallest=Min("fresh", default=0)))
    smallest: dict[str, int] = {}
    for label_id, label in labels.load(selection.project.pk, set(by_label)).items():
        tokens = by_label[label_id]
        smallest[label.app] = min(smallest.get(label.app, tokens), tokens)
    return smallest


def replayer_for(selection: Selection, sizes: dict[str, Sizes]) -> Replayer:
    return Replayer(sizes, smallest_uncached_prompts(selection), partial(compactions.load, selection.project))


def with_agents(selection: Selection, replay: Replay) -> Replay:
    agent_apps = agents.agent_apps(selection.project)
    for name, app in replay.apps.items():
        app.agent = agent_apps.get(name)
    return replay


def stored(selection: Selection, result: str) -> Replay:
    return with_agents(selection, msgspec.json.decode(result, type=Replay))


def compute(selection: Selection, sizes: dict[str, Sizes], on_page: Callable[[int], object] = int) -> Replay:
    replayer = replayer_for(selection, sizes)
    done = 0
    for page in played.pages(selection):
        replayer.add_page(page)
        done += len(page)
        on_page(done)
        time_limits.note_progress()
    return with_agents(selection, Replay(replayer.finish({}), summaries.total(selection).unpriced_calls))


def sample(selection: Selection, sizes: dict[str, Sizes]) -> Replay:
    """Sealed time has no calls to draw from, so it is left out of the totals that the sample is scaled to."""
    seal = selection.project.sealed_before
    if seal and (selection.start is None or selection.start < seal):
        selection = selection.between(seal, selection.end)
    measures = ("calls", "unpriced_calls", *COST_PARTS)
    by_app = {app: totals for (app,), totals in Query(selection, ("app",), ("-cost_usd",), measures).run().items()}
    # A sample could miss a small app altogether, so the dearest of those are replayed whole.
    whole, sampled, room = [], {}, CALLS_IN_A_SAMPLE // 2
    for app, totals in by_app.items():
        if totals.calls <= min(room, CALLS_IN_A_SAMPLE // 6):
            whole.append(app)
            room -= totals.calls
        else:
            sampled[app] = totals
    one_in = math.ceil(sum(totals.calls for totals in sampled.values()) / (room + CALLS_IN_A_SAMPLE // 2)) or 1

    replayer = replayer_for(selection, sizes)
    for apps, share in ((whole, 1), (list(sampled), one_in)):
        for page in played.pages(selection.where("app", *apps), share) if apps else ():
            replayer.add_page(page)
    found = replayer.finish(sampled if one_in > 1 else {})
    left_out = sum(app not in found and totals.cost_usd > 0 for app, totals in sampled.items())
    return Replay(found, sum(totals.unpriced_calls for totals in by_app.values()), one_in, left_out)


def has_at_most(selection: Selection, count: int) -> bool:
    """The totals answer quickly that there are more, but they lack the calls that are still pending."""
    return summaries.total(selection).calls <= count and not calls.oldest(selection, 1, skip=count)


def ask(selection: Selection, good_for: timedelta = timedelta(0)) -> Answer:
    """Never waits. Under steady traffic no result is ever current, so each is delivered at least once."""
    sizes, now = sizes_of(selection), timezone.now()
    if has_at_most(selection, MOST_CALLS_AT_ONCE):
        return Answer(compute(selection, sizes))
    job = job_for(selection, sizes, now)
    if not job.result or not job.finished_at:
        return Answer(None, job.share_done)

    is_current = job.revision == jobs.revision(selection.project)
    lasts = good_for if job.delivered else max(good_for, LEASE)
    is_good = not job.wanted and (is_current or now < job.finished_at + lasts)
    row = ReplayJob.objects.filter(pk=job.pk)
    if is_good:
        row.update(delivered=True, asked_at=now)
    elif not job.wanted:
        row.update(wanted=True, share_done=0, asked_at=now)
        job.share_done = 0
    # A page shows the last result while the next is made, which takes minutes for a large range.
    if is_good or good_for:
        return Answer(stored(selection, job.result), 1, is_current, job.finished_at, not is_good)
    return Answer(None, job.share_done)


def ask_or_sample(selection: Selection, good_for: timedelta) -> Answer:
    """Until the first full replay is done, answers with a sample."""
    answer = ask(selection, good_for)
    if answer.replay:
        return answer
    sizes = sizes_of(selection)
    job = job_for(selection, sizes, timezone.now())
    if not job.result:
        job.result = msgspec.json.encode(sample(selection, sizes)).decode()
        ReplayJob.objects.filter(pk=job.pk, finished_at=None).update(result=job.result)
    return Answer(stored(selection, job.result), answer.share_done, is_provisional=True)


def job_for(selection: Selection, sizes: dict[str, Sizes], now: datetime) -> ReplayJob:
    asked = Question(selection.start, selection.end, selection.filters, sizes, RULES_VERSION, REPLAY_VERSION)
    question = msgspec.json.encode(asked, order="deterministic")
    job, is_new = ReplayJob.objects.get_or_create(
        project=selection.project,
        digest=hashlib.sha256(question).hexdigest(),
        defaults={"question": question.decode(), "asked_at": now},
    )
    if is_new:
        ReplayJob.objects.filter(asked_at__lt=now - KEPT_FOR).delete()
    return job


@transaction.atomic
def claim_waiting() -> list[int]:
    now, wanted = timezone.now(), ReplayJob.objects.filter(wanted=True)
    running = Counter(wanted.filter(leased_until__gte=now).values_list("project_id", flat=True))
    free = wanted.filter(Q(leased_until=None) | Q(leased_until__lt=now)).select_for_update(skip_locked=True)
    pks = []
    for pk, project_id in free.order_by("-asked_at").values_list("pk", "project_id"):
        if running.total() < MOST_AT_A_TIME and running[project_id] < MOST_OF_A_PROJECT:
            running[project_id] += 1
            pks.append(pk)
    ReplayJob.objects.filter(pk__in=pks).update(leased_until=now + LEASE)
    return pks


def run(job_id: int) -> None:
    row = ReplayJob.objects.filter(pk=job_id, wanted=True)
    if (job := row.select_related("project").first()) is None:
        return
    project, question = job.project, msgspec.json.decode(job.question, type=Question)
    selection = Selection(project, project.zone, question.start, question.end, question.filters)
    revision = jobs.revision(project)
    count = max(summaries.total(selection).calls, 1)

    def on_page(done: int) -> None:
        row.update(share_done=min(done / count, 1), leased_until=timezone.now() + LEASE)

    try:
        result = msgspec.json.encode(compute(selection, question.sizes, on_page)).decode()
    except Exception:
        row.delete()  # so that it holds no worker; it runs again only if someone asks again
        raise
    row.update(
        result=result, revision=revision, wanted=False, delivered=False, leased_until=None, finished_at=timezone.now()
    )
