import json
import subprocess

from playwright.sync_api import expect

from tests.support.api import record
from tests.support.browser import serious_violations
from tests.support.servers import ANTHROPIC_ANSWER, eventually, mock_provider, need

READ_COST = "document.getElementById('chart-cost').data?.[0].y.reduce((sum, y) => sum + y, 0).toFixed(4)"
PROJECT_PAGES = [
    *("", "misses/", "conversations/", "calls/", "advisor/", "advisor/replay/", "advisor/compare/"),
    *("advisor/calculator/", "reports/", "reports/2026-11/", "alerts/", "delivery/", "prices/", "setup/", "upload/"),
    *("settings/", "team/", "keys/", "status/"),
]


def new_project(page, server, name):
    page.goto(f"{server.url}/projects/new/")
    page.fill("[name=name]", name)
    page.get_by_role("button", name="Create project").click()
    page.get_by_role("button", name="Create key").click()
    return page.inner_text("#secret")


def test_from_a_new_key_to_a_chart_that_changes(page, server, monkeypatch):
    key = new_project(page, server, "first steps")
    expect(page.get_by_text("Waiting for the first call")).to_be_visible()
    need("curl")
    subprocess.run(page.text_content("#curl").replace("curl", "curl --noproxy '*' --fail"), shell=True, check=True)
    expect(page.get_by_text("Calls are arriving")).to_be_visible()
    server.post(key, record(fresh=-3))
    expect(page.get_by_text("usage.input_tokens must be a whole number")).to_be_visible()
    python = page.text_content("#python")

    page.get_by_role("link", name="Open the overview").click()
    expect(page.locator("#chart-cost .main-svg").first).to_be_visible()
    assert page.evaluate(READ_COST) == "0.0042"  # 13,900 × $0.30 per million
    with mock_provider(ANTHROPIC_ANSWER) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
        exec(python, {})
    eventually(lambda: page.evaluate(READ_COST) == "0.0069")  # and 9,000 more

    page.get_by_role("link", name="support-bot").click()
    expect(page.locator(".lead")).to_contain_text("1 call with")
    assert "app=support-bot" in page.url


def test_upload_and_follow_a_miss_to_its_evidence(page, server, tmp_path):
    new_project(page, server, "uploaded")
    thread = {"conversation": "c", "app": "<b>bot</b> %{x}"}
    records = [record(0, write=50_000, **thread), record(900, write=51_000, **thread), record(fresh=-1)]
    (tmp_path / "calls.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in records))
    page.get_by_role("link", name="Upload", exact=True).click()
    page.set_input_files("[name=files]", tmp_path / "calls.jsonl")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#score")).to_have_text("Done: 2 new, 0 duplicates, 1 rejected.")
    expect(page.locator("#errors")).to_contain_text("calls.jsonl, line 3")

    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="Misses").click()
    expect(page.locator("#chart-apps .ytick")).to_have_text(thread["app"])
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_text("past the 5-minute TTL").click()
    page.get_by_role("link", name="Its conversation").click()
    expect(page.locator("#chart-timeline")).to_contain_text("TTL expired")


def test_every_page_is_accessible_and_fits_a_phone(page, server):
    key = new_project(page, server, "looked at, under a name too long for a phone")
    home, thread = page.url.removesuffix("setup/"), {"conversation": "c", "tags": {"team": "a"}, "release": "1"}
    server.post(key, [record(n * 900, write=900_000, **thread) for n in range(9)] + [record(model="unpriced")])
    server.get(server.key("looked at, under a name too long for a phone"))
    page.goto(f"{home}calls/")
    urls = [server.url + page.locator("tr[data-href]").first.get_attribute("data-href")]
    urls += [f"{home}{path}?range=all" for path in PROJECT_PAGES] + [f"{home}conversations/timeline/?id=c"]
    urls += [f"{server.url}/{path}" for path in ("account/", "api/", "organization/", "projects/new/", "sign-in/")]
    problems = []
    for url in urls:
        page.goto(url)
        for scheme, width in (("light", 1440), ("dark", 375)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            eventually(lambda width=width: page.evaluate("document.documentElement.scrollWidth") == width, 10)
            problems += [(url, scheme, *found) for found in serious_violations(page)]
    assert problems == []
