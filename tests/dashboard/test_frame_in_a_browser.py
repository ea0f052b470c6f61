"""The frame's tabs, pickers, zones and refreshing, all on one project."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.api import record
from tests.support.browser import serious_violations

ODD_USER = "<b>50%_off</b> & co"
POLL_MS = 1500


@pytest.fixture(scope="module")
def home(server):
    """From 09:00 UTC. Call 521 of `long` is the cheaper of the two misses, and the later."""
    long = {"conversation": "long", "app": "bot", "user": "ann", "tags": {"team": "search"}}
    other = {"conversation": "other", "app": "mail", "user": ODD_USER}
    records = [record(0, write=9000, **long), *(record(n * 10, read=9000, **long) for n in range(1, 520))]
    records += [record(9000, write=9000, **long), record(0, write=90_000, **other), record(3600, write=90_000, **other)]
    key = server.key("framed")
    server.post(key, records)
    server.get(key)
    with server.database() as database:
        [(pk,)] = database.execute("SELECT id FROM projects_project WHERE name = 'framed'")
    return f"{server.url}/projects/{pk}/"


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def pick(page, picker, text, *keys):
    page.locator("summary", has_text=picker).press("Enter")
    expect(page.locator("[role=combobox]:focus")).to_be_visible()
    page.keyboard.insert_text(text)
    if keys:
        expect(page.locator("[role=option]")).to_have_count(1)
    with page.expect_navigation():
        for key in (*keys, "Enter"):
            page.keyboard.press(key)


def query_of(page):
    return parse_qs(urlsplit(page.url).query)


def test_back_after_a_refresh(page, home):
    with page.expect_response(lambda response: response.status == 204):
        page.goto(home)
    follow(page, "Calls")
    page.evaluate("history.back()")
    expect(page.locator("h1")).to_contain_text("Caching saved", timeout=10_000)


def test_the_zone_changes_for_one_reader_and_keeps_the_view(page, home, server, open_page):
    page.goto(f"{home}calls/?app=mail&outcome=lost")
    pick(page, "UTC", "tokyo")
    assert query_of(page) == {"app": ["mail"], "outcome": ["lost"], "tz": ["Asia/Tokyo"]}
    follow(page, "3 Nov 2026, 19:00:00")
    expect(page.locator(".lead")).to_contain_text("19:00:00 JST")
    page.goto(f"{home}calls/")
    expect(page.locator("tbody tr").first).to_contain_text("20:30:00")

    colleague = open_page(server)
    colleague.goto(f"{home}calls/")
    expect(colleague.locator("tbody tr").first).to_contain_text("11:30:00")


def test_an_hour_in_the_zone_of_the_address(page, home):
    page.goto(f"{home}?tz=Asia/Tokyo&from=2026-11-03T09:00Z&to=2026-11-03T10:00Z")
    expect(page.locator("h1")).to_contain_text("on 3 Nov 2026 from 18:00 to 19:00")
    expect(page.locator(".lead").first).to_contain_text("361 calls")
    follow(page, "Calls")
    follow(page, "Zoom out")
    expect(page.locator("h1")).to_have_text("Calls on 3 Nov 2026")
    follow(page, "3 Nov 2026, 20:30:00")
    expect(page.locator(".lead")).to_contain_text("JST")


def test_all_misses_by_dollars_and_a_late_miss_in_its_timeline(page, home):
    page.goto(f"{home}misses/")
    follow(page, "All misses")
    # 90,000 and 9,000 tokens × ($3.75 − $0.30) per million.
    expect(page.locator("tbody td:last-child")).to_have_text(["$0.3105", "$0.0311"])
    follow(page, "3 Nov 2026, 11:30:00")
    follow(page, "Its conversation")
    expect(page.locator("tr[aria-current]")).to_contain_text(re.compile(r"521.*TTL expired", re.S))
    expect(page.locator("#chart-timeline")).to_contain_text("Call 521")


def test_pickers_by_keyboard_and_through_the_tabs(page, home):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{home}calls/?sort=cost")
    pick(page, "User", "%_", "ArrowDown")
    pick(page, "User", "ann")
    page.locator("summary", has_text="Tag").click()
    page.get_by_role("option", name="team").click()
    expect(page.locator("[role=option]")).to_have_text(["(none)", "search"])
    assert serious_violations(page) == [] and page.evaluate("document.documentElement.scrollWidth") == 375
    with page.expect_navigation():
        page.get_by_role("option", name="search").click()
    assert query_of(page)["sort"] == ["cost"]
    for tab in ("Reports", "Alerts", "Settings", "Keys", "Calls"):
        follow(page, tab)
    assert query_of(page) == {"user": [ODD_USER, "ann"], "tag.team": ["search"]}
    follow(page, "Remove the filter user ann")
    expect(page.locator(".chip b")).to_have_text([ODD_USER, "search"])


def test_a_live_page_says_that_it_is_stale_and_recovers(page, home, expected_errors):
    expected_errors += ["Failed to load resource", "htmx:", "Response Status Error"]
    page.clock.install(time="2026-11-05T12:00:00Z")
    page.goto(f"{home}misses/?app=none&tz=Asia/Tokyo")
    page.get_by_role("link", name="Show them all").focus()  # which holds refreshes back, but not the warning
    hung = []
    faults = [lambda route: route.abort(), lambda route: route.fulfill(status=502), lambda route: hung.append(route)]
    for fault in faults:
        page.route("**/misses/**", fault)
        page.clock.run_for(10_000)
        expect(page.locator("#stale")).to_contain_text("stale: it has not been updated since 5 Nov 2026, 21:0")
        page.unroute("**/misses/**")
        page.clock.run_for(POLL_MS)
        expect(page.locator("#stale")).to_be_empty()
