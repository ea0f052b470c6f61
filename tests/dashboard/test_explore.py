import csv
import html
import io
import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from dashboard.explore.figures import FIGURES
from tests.support.api import record

DAY = 86_400
ODD = '=HYPERLINK("x") <b>%{y}&a=b#c'
# Fresh tokens cost $3 a million.
SPENDERS = [
    record(0, fresh=100_000, user="ann", app="chat", tags={"team": "search"}, conversation="talk"),
    record(DAY, fresh=200_000, user="ann", app="mail", tags={"team": "search"}),
    record(DAY, fresh=150_000, user=ODD, app="chat", tags={"team": ODD}),
    record(2 * DAY, fresh=50_000, user="007", app="chat"),
    record(2 * DAY, fresh=10_000, app="chat"),
    record(2 * DAY, user="bob", app="free", model="no price"),
]


@pytest.fixture
def visit(api, browser_client):
    api.send(*SPENDERS).get("summary")

    def get(path, **query):
        address = path if path.startswith("/") else f"/projects/{api.project.pk}/{path}"
        return browser_client.get(address, query, follow=True)

    return get


def texts(table):
    return [[name.text for name in row.names] + [cell.text for cell in row.cells] for row in table.rows]


def test_the_table_has_the_top_rows_the_rest_and_the_total(visit):
    table = visit("explore/", group_by="user", limit=2).context["table"]
    assert [row[:4] for row in texts(table)] == [["ann", "2", "0.0%", "$0.90"], [ODD, "1", "0.0%", "$0.45"]]
    assert (table.groups_in_rest, table.rest[2].text, table.total[2].text) == (3, "$0.18", "$1.53")
    cheapest, *_ = texts(visit("explore/", group_by="user", order="cost_usd").context["table"])
    assert cheapest == ["bob", "1", "0.0%", "unpriced", "unpriced", "unpriced"]


@pytest.mark.parametrize("groups", ["user,tag.team", "day,prompt_size", "outcome,agent,hour", "provider,week,month"])
def test_every_row_leads_to_its_own_calls_and_to_a_view_of_them(visit, groups):
    asked = {"group_by": groups, "app": ["chat", "free"], "from": "2026-11-03T08:30Z", "tz": "Asia/Kolkata"}
    rows = visit("explore/", **asked).context["table"].rows
    assert sum(int(row.cells[0].text) for row in rows) == 5
    for row in rows:
        count = int(row.cells[0].text)
        assert len(visit(row.cells[0].url).context["items"]) == count
        assert visit(row.url).context["total"].calls == count


def test_a_count_of_misses_leads_to_misses_alone(api, visit):
    thread = {"app": "mixed", "conversation": "m"}
    api.send(record(0, write=9000, **thread), record(9, read=9000, **thread), record(900, write=9000, **thread))
    api.get("summary")
    asked = {"figure": "misses", "app": "mixed", "outcome": ["hit", "lost"]}
    [row] = visit("explore/", group_by="app", **asked).context["table"].rows
    assert (row.cells[-1].text, len(visit(row.cells[-1].url).context["items"])) == ("1", 1)
    _, hits = visit("explore/", group_by="outcome", **asked).context["table"].rows
    assert (hits.cells[-1].text, hits.cells[-1].url) == ("0", None)


def test_each_figure_has_a_chart_that_suits_each_grouping(visit):
    for figure in FIGURES:
        assert visit("explore/", figure=figure, group_by="app,day").context["chart"].drawing["data"]

    def drawn(**query):
        return visit("explore/", **query).context["chart"].drawing["data"]

    [by_app] = drawn(group_by="app")
    assert (by_app["orientation"], by_app["x"]) == ("h", [0.93, 0.6, None])
    [over_time] = drawn(group_by="")
    assert over_time["type"] == "bar" and sum(filter(None, over_time["y"])) == pytest.approx(1.53)
    assert [(trace["name"], trace["y"]) for trace in drawn(group_by="day,app")][:2] == [
        ("chat", [0.3, 0.45, 0.18]),
        ("mail", [None, 0.6, None]),
    ]
    assert {trace.get("type") for trace in drawn(group_by="day,app", figure="hit_rate")} == {None}  # lines


def test_a_chart_of_many_users_still_adds_up(api, visit):
    api.send(*(record(fresh=1000, user=f"u-{n}") for n in range(30))).get("summary")
    traces = visit("explore/", group_by="user,day").context["chart"].drawing["data"]
    assert (len(traces), traces[-1]["name"]) == (9, "The rest")
    assert sum(y for trace in traces for y in trace["y"] if y) == pytest.approx(1.53 + 0.09)


def test_the_csv_is_exact_and_keeps_names_as_text(visit):
    reply = visit("explore.csv", group_by="user", limit=1)
    *rows, total = csv.DictReader(io.StringIO(reply.getvalue().decode("utf-8-sig")))
    assert [(row["user"], row["cost_usd"]) for row in rows] == [
        ("ann", "0.9"),
        (f"'{ODD}", "0.45"),
        ("'007", "0.15"),
        ("", "0.03"),
        ("bob", ""),
    ]
    assert (total["row"], Decimal(total["cost_usd"]), total["calls"]) == ("total", Decimal("1.53"), "6")


def test_a_bad_group_or_figure_is_named_on_the_page(visit):
    for name in ("group_by", "figure", "order"):
        reply = visit("explore/", **{name: "<colour>"})
        assert reply.status_code == 400 and f"{name} cannot be '<colour>'" in html.unescape(reply.text).lower()


def test_views_are_saved_replaced_and_removed(api, browser_client, visit):
    views = f"/projects/{api.project.pk}/explore/views/"
    for query in ("group_by=app", "group_by=app", "group_by=user&tag.team=search&range=all&tz=Asia/Tokyo"):
        reply = browser_client.post(f"{views}?{query}", {"name": " Who  pays "}, follow=True)
    assert "Replaced the view “Who pays”" in reply.text
    [view] = visit("explore/").context["saved"]
    opened = visit(f"explore/?{view.query}")
    assert [row[0] for row in texts(opened.context["table"])] == ["ann"]
    assert (opened.context["current"], opened.context["scope"].selection.zone.key) == (view.query, "UTC")
    assert "needs a name" in browser_client.post(views, {"name": "x" * 81}, follow=True).text
    assert browser_client.post(f"{views}?group_by=colour", {"name": "bad"}).status_code == 400
    assert len(visit(f"{views}{view.pk}/remove/").context["saved"]) == 1  # only a POST removes it
    assert not browser_client.post(f"{views}{view.pk}/remove/", follow=True).context["saved"]


def test_users_are_searched_and_each_has_a_page(api, visit):
    assert [row[0] for row in texts(visit("users/", search="AN").context["table"])] == ["ann"]
    assert [row[0] for row in texts(visit("users/", search="%").context["table"])] == [ODD]
    assert "No user with such a name" in visit("users/", search="_").text
    thread = {"user": "eve", "conversation": "long"}
    others = record(1000, read=51_000, conversation="long", user="ann")
    api.send(record(0, write=50_000, fresh=0, **thread), record(900, write=51_000, fresh=0, **thread), others)
    api.get("summary")
    page = visit("user/", user="eve")
    tiles = {tile["label"]: tile["cell"].text for tile in page.context["tiles"]}
    # 101,000 written at $3.75 a million, and 50,000 of them could have been read at $0.30.
    assert (tiles["Cost"], tiles["Misses"], tiles["Lost"], tiles["Hit rate"]) == ("$0.38", "1", "$0.17", "0.0%")
    assert [(row["id"], row["totals"].calls) for row in page.context["conversations"]] == [("long", 2)]
    assert "past the 5-minute TTL" in page.text
    assert "No calls by nobody" in visit("user/", user="nobody").text


def test_narrowing_by_a_bar_and_a_row_and_saving_the_view(page, server):
    key = server.key("explored")
    server.post(key, SPENDERS)
    server.get(key)
    page.goto(server.url)
    page.locator("header summary").click()
    page.get_by_role("link", name="explored").click()
    page.get_by_role("link", name="Explore", exact=True).click()
    page.get_by_label("Group by").select_option("user")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#chart-explore .ytick").nth(1)).to_have_text(re.compile(r"^=HYPERLINK\(….*%\{y\}&a=b#c$"))
    page.locator("#chart-explore .point").nth(1).click(force=True)
    expect(page.locator("h1")).to_contain_text("1 call cost $0.45")
    expect(page.locator(".filter-bar .chip")).to_contain_text(ODD)

    page.get_by_text("Save this view").click()
    page.get_by_label("Name", exact=True).fill(ODD)
    page.get_by_role("button", name="Save for the project").click()
    expect(page.locator(".views [aria-current]")).to_have_text(ODD)
    page.locator("tbody tr", has_text="chat").locator("td").first.click(position={"x": 300, "y": 10})
    expect(page.locator("#groups h2")).to_contain_text("Cost by model")
    page.locator("tbody").get_by_role("link", name="$0.45").click()
    expect(page.locator("tbody tr")).to_have_count(1)
