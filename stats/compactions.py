"""Loads the calls around a project's latest compactions, whatever range is being replayed."""

from collections import Counter

from analysis.outcomes.kinds import Outcome
from analysis.replay.compactions import Compactions, Observed
from ingest import labels, sql, table
from ingest.call import Call
from pipeline.models import Fact
from projects.models import Project

LATEST, MOST_FOR_AN_APP, MOST_IN_ALL = 2000, 30, 150
LONGEST_CONVERSATION = 10_000

THREAD = f"""
    SELECT id, fresh::bigint + read + write FROM (
        SELECT id, started_at, agent, fresh, read, write FROM ingest_call
        WHERE project_id = %s AND conversation = %s LIMIT (SELECT {LONGEST_CONVERSATION})) conversation
    WHERE agent IS NOT DISTINCT FROM %s::text ORDER BY started_at, id
"""


def load(project: Project) -> Compactions:
    threads: dict[tuple[str | None, str | None], dict[int, int]] = {}
    observed = []
    for call in latest(project):
        thread = call.conversation, call.agent
        if thread not in threads:
            threads[thread] = dict(sql.fetch(THREAD, [project.pk, *thread]))
        prompts = threads[thread]
        if call.pk in prompts:
            position = list(prompts).index(call.pk)
            observed.append(Observed(call.app, call.coding_agent, call.read, list(prompts.values()), position))
    return Compactions(observed)


def latest(project: Project) -> list[Call]:
    """The first call after each, with room for every app."""
    facts = Fact.objects.filter(project=project, outcome=Outcome.COMPACTED.value)
    rows = sql.fetch_rows(facts.order_by("-started_at"), ("started_at", "id", "label_id"), LATEST)
    label_of = labels.load(project.pk, {label_id for _, _, label_id in rows})
    taken: Counter[tuple[str, str | None]] = Counter()
    keys = []
    for started_at, pk, label_id in rows:
        source = label_of[label_id].app, label_of[label_id].coding_agent
        taken[source] += 1
        if taken[source] <= MOST_FOR_AN_APP:
            keys.append(table.CallKey(started_at, pk))
    return table.load(project.pk, keys[:MOST_IN_ALL])
