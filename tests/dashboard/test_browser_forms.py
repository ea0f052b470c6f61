"""The upload and prices pages, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.ingest.test_files import CLAUDE_LOG
from tests.support.api import openai_record, record
from tests.support.browser import serious_violations

RIGHT_EDGES = "cells => cells.map((cell) => cell.getBoundingClientRect().left + cell.scrollWidth)"


@pytest.fixture
def project(server, request):
    """A new project's key, and the address of its overview."""
    key = server.key(request.node.name)
    with server.database() as database:
        [pk] = database.execute("SELECT id FROM projects_project WHERE name = %s", [request.node.name]).fetchone()
    return key, f"{server.url}/projects/{pk}/"


def choose_log(page, home):
    content = "".join(json.dumps(entry) + "\n" for entry in CLAUDE_LOG).encode()
    page.goto(f"{home}upload/")
    page.set_input_files("[name=files]", {"name": "session.jsonl", "mimeType": "text/plain", "buffer": content})


def test_uploading_again_with_an_app_moves_no_call(page, server, project):
    key, home = project
    choose_log(page, home)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#score")).to_contain_text("Done: 3 new")
    expect(page.locator("#kept")).to_be_empty()

    page.fill("#upload [name=app]", "another")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#score")).to_contain_text("Done: 0 new, 3 duplicates")
    expect(page.locator("#kept")).to_have_text("Duplicates that stay in the app that they were stored under: 3.")
    assert [call["app"] for call in server.get(key, "calls")["results"]] == ["shop"] * 3


def test_leaving_asks_first_only_while_an_upload_runs(page, project):
    _, home = project
    held, questions = [], []
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.dismiss()))
    choose_log(page, home)
    page.route("**/upload/?*", lambda route: held.append(route))
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#score")).to_contain_text("Reading file 1 of 1")
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Calls", exact=True).click(no_wait_after=True)
    with page.expect_event("dialog"):
        page.close(run_before_unload=True)

    held[0].continue_()
    expect(page.locator("#score")).to_contain_text("Done: 3 new")
    page.get_by_role("link", name="Calls", exact=True).click()
    page.wait_for_url("**/calls/**")
    assert questions == ["beforeunload"] * 2


def test_a_rate_that_is_submitted_twice_and_the_address_after_an_error(page, project, expected_errors):
    _, home = project
    expected_errors.append("status of 400")
    section = page.locator("#rate")

    def submit(input_rate):
        for name, value in (("model", "mine"), ("input", input_rate), ("output", "2")):
            section.locator(f"[name={name}]").fill(value)
        section.locator("form.fields").evaluate("form => form.noValidate = true")
        section.get_by_role("button", name="Save and reprice").click()

    page.goto(f"{home}prices/?add=rate")
    submit("-1")
    expect(section.get_by_role("alert")).to_contain_text("greater than or equal to 0")
    assert page.goto(page.url).status == 200

    submit("1")
    expect(page.get_by_text("Added the rate “mine: input $1.00, output $2.00”.")).to_be_visible()
    section.get_by_text("Add", exact=True).click()
    submit("1")
    expect(page.get_by_text("The rate “mine: input $1.00, output $2.00” is already saved.")).to_be_visible()
    expect(section.get_by_role("listitem")).to_have_count(1)


def test_every_rate_and_fee_is_on_a_phones_screen(page, server, project):
    key, home = project
    calls = [
        record(fresh=4000, model="claude-sonnet-4-6"),
        openai_record(0, 3000, 0, model="gpt-4o-mini"),
        openai_record(0, 2000, 0, model="sonar", provider="perplexity"),
        record(model="arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/" + "x" * 60),
    ]
    server.post(key, calls)
    server.get(key)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{home}prices/")

    expect(page.locator("[data-label=Output]")).to_have_text(["$15.00", "$0.60", "$1.00"])
    expect(page.locator("[data-label=Read]")).to_have_text(["$0.300", "$0.075", "–"])
    expect(page.get_by_role("row").filter(has_text="claude-sonnet-4-6")).to_contain_text(
        "$10.00 per 1,000 web searches"
    )
    expect(page.get_by_role("row").filter(has_text="sonar")).to_contain_text("$5.00 / $8.00 / $12.00 per 1,000")
    frame = page.get_by_role("region", name="Rates in use").bounding_box()
    assert max(page.locator("#rates td:visible").evaluate_all(RIGHT_EDGES)) <= frame["x"] + frame["width"] + 1 <= 375
    assert serious_violations(page) == []
