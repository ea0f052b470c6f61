import gzip
import json

from playwright.sync_api import expect

from bills.models import Export
from tests.bills.ledgers import EXPORTS, sample
from tests.support.api import record
from tests.support.browser import serious_violations


def test_the_page_tells_a_bill_from_calls(api, browser_client):
    def upload(data):
        address = f"/projects/{api.project.pk}/upload/?name=f"
        return browser_client.post(address, data, content_type="application/octet-stream").json()

    bill = upload(gzip.compress(sample("openai_costs.json").encode()))
    assert (bill["bill"], bill["accepted"]) == (["OpenAI's cost, 2026-11-13: $0.31. 1 day new."], 0)
    for calls, count in ((json.dumps(record()), 1), (sample("openrouter_calls.csv"), 2)):
        assert (answer := upload(calls))["accepted"] == count and answer["bill"] == []
    [error] = upload(sample("console_usage.csv").replace("usage_date_utc", "day"))["errors"]
    assert "lacks these columns: usage_date_utc" in error
    assert Export.objects.count() == 1


def test_uploading_bills_and_removing_one(page, server, tmp_path):
    page.goto(f"{server.url}/projects/new/")
    page.fill("[name=name]", "with bills")
    page.get_by_role("button", name="Create project").click()
    page.get_by_role("link", name="Upload", exact=True).click()
    (oddly_named := tmp_path / "<b>cost.csv").write_text(sample("console_cost.csv"))
    page.set_input_files("[name=files]", [EXPORTS / "console_usage.csv", oddly_named])
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#score")).to_have_text("Done: read 2 bills for the ledger. No calls were added.")
    expect(page.locator("#bills")).to_contain_text("<b>cost.csvAnthropic's cost, 2026-11-13 to 2026-11-14: $1,838.97.")
    expect(page.locator("#ledger li")).to_have_count(2)
    assert serious_violations(page) == []

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove <b>cost.csv").click()
    expect(page.get_by_text("Removed <b>cost.csv.")).to_be_visible()
    expect(page.locator("#ledger li")).to_have_count(1)
    page.get_by_role("link", name="Compare them with your calls").click()
    expect(page.locator("main")).to_contain_text("claude-sonnet-4-6")
