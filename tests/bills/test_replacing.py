"""However exports overlap, and in whatever order they come, nothing is counted twice and nothing is lost."""

from decimal import Decimal
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bills import ledger
from bills.models import Export, Line
from pipeline.jobs import delete_project
from projects.models import Project
from tests.bills.ledgers import (
    HAIKU,
    SONNET,
    add,
    analytics_row,
    console,
    entries,
    fresh_by_day,
    legacy_bucket,
    openai_bucket,
    openai_usage,
    page,
    sample,
)

SNAPSHOT = {"data_refreshed_at": "2026-11-20T04:00:00Z"}


@pytest.fixture
def project(db):
    return Project.named("billed")


def after(*exports):
    project = Project.named(f"number {Project.objects.count()}")
    for export in exports:
        add(project, export)
    return fresh_by_day(project)


def test_a_repeat_changes_nothing_and_a_revised_day_replaces_the_old_one(project):
    first = console(("03", 10), ("04", 20), ("04", 5, "Default", HAIKU), ("05", 30))
    assert add(project, first) == "Anthropic's usage, 2026-11-03 to 2026-11-05: 65 tokens. 3 days new."
    assert "imported before" in add(project, first)
    assert Export.objects.count() == 1

    said = add(project, console(("04", 21), ("05", 30), ("06", 40)))
    assert "1 day new, 1 day replaced, 1 day unchanged. Replaced 2026-11-04: 25 tokens before, 21 tokens now." in said
    assert "If this export is filtered" in said
    assert fresh_by_day(project) == {3: 10, 4: 21, 5: 30, 6: 40}
    add(project, first)
    assert fresh_by_day(project) == {3: 10, 4: 25, 5: 30, 6: 40}


def test_usage_and_cost_stand_side_by_side(project):
    for name in ("console_cost.csv", "console_usage.csv", "openai_usage.csv", "console_cost.csv"):
        add(project, sample(name))
    haiku = next(entry for entry in entries(project) if "haiku" in entry.model)
    assert (haiku.tokens.fresh, haiku.usd) == (81, Decimal("3.98"))
    assert fresh_by_day(project) == {13: 251_501 + 10_790, 14: 81}


def test_a_day_with_no_rows_stays_but_one_reported_as_idle_is_emptied(db):
    assert after(console(("04", 7)), console(("03", 1), ("05", 2))) == {3: 1, 4: 7, 5: 2}
    assert after(console(("04", 7)), page(legacy_bucket([3], (1, SONNET)), legacy_bucket([4]))) == {3: 1, 4: 0}


def test_an_export_of_one_workspace_leaves_the_others(project):
    add(project, console(("03", 10, "Shop"), ("03", 200, "Support")))
    assert "keep their sums: Support" in add(project, console(("03", 11, "Shop")))
    add(project, console(("03 09:00", 3000, "Lab")))
    assert fresh_by_day(project) == {3: 3211}
    add(project, console(("03", 11, "Shop")), whole=True)
    assert fresh_by_day(project) == {3: 11}


def test_workspaces_that_are_named_in_two_ways_are_not_added_up(db):
    by_id = page(analytics_row(3, 10, workspace_id="wrkspc_default"), analytics_row(3, 5, workspace_id="wrkspc_b"))
    legacy = page(legacy_bucket([3], (10, None), (5, None)))
    legacy["data"][0]["results"][1]["workspace_id"] = "wrkspc_b"
    for exports in permutations([by_id, legacy, console(("03", 10, "Default"), ("03", 5, "B"))], 2):
        assert after(*exports) == {3: 15}


def test_hours_take_over_from_a_day_once_they_cover_it(project):
    add(project, console(("03", 100)))
    morning = page(legacy_bucket([3, 0, 12], (30, SONNET)), more=True)
    assert "Earlier sums stay for 2026-11-03" in add(project, morning)
    assert fresh_by_day(project) == {3: 100}
    add(project, page(legacy_bucket([3, 12, 12], (60, SONNET))))
    assert fresh_by_day(project) == {3: 90}


def test_minutes_replace_only_their_hour(db):
    hours = console(("03 09:00", 10), ("03 10:00", 20))
    assert after(hours, console(("03 10:05", 15), ("03 10:40", 6))) == {3: 31}
    assert after(hours, console(("03 10:05", 15))) == {3: 30}


def test_a_total_with_no_models_does_not_hide_them(project):
    add(project, console(("03", 10), ("03", 5, "Default", HAIKU)))
    assert "names no models" in add(project, page(legacy_bucket([3], (15, None))))
    assert [entry.model for entry in entries(project)] == [HAIKU, SONNET]


def test_a_revision_that_keeps_the_total_replaces_a_day_with_more_detail(project):
    [result] = legacy_bucket([3], (10, SONNET))["results"]
    add(project, page(legacy_bucket([3]) | {"results": [result | {"service_tier": "batch"}]}))
    assert "Earlier sums stay" in add(project, console(("03", 10)))
    assert "1 day replaced" in add(project, console(("03", 10, "Default", HAIKU)))
    assert [entry.model for entry in entries(project)] == [HAIKU]


def test_a_second_last_page_is_a_new_answer(db):
    first, last = page(analytics_row(3, 400, model=SONNET), more=True), page(analytics_row(3, 20, model=HAIKU))
    assert after(first, last, last) == {3: 420}
    assert after(first, last, page(analytics_row(3, 7, model=SONNET))) == {3: 7}


def test_the_pages_of_an_answer_by_rows_add_up_in_any_order(db):
    rows = [
        analytics_row(3, 400, model=SONNET, api_key_id="a"),
        analytics_row(4, 30, model=SONNET, api_key_id="a"),
        analytics_row(3, 20, model=HAIKU, api_key_id="b"),
        analytics_row(3, 1, model=SONNET, api_key_id=None),
    ]
    pages = [page(*rows[:2], more=True, **SNAPSHOT), page(rows[2], more=True, **SNAPSHOT), page(rows[3], **SNAPSHOT)]
    for order in permutations(pages):
        assert after(*order, order[0]) == {3: 421, 4: 30}
    assert after(pages[2], console(("03", 7)), pages[2], *pages[:2]) == {3: 421, 4: 30}
    by_model = page(analytics_row(3, 401, model=SONNET), analytics_row(3, 20, model=HAIKU), **SNAPSHOT)
    assert after(*pages, by_model) == after(by_model, *pages) == after(pages[0], by_model) == {3: 421, 4: 30}
    assert after(pages[0], console(("03", 421), ("04", 30)), *pages[1:]) == {3: 421, 4: 30}
    assert after(*pages, console(("03 00:00", 200), ("03 10:00", 210))) == {3: 421, 4: 30}
    later = page(analytics_row(3, 7, model=HAIKU, api_key_id="b"), data_refreshed_at="2026-11-21T04:00:00Z")
    assert after(*pages, later) == {3: 7, 4: 30}


def test_usage_with_no_key_is_not_taken_for_the_total_of_all_keys(db):
    no_key, other_day = analytics_row(3, 400, model=SONNET), analytics_row(4, 30, model=SONNET, api_key_id="a")
    last = page(analytics_row(3, 20, model=SONNET, api_key_id="a"), **SNAPSHOT)
    assert after(page(no_key, other_day, more=True, **SNAPSHOT), last) == {3: 420, 4: 30}


def test_openais_endpoints_do_not_replace_each_other(project):
    for fresh, endpoint in ((1, "completions"), (20, "embeddings"), (300, "decisions"), (2, "completions")):
        add(project, page(openai_bucket(3, openai_usage(fresh, endpoint))))
    images = {"object": "organization.usage.images.result", "images": 2, "num_model_requests": 2}
    for results in ([images], [openai_usage(9, "moderations")], []):
        assert add(project, page(openai_bucket(3, *results))).startswith("Skipped: ")
    assert fresh_by_day(project) == {3: 322}


def test_openrouters_calls_and_its_days_are_one_bill(project):
    header, first, second = sample("openrouter_calls.csv").splitlines(keepends=True)
    for export in (header + first, header + second + second, sample("openrouter_activity.json"), header + first):
        add(project, export)
    [entry] = entries(project)
    assert (entry.tokens.fresh, entry.usd) == (2500, Decimal("0.033345"))


TRAFFIC = {(day, hour, model): day * 100 + hour for day in (3, 4) for hour in (0, 7, 23) for model in (SONNET, HAIKU)}


def by_hour(day, hours):
    return console(
        *(
            (f"0{day} {hour:02}:00", TRAFFIC[day, hour, model], "Default", model)
            for hour in hours
            for model in (SONNET, HAIKU)
        )
    )


def day_total(day):
    return sum(count for (its_day, _, _), count in TRAFFIC.items() if its_day == day)


WHOLE_VIEWS = [
    [console(*((f"0{day}", day_total(day)) for day in (3, 4)))],
    [page(legacy_bucket([day], (day_total(day), None)), more=day == 3) for day in (3, 4)],
    [by_hour(3, (0, 7)), by_hour(3, (7, 23)), by_hour(4, (0, 7, 23))],
    [
        page(*(analytics_row(day, day_total(day) // 2, model=model) for day in (3, 4)), more=model == HAIKU, **SNAPSHOT)
        for model in (HAIKU, SONNET)
    ],
]


@settings(max_examples=15)
@given(st.lists(st.sampled_from(WHOLE_VIEWS), min_size=2, max_size=3), st.randoms())
def test_any_mix_of_views_of_the_same_traffic_gives_its_totals(db, views, random):
    exports = [export for view in views for export in view]
    random.shuffle(exports)
    assert after(*exports) == {3: day_total(3), 4: day_total(4)}


def test_removing_an_import_brings_back_what_it_replaced(project):
    for export in (console(("03", 1), ("04", 2)), console(("03", 10), ("04", 2)), console(("03", 100))):
        add(project, export)
    first, second, third = Export.objects.order_by("pk").values_list("pk", flat=True)
    assert ledger.remove(Project.named("another").pk, third) is None
    for pk, expected in ((second, {3: 100, 4: 2}), (third, {3: 1, 4: 2}), (first, {})):
        ledger.remove(project.pk, pk)
        assert fresh_by_day(project) == expected


def test_deleting_a_project_deletes_its_ledger_alone(project):
    other = Project.named("another")
    add(project, console(("03", 1)))
    add(other, console(("03", 2)))
    delete_project(project)
    assert (Export.objects.count(), Line.objects.count(), fresh_by_day(other)) == (1, 1, {3: 2})
