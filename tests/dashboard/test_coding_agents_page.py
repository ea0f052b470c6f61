"""The page of coding agents, and a session's context over time."""

import html
import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from stats.models import AppMark
from tests.dashboard.test_charts import PHONE, faults_of_tables
from tests.support.api import record
from tests.support.browser import serious_violations

HOSTILE = "<b>%{x}</b>"


def call(seconds, read, write, kind=None, **fields):
    tags = {"repository": "shop", "branch": f"feature/{HOSTILE}-with-a-long-name", "agent_type": kind}
    named = {"coding_agent": "claude_code", "app": "shop", "conversation": "s", "user": "ada", "tags": tags}
    return record(seconds, read, write, fresh=0, model="claude-opus-4-6", **named | fields)


# At $0.50 a million to read and $6.25 to write: $0.625, $1.30, $0.125, $0.05, $2.00 and $0.25.
SESSION = [
    call(0, 0, 100_000),
    call(60, 100_000, 200_000),
    call(70, 0, 20_000, "Explore", agent=HOSTILE),
    call(80, 0, 8000, agent="a2"),
    call(3 * 86_400 + 80, 0, 320_000),
    call(3 * 86_400 + 140, 0, 40_000, compacted=True),
]
OTHER = record(0, fresh=1_000_000, model="claude-opus-4-6", app="support")  # $5


@pytest.fixture
def visit(api, browser_client):
    def get(path="coding-agents/", **query):
        api.get("summary")
        reply = browser_client.get(f"/projects/{api.project.pk}/{path}", query)
        assert reply.status_code == 200
        return reply

    return get


def words(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.text.partition("<main")[2])).split())


def rows_of(card):
    return [(row.names[-1].text, row.cells[2].full) for row in card.table.rows]


def test_the_page_counts_only_agents_calls_and_its_links_lead_to_the_same(api, visit):
    api.send(*SESSION, OTHER)
    page = visit()
    assert "cost $4.35 so far. $3.30 of that, 75.9%, went to prompts over 200k tokens." in words(page)
    assert "Subagents and side calls cost $0.18." in words(page) and HOSTILE not in page.text
    people, repositories, kinds, _ = page.context["cards"]
    assert rows_of(people) + rows_of(repositories) == [("ada", "$4.35"), ("shop", "$4.35")]
    assert rows_of(kinds) == [("(main thread)", "$4.175"), ("Explore", "$0.125"), ("(unknown kind)", "$0.05")]
    links = [page.context["large"].url, kinds.table.rows[0].cells[2].url, page.context["calls_url"]]
    assert [len(api.calls(**parse_qs(urlsplit(link).query) | {"sort": []})) for link in links] == [2, 4, 6]
    assert "No calls of coding agents match" in words(visit(coding_agent="codex"))


def test_the_tab_is_for_projects_with_agents_or_marked_apps(api, visit):
    api.send(OTHER)
    assert "Coding agents" not in visit("users/").text and "No coding agent has reported" in visit().text
    AppMark.objects.create(project=api.project, app="support", coding_agent="codex")
    assert "Coding agents" in visit("users/").text and "cost $5.00 so far" in words(visit())
    api.send(*SESSION)
    assert "cost $9.35 so far" in words(visit())


def test_more_branches_than_the_rollup_keeps(api, visit):
    api.send(*(call(n, 0, 16_000, conversation=None, tags={"branch": f"b{n}"}) for n in range(130)))
    table = visit().context["branches"].table
    assert (len(table.rows), table.groups_in_rest, table.rest[2].full) == (10, 120, "$12.00")
    assert api.get("summary", **{"tag.branch": "b129"})["cost_usd"] == "0.1"
    api.send(*(call(n, 0, 0, user="bob", tags={"repository": f"r{n}"}) for n in range(12)))
    assert "No call names a branch." in words(visit(user="bob"))


def traces_of(reply):
    figure = json.loads(re.search(r'id="chart-context".*?<script[^>]*>(.*?)</script>', reply.text, re.S)[1])
    return {trace["name"]: trace for trace in figure["data"]}


def test_a_sessions_context_with_its_break_cut_short(api, visit):
    api.send(*SESSION)
    page = visit("conversations/timeline/", id="s")
    assert "This session cost $4.35 and lost $1.73 to 1 miss. Prompts over 200k tokens cost $3.30." in words(page)
    assert "320k tokens, and was compacted once. It had one break, of 3 d. Its 2 subagents cost $0.18." in words(page)
    traces = traces_of(page)
    assert {name: list(filter(None, trace["y"])) for name, trace in traces.items() if name != "Break"} == {
        "Main thread": [100_000, 300_000, 320_000, 40_000],
        "Subagents": [20_000, 8000],
        "TTL expired": [320_000],
        "Compaction": [40_000],
    }
    assert traces["Main thread"]["x"] == pytest.approx([0, 60, 80, 140], abs=3)
    assert "<b>" not in str(traces) and "%{x}" not in str(traces)


def test_a_long_session_is_drawn_whole_with_its_peak(api, visit):
    api.send(*(call(n * 7, 0, 0) | {"usage": {"fresh": 900 if n == 1501 else 500}} for n in range(2000)))
    main = traces_of(visit("conversations/timeline/", id="s"))["Main thread"]
    assert (max(main["y"]), main["x"][0], main["x"][-1]) == (900, 0, 1999 * 7) and len(main["x"]) <= 1210


def test_both_pages_are_accessible_and_fit_a_phone(page, server):
    key = server.key("coding agents")
    server.post(key, [*SESSION, call(90, 0, 1100, user="a-person-with-a-long-address@example.com", conversation="t")])
    server.get(key)
    with server.database() as database:
        [(project,)] = database.execute("SELECT id FROM projects_project WHERE name = 'coding agents'")
    page.set_viewport_size(PHONE)
    for path, scheme in (("coding-agents/", "light"), ("conversations/timeline/?id=s", "dark")):
        page.emulate_media(color_scheme=scheme)
        page.goto(f"{server.url}/projects/{project}/{path}")
        page.locator(".nsewdrag").first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert faults_of_tables(page) + serious_violations(page) == []
    compaction = page.locator("#chart-context .scatterlayer .trace").last.locator(".point")
    compaction.scroll_into_view_if_needed()
    compaction.click(force=True)
    page.get_by_text("40,000 written").wait_for()
