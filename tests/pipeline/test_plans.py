"""Work grows in step with the number of calls, whatever PostgreSQL's planner believes about the tables."""

import pytest

from ingest import sql
from pipeline import blocks, queue
from stats import replays, summaries
from stats.query import Query, select_groups
from stats.selection import Selection
from tests.support.api import record

CALLS = 3000
OF_OUR_TABLES = "relname ~ '^(ingest|analysis)_'"
ROWS_READ = f"SELECT relname, seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE {OF_OUR_TABLES}"
# Pages and rows, as pg_class has them.
BELIEFS = {"never analysed": (0, -1), "emptied by deleting a project": (500, 0)}


def believe(pages, rows):
    """Until the test's transaction ends. The lock keeps autovacuum from correcting it."""
    for (table,) in sql.fetch(f"SELECT relname FROM pg_stat_user_tables WHERE {OF_OUR_TABLES}"):
        sql.execute(f"LOCK {table} IN SHARE UPDATE EXCLUSIVE MODE")
        sql.execute("DELETE FROM pg_statistic WHERE starelid = %s::regclass", [table])
        sql.execute(
            """UPDATE pg_class SET relpages = %(pages)s, reltuples = %(rows)s WHERE oid = %(table)s::regclass
            OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = %(table)s::regclass)""",
            {"pages": pages, "rows": rows, "table": table},
        )


def first_import():
    for number in range(CALLS):
        fields = {"id": f"id{number}", "request_id": f"r{number}", "app": f"app{number % 5}"}
        if number % 3 == 0:
            yield record(number * 60, fresh=3000 + number, **fields)
        else:
            read = 5000 + number % 9 * 100
            yield record(number * 60, read, 100, conversation=f"c{number // 9}", **fields)


@pytest.mark.parametrize("belief", BELIEFS)
def test_a_first_import_reads_each_row_only_a_few_times(api, monkeypatch, belief):
    monkeypatch.setattr(blocks, "BLOCK_CALLS", 200)
    monkeypatch.setattr(queue, "MOST_CALLS", 1000)
    believe(*BELIEFS[belief])
    before = dict(sql.fetch(ROWS_READ))

    records = list(first_import())
    assert api.send(*records).get("summary")["calls"] == CALLS
    assert api.post(records).json()["duplicates"] == CALLS
    assert len(api.send(record(7, write=5000, app="app1")).calls()) == CALLS + 1
    assert len(replays.compute(Selection(api.project, api.project.zone), {}).apps) == 5

    per_call = {table: (rows - before[table]) // CALLS for table, rows in sql.fetch(ROWS_READ)}
    assert {table: rows for table, rows in per_call.items() if rows > 20} == {}


@pytest.mark.parametrize("belief", BELIEFS)
@pytest.mark.parametrize("shared", ["id", "request_id"])
def test_a_record_is_compared_with_few_of_the_calls_that_share_its_id(api, belief, shared):
    believe(*BELIEFS[belief])
    records = [record(-n * 4000, fresh=n + 1, **{"id": f"id{n}", shared: "1"}) for n in range(1000)]
    api.send(*records)
    before = dict(sql.fetch(ROWS_READ))
    assert api.post(records[::100]).json()["duplicates"] == 10
    assert max(rows - before[table] for table, rows in sql.fetch(ROWS_READ)) < 500


def test_one_users_figures_are_found_without_reading_the_others_calls(api):
    sql.execute("TRUNCATE analysis_fact")  # the dead rows of other tests would sway the planner
    hours = range(0, CALLS * 3600, 3600)
    api.send(*(record(-seconds, user=f"u{number % 300}") for number, seconds in enumerate(hours))).get("summary")
    sql.execute("ANALYZE analysis_fact")
    # In a small table, reading everything costs about the same.
    sql.execute("UPDATE pg_class SET reltuples = 100 * reltuples WHERE oid = 'analysis_fact'::regclass")
    before = dict(sql.fetch(ROWS_READ))["analysis_fact"]
    two_users = Selection.whole(api.project).where("user", "u0", "u299")
    assert summaries.total(two_users).calls == 20
    assert dict(sql.fetch(ROWS_READ))["analysis_fact"] - before < 100
    # Without the weeks, as few rows are read, but all of the project's part of the index is.
    plan = sql.fetch(f"EXPLAIN {select_groups(Query(two_users), use_rollup=True)}")
    assert any("Index Cond" in line and "date_bin" in line for (line,) in plan), plan


def test_many_new_labels_are_found_quickly_after_the_table_was_analysed_with_one(api):
    api.send(record(0))
    sql.execute("ANALYZE ingest_label")
    before = dict(sql.fetch(ROWS_READ))["ingest_label"]
    api.send(*[record(number, tags={"customer": str(number)}) for number in range(1, 501)])
    assert dict(sql.fetch(ROWS_READ))["ingest_label"] - before < 10 * 500
