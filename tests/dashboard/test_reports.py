import csv
import io
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pypdf import PdfReader

from dashboard.models import Delivery, Destination, Report
from dashboard.reports import issuing
from dashboard.reports.rounding import shares
from projects.models import Project
from tests.support.api import Api, record, reference_workload

NAMES = ["=cmd()", "#panic() *x* $", "007", "客服机器人", "Поддержка"]


def file(api, kind, month="2026-11", **query):
    api.get("summary")
    reply = api.client.get(f"/api/v1/reports/{month}.{kind}", query)
    assert reply.status_code == 200
    if kind == "csv":
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    return " ".join(page.extract_text() for page in PdfReader(io.BytesIO(reply.content)).pages)


def page(api, browser_client, month="2026-11", **query):
    api.get("summary")
    return browser_client.get(f"/projects/{api.project.pk}/reports/{month}/", query)


def test_the_reference_month_is_the_same_in_all_four_forms(api, browser_client):
    november = datetime(2026, 11, 1, tzinfo=UTC).timestamp()
    api.send(*({**call, "timestamp": november + n * 86.4} for n, call in enumerate(reference_workload())))
    exact = {"cost_usd": "305.147955", "uncached_cost_usd": "1431", "savings_usd": "1125.852045"}
    for found in (api.get("reports/2026-11"), file(api, "csv")[0]):
        assert {name: found[name] for name in exact} == exact
    assert api.get("reports/2026-11")["recommendations"] == []
    for text in (file(api, "pdf"), page(api, browser_client).text):
        assert all(amount in text for amount in ("$305.15", "$1,431.00", "$1,125.85", "87.4%"))


def test_breakdowns_add_up_and_names_stay_text(api, browser_client):
    api.send(*(record(n, write=3333, app=name, tags={"team": name} if n else {}) for n, name in enumerate(NAMES)))
    total, *rows = file(api, "csv")
    for section in ("app", "model", "tag: team", "day"):
        assert sum(Decimal(row["cost_usd"]) for row in rows if row["section"] == section) == Decimal(total["cost_usd"])
    assert {row["name"] for row in rows if row["section"] == "app"} == {"'=cmd()", "'007", NAMES[1], *NAMES[3:]}
    assert all(name in file(api, "pdf") for name in NAMES)
    [by_app, *_] = page(api, browser_client).context["sheet"].breakdowns
    assert (sorted(row[3] for row in by_app.rows), by_app.total[3]) == (["$0.01"] * 4 + ["$0.02"], "$0.06")


def test_an_unpriced_model_is_named_although_it_ranks_below_the_last_row(api, monkeypatch):
    monkeypatch.setattr("dashboard.reports.document.MOST_ROWS", 1)
    api.send(record(), record(model="claude-haiku-4-5"), record(model="brand-new"))
    report = api.get("reports/2026-11")
    assert [row["name"] for row in report["by_model"]] == ["claude-sonnet-4-6", "(2 more)"]
    assert [(row["name"], row["calls"]) for row in report["unpriced"]] == [("brand-new", 1)]


def test_rounded_parts_add_up():
    assert shares([Decimal("0.335"), Decimal("0.334"), Decimal("-0.004")]) == [Decimal("0.34"), Decimal("0.33"), 0]


def test_a_month_in_the_projects_zone_or_in_utc(api):
    Project.objects.update(timezone="Asia/Kolkata")
    api.send(record(timestamp="2026-10-31T19:00Z"))
    assert [api.get("reports/2026-11", **query)["calls"] for query in ({}, {"tz": "UTC"})] == [1, 0]


def test_a_rate_is_first_used_on_the_reports_own_day(api):
    Project.objects.update(timezone="Europe/Berlin")
    [rate] = api.send(record(timestamp="2026-11-10T12:00Z")).get("reports/2026-11", tz="UTC")["rates"]
    assert rate["from"] == "2026-11-10"


@pytest.mark.parametrize(("first_call", "projected"), [("2026-10-05", "9"), ("2026-11-03", "10.5")])
def test_the_current_month_is_projected_from_the_days_with_data(api, monkeypatch, first_call, projected):
    api.send(record(fresh=1_000_000), record(fresh=0, timestamp=first_call)).get("summary")
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 11, 11, tzinfo=UTC))
    report = api.get("reports/2026-11")
    assert (report["complete"], report["projection"]["cost_usd"]) == (False, projected)


def test_an_empty_month_and_bad_names(api):
    assert "no calls" in file(api, "pdf")
    statuses = [
        api.client.get(f"/api/v1/reports/{name}").status_code
        for name in ("2026-13", "2026-11.doc", "2026-11?revision=3")
    ]
    assert statuses == [400, 404, 404]


def test_issuing_catches_up_once_and_leaves_imported_months_alone(api):
    Project.objects.update(created_at=datetime(2026, 9, 20, tzinfo=UTC))
    api.send(*(record(timestamp=f"2026-{month:02}-25") for month in (8, 9, 10, 11))).get("summary")
    for _ in range(2):
        issuing.request_due(datetime(2026, 12, 1, 0, 30, tzinfo=UTC))
        while issuing.write_next():
            pass
    assert sorted(report.document["month"] for report in Report.objects.all()) == ["2026-09", "2026-10"]


def test_an_issued_report_is_a_snapshot_until_it_is_revised(api, browser_client):
    url = f"/projects/{api.project.pk}/reports/2026-11/change/"
    api.send(record(fresh=1_000_000))
    browser_client.post(url, {"revision": 1})
    assert not issuing.write_next()  # its calls are not analysed yet
    api.get("summary")
    assert issuing.write_next()

    api.send(record(fresh=500_000))
    text = page(api, browser_client).text
    assert "1 model call cost $3.00" in text and "cost by $1.50" in text
    for _ in range(2):
        browser_client.post(url, {"revision": 2})
    assert [issuing.write_next(), issuing.write_next()] == [True, False]
    assert [api.get("reports/2026-11", revision=n)["cost_usd"] for n in (1, 2)] == ["3", "4.5"]
    assert "cost by" not in page(api, browser_client).text


def test_an_issued_report_reaches_a_later_recipient_and_is_found_from_another_zone(api, browser_client):
    reports = f"/projects/{api.project.pk}/reports/"
    api.send(record()).get("summary")
    browser_client.post(f"{reports}2026-11/change/", {"revision": 1})
    assert issuing.write_next()
    Destination.objects.create(project=api.project, address="payer@example.com", reports=True)
    browser_client.post(f"{reports}2026-11/change/", {"send": ""})
    assert list(Delivery.objects.values_list("destination__address", "report__revision")) == [("payer@example.com", 1)]

    Project.objects.update(timezone="America/New_York")
    assert '<a href="?tz=UTC">issued in UTC days</a>' in page(api, browser_client, tz="America/New_York").text
    assert "Issued in UTC days, revision 1" in browser_client.get(reports).text


@pytest.mark.parametrize(
    ("total", "words"), [("3.50", ["$0.50 more", "no known price"]), ("2.70", ["$0.30 less", "10.0%"])]
)
def test_an_invoice(api, browser_client, total, words):
    api.send(record(fresh=1_000_000), record(model="unknown"))
    browser_client.post(f"/projects/{api.project.pk}/reports/2026-11/change/", {"total_usd": total})
    assert all(word in page(api, browser_client).text for word in words)


def test_the_organization_sums_real_projects(api, browser_client):
    others = [Api(Project.named("second")), Api(Project.objects.create(name="demo", simulated=True))]
    for each in (api, *others):
        each.send(record(fresh=1_000_000)).get("summary")
    assert browser_client.get("/organization/", {"month": "2026-11"}).context["total"].cost_usd == 6
