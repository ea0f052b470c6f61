"""Charts and tables in a browser. The tests share one project."""

import re
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.api import record

PHONE = {"width": 375, "height": 700}
DAY = 86_400
WEEK = "from=2026-10-29&through=2026-11-04"
PAGES_WITH_TABLES = [
    *("", "explore/", "explore/?group_by=app&group_by=model&group_by=day", "users/", "user/?user=big", "misses/"),
    *("calls/", "conversations/", "conversations/timeline/?id=big", "advisor/", "advisor/replay/"),
    *("advisor/compare/?date=2026-11-03", "reports/", "reports/2026-11/", "alerts/", "prices/", "setup/"),
]
# For each cell that holds an amount: its table and column, its text, and whether it is all on the screen.
DOLLAR_CELLS = """() => [...document.querySelectorAll("td, tfoot th")]
  .filter((cell) => /^[−+]?<?\\$[\\d,.]+/.test(cell.textContent.trim()))
  .map((cell) => {
    const table = cell.closest("table"), box = cell.getBoundingClientRect();
    const frame = (cell.closest(".scroll") ?? document.documentElement).getBoundingClientRect();
    return {
      table: [...document.querySelectorAll("table")].indexOf(table),
      column: [...cell.parentNode.cells].slice(0, cell.cellIndex + 1).reduce((sum, each) => sum + each.colSpan, 0),
      text: cell.textContent.trim(),
      isShown: box.width > 0,
      fits: box.left >= frame.left - 1 && box.right <= Math.min(frame.right, innerWidth) + 1,
    };
  })"""


def traffic():
    """Each day from 29 October, a large and a tiny app miss once. The large one misses for two causes on 3 November."""
    records = []
    for day in range(-5, 2):
        for app, tokens, model in (("big", 190_000, "claude-opus-4-1"), ("tiny", 1100, "claude-sonnet-4-6")):
            thread = {"model": model, "app": f"{app}-assistant-with-a-long-name", "conversation": app, "user": app}
            thread |= {"release": f"1.{day >= 0:d}", "tags": {"team": app}}
            records.append(record(day * DAY, write=tokens, **thread))
            records += [record(day * DAY + n, read=tokens, **thread) for n in range(60, 400, 10) if app == "big"]
    switched = {"app": "big-assistant-with-a-long-name", "conversation": "big", "model": "claude-opus-4-6"}
    return [*records, record(420, write=190_000, **switched), record(500, **switched | {"model": "claude-opus-4-1"})]


@pytest.fixture(scope="module")
def home(server):
    key = server.key("charts")
    assert server.post(key, traffic()).json()["rejected"] == []
    server.get(key)
    with server.database() as database:
        [(project,)] = database.execute("SELECT id FROM projects_project WHERE name = 'charts'")
    return f"{server.url}/projects/{project}/"


def area_of(page, chart):
    area = page.locator(f"#chart-{chart} .nsewdrag")
    area.evaluate("area => area.scrollIntoView({block: 'center'})")
    return area.bounding_box()


def spot(area, across, down=0.5):
    return area["x"] + area["width"] * across, area["y"] + area["height"] * down


def press_and_move(page, chart, start, end):
    area = area_of(page, chart)
    page.mouse.move(*spot(area, start))
    page.mouse.down()
    page.mouse.move(*spot(area, end), steps=3)


def query_after(page, action):
    with page.expect_navigation(wait_until="commit"):
        action()
    return parse_qs(urlsplit(page.url).query)


def middle_of(page, chart, trace, point):
    area_of(page, chart)
    bar = page.locator(f"#chart-{chart} .barlayer .trace").nth(trace).locator(".point path").nth(point)
    return spot(bar.bounding_box(), 0.5)


def test_a_drag_zooms_the_page_through_a_refresh_and_back_undoes_it(page, server, home):
    start = f"{home}?{WEEK}&tz=America/New_York&user=big&user=tiny&by_tag=team"
    page.goto(start)
    press_and_move(page, "cost", 4.5 / 7, 2.5 / 7)
    with page.expect_response(lambda response: response.status == 200):
        server.post(server.key("charts"), [record(40 * DAY)])
    assert query_after(page, page.mouse.up) == {
        "from": ["2026-10-31T00:00:00-04:00"],
        "to": ["2026-11-03T00:00:00-05:00"],
        **parse_qs("tz=America/New_York&user=big&user=tiny&by_tag=team"),
    }

    # Three days are drawn by the hour, and 1 November has 01:00 twice.
    page.goto(f"{home}?from=2026-10-31T06:00&to=2026-11-01T06:00&tz=America/New_York")
    press_and_move(page, "hit-rate", 20.5 / 25, 22.5 / 25)
    query = query_after(page, page.mouse.up)
    assert query["from"] + query["to"] == ["2026-11-01T01:00:00-05:00", "2026-11-01T04:00:00-05:00"]
    page.go_back()
    assert "from=2026-10-31T06:00" in page.url
    expect(page.locator("#chart-cost .nsewdrag")).to_be_visible()


def test_a_click_opens_the_segment_under_it(page, home):
    # The smaller cause, which a click on the stack once passed over.
    for chart, point in (("lost", 5), ("apps", 1)):
        page.goto(f"{home}misses/?{WEEK}")
        place = middle_of(page, chart, 1, point)
        query = query_after(page, lambda place=place: page.mouse.click(*place))
        assert query["outcome"] == ["model_switched"]
        if chart == "lost":
            assert query["from"] + query["to"] == ["2026-11-03T00:00:00+00:00", "2026-11-04T00:00:00+00:00"]


def test_on_a_phone_the_legend_is_short_and_a_finger_scrolls_or_zooms(page, home):
    page.set_viewport_size(PHONE)
    device = page.context.new_cdp_session(page)
    device.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def swipe(start, across, down):
        x, y = start
        for kind, step in (("touchStart", 0), *(("touchMove", step) for step in range(1, 5))):
            point = {"x": x + across * step / 4, "y": y + down * step / 4}
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.goto(f"{home}?{WEEK}")
    area = area_of(page, "cost")
    tops = page.locator("#chart-cost button").evaluate_all("buttons => buttons.map((button) => button.offsetTop)")
    assert len(tops) >= 6 and len(set(tops)) <= 2

    query = query_after(page, lambda: swipe(spot(area, 1.5 / 7), area["width"] * 4 / 7, 0))
    assert query["from"] + query["to"] == ["2026-10-30T00:00:00+00:00", "2026-11-04T00:00:00+00:00"]

    area, address = area_of(page, "cost"), page.url
    swipe(spot(area, 0.5, 0.9), 0, -150)
    assert page.locator("#chart-cost .nsewdrag").bounding_box()["y"] < area["y"] - 50
    # The page glides on after a swipe, and a tap would only stop it.
    scrolled = None
    while scrolled != (scrolled := page.evaluate("scrollY")):
        page.wait_for_timeout(500)
    assert page.url == address

    x, y = spot(area_of(page, "cost"), 0.1, 0.9)
    device.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    query = query_after(page, lambda: device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []}))
    assert "/calls/" in page.url and query["to"] == ["2026-10-31T00:00:00+00:00"]


def test_the_cost_fills_its_chart_and_the_uncached_cost_is_a_hover_or_a_click_away(page, home):
    page.goto(f"{home}?{WEEK}&user=big")
    page.mouse.move(*spot(area_of(page, "cost"), 0.5 / 7))
    # A write at $18.75 a million and 34 reads at $1.50, against 35 prompts at $15.
    expect(page.locator("#chart-cost .hoverlayer")).to_contain_text("Cost: $13.25Without caching: $99.75")
    top = "document.getElementById('chart-cost').layout.yaxis.range[1]"
    assert page.evaluate(top) < 15
    page.get_by_role("button", name="Without caching").press("Enter")
    assert page.evaluate(top) > 99
    expect(page.get_by_role("button", name="Without caching", pressed=True)).to_be_focused()


def test_an_amount_under_a_cent_shows_in_every_hover_and_on_every_axis(page, home):
    page.goto(f"{home}misses/?{WEEK}&user=tiny")
    # Each miss pays $3.75 a million for 1,100 tokens, instead of $0.30.
    for chart, across, down in (("lost", 1.5 / 7, 0.5), ("heatmap", 9.5 / 24, 0.5 / 7)):
        page.mouse.move(*spot(area_of(page, chart), across, down))
        expect(page.locator(f"#chart-{chart} .hoverlayer")).to_contain_text("$0.0038")
    page.mouse.move(*middle_of(page, "apps", 0, 0))
    expect(page.locator("#chart-apps .hoverlayer")).to_contain_text("$0.0228")
    for ticks in ("#chart-lost .ytick", "#chart-heatmap .colorbar text"):
        assert page.locator(ticks).all_text_contents()[1:3] == ["$0.001", "$0.002"]


def faults_of_tables(page):
    columns = defaultdict(list)
    for cell in page.evaluate(DOLLAR_CELLS):
        columns[cell["table"], cell["column"]].append(cell)
    tables_with_dollars_shown = {table for (table, _), cells in columns.items() if cells[0]["isShown"]}
    faults = set()
    for (table, column), cells in columns.items():
        if table not in tables_with_dollars_shown:
            faults.add(f"table {table} hides all its dollars")
        if any(cell["isShown"] and not cell["fits"] for cell in cells):
            faults.add(f"table {table}, column {column} is off the screen")
        decimals = {len(re.search(r"\$[\d,]+\.?(\d*)", cell["text"])[1]) for cell in cells}
        if len(decimals) > 1:
            faults.add(f"table {table}, column {column} mixes decimals: {[cell['text'] for cell in cells[:8]]}")
    return sorted(faults)


def test_on_a_phone_every_table_shows_its_dollars_with_one_number_of_decimals(page, home):
    page.set_viewport_size(PHONE)
    # Tables need no scripts, and Plotly takes most of a page's time.
    page.route(re.compile(r"/(plotly\.min|charts)\.js"), lambda route: route.fulfill(content_type="text/javascript"))
    page.goto(f"{home}calls/?{WEEK}")
    addresses = [home + path + ("&" if "?" in path else "?") + WEEK for path in PAGES_WITH_TABLES]
    addresses.append(page.locator("tr[data-href] a").first.evaluate("link => link.href"))
    addresses.append(home.partition("projects/")[0] + "organization/?month=2026-11")
    faults = []
    for address in addresses:
        assert page.goto(address).ok, address
        if "replay" in address:
            page.locator("table").wait_for()
        faults += [f"{address}: {fault}" for fault in faults_of_tables(page)]
    assert not faults, "\n".join(faults)
