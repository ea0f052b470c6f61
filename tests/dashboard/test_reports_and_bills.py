"""A report carries the reconciliation that its month had, and no later change of any kind alters it."""

import csv
import html
import io
import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from random import Random

import pytest
from django.utils import timezone

from dashboard.models import Delivery, Destination
from pipeline import retention
from projects.models import Project
from tests.bills import ledgers
from tests.dashboard.test_issued_reports import Reader, table_rows, text_of
from tests.support.api import record
from tests.support.simulated_bill import SONNET, Bill, Request, november

MILLION = 1_000_000
SENTENCE = "We saw 96.7% of November's tokens; the 12th is missing."
# $3 a day at list prices, billed at 10% off. The 12th was never sent, and there is $5 for running code.
BRIDGE = [
    ["Our cost for the days billed", "$87.00"],
    ["Traffic that we did not see", "+$2.70"],
    ["A different rate", "−$8.70"],
    ["Charges that are not tokens", "+$5.00"],
    ["Billed", "$86.00"],
]
REQUESTS = [Request(november(day), SONNET, Counter(fresh=MILLION), share=Decimal("0.9")) for day in range(1, 31)]


@pytest.fixture
def reader(api, browser_client):
    return Reader(api, browser_client)


def send_all_but_the_12th(api):
    records = []
    for request in REQUESTS:
        if request.day.day != 12:
            records.append(request.record(tags={"team": f"team {request.day.day % 3}", "client": "acme"}, user="u-1"))
    api.send(*records)


def import_bill(project, charge="5"):
    bill = Bill(REQUESTS, charges={november(20): ("code_execution", Decimal(charge))})
    for export in (bill.usage_page(), bill.cost_page()):
        ledgers.add(project, export)


def section(page, name):
    return page.partition(f'id="{name}"')[2].partition("</section>")[0]


def test_a_bill_that_comes_after_the_report_leads_to_a_revision_that_carries_it(api, reader):
    send_all_but_the_12th(api)
    reader.issue()
    import_bill(api.project)
    page = reader.page()
    assert f"A reconciliation is available. {SENTENCE}" in text_of(page) and "Issue revision 2" in page
    assert not section(page, "bill") and reader.listed()[1][0] == "November 2026 A reconciliation is available"

    Destination.objects.create(project=api.project, address="payer@example.com")
    reader.issue(2)
    page, pdf = reader.page(), reader.pdf_text(revision=2)
    assert "Issue revision 3" not in page and table_rows(section(page, "bill"))[1:] == BRIDGE
    assert all(" ".join(row) in pdf for row in BRIDGE)
    assert SENTENCE in page and SENTENCE in pdf and SENTENCE in Delivery.objects.get().body
    assert [api.get("reports/2026-11", revision=n)["reconciliation"] is None for n in (1, 2)] == [True, False]
    rows = csv.DictReader(io.StringIO(reader.file("csv", revision=2).content.decode("utf-8-sig")))
    amounts = {row["name"]: row["cost_usd"] for row in rows if row["section"] in ("reconciliation", "billed")}
    assert {name: usd for name, usd in amounts.items() if usd != "0"} == {
        "our cost": "87",
        "unseen": "2.7",
        "rate": "-8.7",
        "non_token": "5",
        "2026-11 (UTC)": "86",
    }

    import_bill(api.project, charge="6")
    page = reader.page()
    assert "The reconciliation has moved" in page and "Issue revision 3" in page
    assert table_rows(section(page, "bill"))[1:] == BRIDGE


def test_an_invoice_is_explained_by_the_bill_to_the_cent_and_not_by_guesses(api, reader):
    send_all_but_the_12th(api)
    api.send(record(fresh=MILLION, model="gpt-4o"))  # $2.50, at a provider with no bill
    reader.issue()
    api.send(replace(REQUESTS[11], counts=Counter(fresh=MILLION // 2)).record())
    import_bill(api.project)
    reader.post("reports/2026-11/change/", total_usd="100")
    card = section(reader.page(), "against-invoice")
    assert "$10.50 more" in card and "Likely" not in card
    assert re.findall(r"<li>(.*?)</li>", card) == [
        "Changes to our cost since this report was made: +$1.50",
        "Our calls that no imported bill covers: −$2.50",
        "Traffic that we did not see: +$1.35",
        "A different rate: −$8.85",
        "Charges that are not tokens: +$5.00",
        "The invoice less the imported bill: +$14.00",
    ]


def test_a_month_with_only_a_bill_leads_to_its_reconciliation(api, reader):
    import_bill(api.project)
    address = f"{reader.home}reconciliation/?from=2026-11-01&to=2026-12-01"
    assert f'<a href="{address}">November 2026</a>' in html.unescape(reader.get("reports/").text)
    assert f'<a href="{address}">See its reconciliation</a>' in reader.page()
    assert "We saw none of November" in reader.client.get(address).text


def every_form(reader):
    """The page has notices above the report and the invoice below it, which are meant to change."""
    page = reader.page().partition("Monthly savings report")[2].partition('<section id="against-invoice"')[0]
    forms = {"page": page, "list": next(row[2:] for row in reader.listed() if row[0].startswith("November"))}
    for kind in ("csv", "json", "pdf"):
        forms[kind] = reader.api.client.get(f"/api/v1/reports/2026-11.{kind}", {"revision": 1}).content
    return forms


def later_changes(reader, random, settings):
    api = reader.api

    def save_settings(**changes):
        project = Project.objects.get()
        fields = {"name": project.name, "timezone": project.timezone, "retention_days": project.retention_days or ""}
        reader.post("settings/", **fields | changes)

    def delete_old_calls():
        save_settings(retention_days=30, confirmed_days=30)
        for _ in range(2):  # the worker must pass the seal before anything is deleted
            while retention.advance(api.project.pk, timezone.now() + timedelta(days=60)):
                pass
            api.get("summary")
        assert api.calls(from_="2026-11-01", to="2026-12-01") == []

    def lower_limits():
        settings.MAX_APPS = settings.MAX_MODELS = settings.MAX_TAG_KEYS = 1

    late = record(random.randrange(20 * 86_400), read=random.randrange(MILLION), app="late", tags={"area": "new"})
    changes = [
        lambda: reader.post("reports/", tag=random.choice(["client", "(user)"])),
        lambda: save_settings(timezone=random.choice(["Pacific/Auckland", "America/Los_Angeles"])),
        lambda: save_settings(name="renamed"),
        lambda: reader.post("prices/discount/", percent=random.randint(1, 50)),
        lambda: reader.post("prices/rate/", model=SONNET, input=random.randint(4, 9), output=20),
        lambda: api.send(late, record(-20 * 86_400, fresh=MILLION)),
        lambda: reader.post("reports/2026-11/change/", total_usd=random.randint(1, 200)),
        lambda: import_bill(api.project, charge=str(random.randint(6, 60))),
        lower_limits,
    ]
    random.shuffle(changes)
    return [*changes, delete_old_calls]  # last, since no call is taken for the time that it seals


def test_an_issued_report_is_the_same_byte_for_byte_after_any_change(api, reader, settings):
    reader.set_zone("Europe/Berlin")
    send_all_but_the_12th(api)
    import_bill(api.project)
    reader.post("reports/", tag="team")
    reader.issue()
    issued = every_form(reader)
    assert "team 1" in issued["page"] and SENTENCE in issued["page"]
    for number, change in enumerate(later_changes(reader, Random(1), settings)):
        change()
        assert every_form(reader) == issued, number
    for kind in ("csv", "json", "pdf"):
        assert reader.file(kind, revision=1).content == issued[kind]
    assert api.get("reports/2026-11", tz="Europe/Berlin")["cost_usd"] != "87"
