import html
import re
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

import pytest

from dashboard import parameters
from dashboard.scope import Scope
from ingest.models import StoredCall
from projects.models import Project
from tests.support.api import record

DAY = 86_400


@pytest.fixture
def visit(api, browser_client):
    def get(address="", **headers):
        api.get("summary")
        return browser_client.get(f"/projects/{api.project.pk}/{address}", headers=headers)

    return get


def query_of(url):
    return parse_qs(urlsplit(url).query)


def test_seven_tabs_and_settings_keep_the_view(visit):
    view = "app=a&app=b&without=user&from=2026-11-03&previous_from=2026-10-01&previous_to=2026-10-02&tz=Asia/Tokyo"
    page = visit(f"keys/?{view}&sort=cost")
    tabs, subtabs = page.context["tabs"], page.context["subtabs"]
    assert [tab.label for tab in tabs] == ["Overview", "Explore", "Misses", "Advisor", "Calls", "Reports", "Alerts"]
    assert [tab.label for tab in subtabs if tab.is_current] == ["Keys"]
    assert all(query_of(tab.url) == parse_qs(view) for tab in [*tabs, *subtabs])
    assert page.text.count('aria-label="Settings"') == 1
    assert "covers the whole project" in visit("alerts/?app=a").text


def test_an_empty_project_opens_on_set_up(api, browser_client):
    assert browser_client.get("/").url == f"/projects/{api.project.pk}/setup/"
    empty = Project.named("empty")
    api.send(record())
    assert browser_client.get("/").url == f"/projects/{api.project.pk}/"
    assert browser_client.get("/", {"project": empty.pk}).url == f"/projects/{empty.pk}/setup/"


def test_the_bar_keeps_a_pages_own_parameters_but_not_its_place(visit):
    bar = visit("calls/?app=a&app=b&tag=team&tag_value=x&without=user&outcome=lost&new=1&cursor=0_0").context["bar"]
    kept = {"app": ["a", "b"], "tag.team": ["x"], "without": ["user"], "outcome": ["lost"], "new": ["1"]}
    assert query_of(bar.presets[0][-1]) == kept | {"range": ["24h"]}
    chips = {(chip.name, chip.value): query_of(chip.url) for chip in bar.chips}
    assert set(chips) == {("app", "a"), ("app", "b"), ("team", "x"), ("without", "user"), ("outcome", "Any miss")}
    assert chips["app", "a"] == kept | {"app": ["b"]}
    assert visit("misses/?outcome=lost").context["bar"].chips == []


def test_a_change_to_one_filter_leaves_the_others_missing_values(api):
    scope = Scope.read(api.project, {"without": ["user", "release"], "agent": "a"})
    assert query_of(scope.url("calls", user="u")) == {"without": ["release"], "agent": ["a"], "user": ["u"]}
    no_agent = scope.url("calls", **parameters.as_query("agent", None))
    assert query_of(no_agent) == {"without": ["user", "release", "agent"]}


@pytest.mark.parametrize(
    ("query", "phrase"),
    [
        ("from=2026-11-03&to=2026-11-04", "on 3 Nov 2026"),
        ("from=2026-11-03T00:00Z&to=2026-11-04T00:00Z&tz=Asia/Tokyo", "from 3 Nov 2026, 09:00 to 4 Nov 2026, 09:00"),
        ("from=2026-11-03T09:00:05&to=2026-11-03T09:30", "on 3 Nov 2026 from 09:00:05 to 09:30:00"),
        ("from=2026-11-01T05:00Z&to=2026-11-01T06:00Z&tz=US/Eastern", "on 1 Nov 2026 from 01:00 EDT to 01:00 EST"),
        ("from=2026-11-03T09:00", "since 3 Nov 2026, 09:00"),
        ("to=2026-11-03T09:00", "before 3 Nov 2026, 09:00"),
    ],
)
def test_a_range_in_words(api, query, phrase):
    assert Scope.read(api.project, parse_qs_once(query)).phrase == phrase


def parse_qs_once(query):
    return {name: value for name, [value] in parse_qs(query).items()}


def test_zooming_out_ends_at_everything(api, visit):
    api.send(record(0), record(4 * DAY), record(8 * DAY))
    query, phrases = "from=2026-11-07T09:00&to=2026-11-07T10:00", []
    while url := visit(f"calls/?{query}").context["bar"].zoomed_out:
        query = urlsplit(url).query
        phrases.append(Scope.read(api.project, parse_qs_once(query)).phrase)
    assert phrases == ["on 7 Nov 2026", "from 6 Nov 2026 to 8 Nov 2026", "from 3 Nov 2026 to 11 Nov 2026", "so far"]


def test_a_remembered_zone_does_not_move_the_dates_of_a_link(visit, browser_client):
    browser_client.cookies["cachemeter_zone"] = "Asia%2FTokyo"
    addresses = ["calls/", "calls/?from=2026-11-03T00:00Z", "calls/?from=2026-11-03", "calls/?tz=Europe/Oslo"]
    zones = [visit(address).context["scope"].selection.zone.key for address in addresses]
    assert zones == ["Asia/Tokyo", "Asia/Tokyo", "UTC", "Europe/Oslo"]
    browser_client.cookies["cachemeter_zone"] = "Nowhere"
    assert visit("calls/").status_code == 200


@pytest.mark.parametrize("address", ["", "status/", "setup/arrivals/"])
def test_no_poll_is_cached(visit, address):
    assert "no-store" in visit(address, hx_request="true")["Cache-Control"]


def test_choices_are_text_and_bounded(api, visit):
    users = ["a%b", "a_b", "axb", "a\\b", *(f"user-{n}" for n in range(30))]
    api.send(*(record(n, user=user, tags={"7": user}) for n, user in enumerate(users)))
    for subject in ("user", "tag.7"):
        for text, found in [("%25", ["a%b"]), ("A_", ["a_b"]), ("%5C", ["a\\b"])]:
            assert visit(f"choices/?of={subject}&q={text}").json() == {"values": found, "more": False, "next": None}
    many = visit("choices/?of=user&q=user-").json()
    assert len(many["values"]) == 20 and many["more"]
    assert visit("choices/?of=tag").json()["values"] == ["7"]
    for bad in ("of=password", "of=user&q=%00", "of=user&cursor=x", f"of=user&cursor={'9' * 18}"):
        assert visit(f"choices/?{bad}").status_code == 400


@pytest.mark.parametrize("subject", ["user", "tag.order"])
def test_a_search_in_parts_finds_everything(api, visit, monkeypatch, subject):
    monkeypatch.setattr("stats.search.FACTS_AT_ONCE", 25)
    monkeypatch.setattr("stats.search.LABELS_AT_ONCE", 25)
    api.send(*(record(n // 4, user=f"n{n}.", tags={"order": f"n{n}."}) for n in range(120)))
    found, cursor, parts = set(), "", 0
    while cursor is not None:
        answer = visit(f"choices/?of={subject}&q=7.&cursor={cursor}").json()
        found, cursor, parts = found | set(answer["values"]), answer["next"], parts + 1
    assert found == {f"n{n}." for n in range(7, 120, 10)} and parts > 3


def test_calls_by_cost_page_through_ties(api, visit, monkeypatch):
    monkeypatch.setattr("dashboard.pages.calls.PAGE_SIZE", 2)
    sizes = [5, 9, 5, 5, 1, 5]
    api.send(*(record(n // 3, fresh=size, id=str(n)) for n, size in enumerate(sizes)), record(model="x", id="free"))
    calls, cursor = [], ""
    while cursor is not None:
        page = visit(f"calls/?sort=cost&cursor={cursor}").context
        calls, cursor = calls + [item.call for item in page["items"]], page["next"]
    assert [call.fresh for call in calls] == [9, 5, 5, 5, 5, 1, 3] and len({call.id for call in calls}) == 7
    for bad in ("sort=size", "sort=cost&cursor=NaN_0_0", "sort=lost&cursor=0_0"):
        assert visit(f"calls/?{bad}").status_code == 400


@pytest.fixture
def conversations(api):
    """Each call costs $0.30. Nothing in `around` is on 4 November."""
    days = {"around": [0, 2], "into": [0, 1], "within": [1, 1.1, 1.2]}
    for name, starts in days.items():
        api.send(*(record(day * DAY, fresh=100_000, conversation=name, user=f"day {day}") for day in starts))
    return lambda **query: api.get("conversations", **query)


def test_conversations_count_only_the_selected_calls(conversations, visit):
    def figures(**query):
        rows = conversations(sort="cost", **query)["results"]
        return [(row["conversation"], row["calls"], row["all_calls"], Decimal(row["cost_usd"])) for row in rows]

    one_day = {"from": "2026-11-04", "to": "2026-11-05"}
    assert figures(**one_day) == [("within", 3, 3, Decimal("0.9")), ("into", 1, 2, Decimal("0.3"))]
    assert figures(user="day 2") == [("around", 1, 2, Decimal("0.3"))]
    assert figures(user="day 2", **one_day) == []
    for sort in ("lost", "misses", "calls", "recent"):
        assert conversations(sort=sort, **one_day)["results"][0]["conversation"] == "within"
    page = visit("conversations/?from=2026-11-04&through=2026-11-04&page=9")
    assert "2 conversations on 4 Nov 2026" in page.text and len(page.context["rows"]) == 2


def test_conversations_are_paged_and_refuse_bad_parameters(api, conversations):
    first = conversations(sort="recent", limit="2")
    last = conversations(sort="recent", limit="2", cursor=first["next"])
    assert [row["conversation"] for row in first["results"] + last["results"]] == ["around", "within", "into"]
    assert (last["count"], last["next"]) == (3, None)
    for name, value in [("sort", "size"), ("limit", "0"), ("limit", "x"), ("cursor", "-1"), ("cursor", "9" * 30)]:
        assert name in api.client.get("/api/v1/conversations", {name: value}).json()["error"]


def test_a_calls_page_gives_fees_each_and_links_its_user(api, visit):
    searched = record(fresh=1000, id="a", user="a&b", extra={"server_tool_use": {"web_search_requests": 2}})
    api.send(searched, {"model": "gpt-4o", "id": "b", "usage": {"prompt_tokens": 5000, "completion_tokens": 1}})
    page, unknown = (visit(f"calls/{StoredCall.objects.get(call_id=name).id}/").text for name in "ab")
    words = html.unescape(re.sub(r"<[^>]+>", "", page))
    assert "$0.01 each" in words and "$3.00 per million" in words and "10,000" not in words
    assert "user/?user=a%26b" in page
    assert "no cache counts" in unknown and "likely" not in unknown
