"""What finance relies on: an issued report stays as it was, and its figures add up."""

import csv
import html
import io
import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from pypdf import PdfReader

from dashboard.models import Delivery, Destination, Report
from dashboard.reports import issuing
from dashboard.templatetags.figures import plus_savings, usd
from projects.models import Project
from tests.support.api import START, Api, record

RELEASES = Path(__file__).parents[1] / "releases"
DAY = 86_400
MILLION = 1_000_000


class Reader:
    """Someone who uses a project's report for November 2026."""

    def __init__(self, api, client):
        self.api, self.client = api, client
        self.home = f"/projects/{api.project.pk}/"

    def get(self, path, **query):
        self.api.get("summary")
        reply = self.client.get(self.home + path, query)
        assert reply.status_code == 200
        return reply

    def post(self, path, **fields):
        reply = self.client.post(self.home + path, fields)
        assert reply.status_code == 302
        return reply

    def issue(self, revision=1, query=""):
        self.api.get("summary")
        self.post(f"reports/2026-11/change/{query}", revision=revision)
        assert issuing.write_next()

    def page(self, **query):
        return html.unescape(self.get("reports/2026-11/", **query).text)

    def file(self, kind, **query):
        return self.get(f"reports/files/2026-11.{kind}", **query)

    def pdf_text(self, **query):
        pages = PdfReader(io.BytesIO(self.file("pdf", **query).content)).pages
        return " ".join(" ".join(page.extract_text() for page in pages).split())

    def listed(self):
        return table_rows(self.get("reports/").text)

    def set_zone(self, zone):
        self.post("settings/", name="test", timezone=zone)


@pytest.fixture
def reader(api, browser_client):
    return Reader(api, browser_client)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def table_rows(page):
    """Each row as its cells' text."""
    rows = re.findall(r"<tr.*?</tr>", page, re.DOTALL)
    return [[text_of(cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row, re.DOTALL)] for row in rows]


def tiles(page):
    """Each tile's figure and its change, by its label."""
    pattern = r'<div class="tile"><div[^>]*>(.*?)</div><div[^>]*>(.*?)</div><div[^>]*>(.*?)</div>'
    return {label: (figure, change) for label, figure, change in re.findall(pattern, page)}


def dollars(text):
    return Decimal(text.replace("−", "-").replace("$", "").replace(",", ""))


def test_the_list_keeps_the_issued_figures_and_marks_that_they_have_moved(api, reader):
    api.send(record(fresh=MILLION))
    reader.issue()
    assert reader.listed()[1][:4] == ["November 2026", "Issued, revision 1", "1", "$3.00"]
    api.send(record(60, fresh=MILLION))
    assert reader.listed()[1][:4] == ["November 2026 Figures have moved", "Issued, revision 1", "1", "$3.00"]
    reader.issue(2)
    assert reader.listed()[1][:4] == ["November 2026", "Issued, revision 2", "2", "$6.00"]


def test_a_call_that_gets_its_user_late_moves_the_chargeback(api, reader):
    call = record(fresh=MILLION, id="msg_1")
    api.send(call)
    reader.issue()
    assert "Issue revision 2" not in reader.page()
    api.send(call | {"user": "u-17"})
    assert "since revision 1: the breakdown by user." in text_of(reader.page())


def test_cost_and_savings_add_up_to_without_caching_in_every_form(api, reader):
    # Together $1.044 with caching and $1.854 more without, which are rounded down, while their sum is rounded up.
    api.send(*(record(n, fresh=69_833, read=228_889, output=4658, app=f"app {n}") for n in range(3)))
    Destination.objects.create(project=api.project, address="payer@example.com")
    reader.issue()
    page = reader.page()
    figures = [tiles(page)[label][0] for label in ("Cost", "Net savings", "Without caching")]
    assert figures == ["$1.04", "$1.85", "$2.89"]
    for text in (page, reader.pdf_text(), Delivery.objects.get().body):
        assert "saved $1.85" in text and "cost $1.04, against $2.89 without caching" in text and "$2.90" not in text

    organization = reader.client.get("/organization/", {"month": "2026-11"}).text
    by_app = page.partition("By app")[2].partition("</table>")[0]
    for head, *rows in (table_rows(by_app), reader.listed(), table_rows(organization)):
        columns = [head.index(name) for name in ("Cost", "Saved", "Without caching")]
        amounts = [[dollars(row[column]) for column in columns] for row in rows]
        assert all(cost + saved == without for cost, saved, without in amounts)
        assert amounts[-1] == [dollars(figure) for figure in figures]


def test_the_organizations_rows_add_up_down_and_across(api, browser_client):
    for each in (api, Api(Project.named("second")), Api(Project.named("third"))):
        each.send(record(fresh=69_833, read=228_889, output=4658)).get("summary")
    _, *rows, total = table_rows(browser_client.get("/organization/", {"month": "2026-11"}).text)
    assert total[3:6] == ["$1.04", "$1.85", "$2.89"]
    for column in (3, 4, 5):
        assert sum(dollars(row[column]) for row in rows) == dollars(total[column])


@pytest.mark.parametrize(
    ("cost", "savings", "without"),
    [
        ("1.044", "1.854", "$2.89"),
        ("1.046", "-0.204", "$0.85"),
        ("0.01044", "0.01854", "$0.0289"),
        ("1000.4", "2000.4", "$3,000"),
        ("1000.4", "-200", "$800.40"),
        ("1.046", "0", "$1.05"),
    ],
)
def test_without_caching_is_the_sum_of_the_amounts_beside_it(cost, savings, without):
    assert usd(plus_savings(Decimal(cost), Decimal(savings))) == without


def test_a_page_works_out_only_the_breakdown_that_it_shows(api, reader):
    api.send(record(tags={"client": "acme", "team": "search"}, user="u-1"))
    sheet = reader.get("reports/2026-11/", by_tag="team").context["sheet"]
    assert list(sheet.chargebacks.values()) == ["client", "team", "user"]
    assert (sheet.document["by_tag"]["client"], sheet.document["by_user"]) == (None, None)
    whole = api.get("reports/2026-11", by_tag="team")
    assert (whole["by_tag"]["client"][0]["name"], whole["by_user"][0]["name"]) == ("acme", "u-1")


def test_the_chargeback_tag_is_kept_however_many_tags_come_before_it(api, reader, monkeypatch):
    monkeypatch.setattr("dashboard.reports.chargeback.MOST_TAGS", 1)
    api.send(record(tags={"area": "eu", "client": "acme", "team": "search"}))
    reader.post("reports/", tag="team")
    reader.issue()
    assert sorted(api.get("reports/2026-11", revision=1)["by_tag"]) == ["area", "team"]


def test_the_pdf_sums_the_rows_past_the_last_and_labels_its_charts_as_the_page_does(api, reader, monkeypatch):
    monkeypatch.setattr("dashboard.reports.tables.MOST_ROWS", 2)
    api.send(record(-20 * DAY, fresh=100_000), *(record(n, fresh=100_000, tags={"team": f"t{n}"}) for n in range(5)))
    pdf = reader.pdf_text()
    assert "(the rest) 3 $0.90 $0.00 $0.90 $0.00" in pdf
    assert "$0.00 $0.50 $1.00 $1.50 1 6 11 16 21 26 Day" in pdf
    names = reader.get("reports/2026-11/").context["waterfall"]["layout"]["yaxis"]["ticktext"]
    assert "Volume +$1.20" in pdf and " ".join(map(text_of, names)) in pdf


def test_a_report_from_an_earlier_release_keeps_its_csv(api, reader):
    released = json.loads((RELEASES / "0.2.0.json").read_text())["answers"]["reports/2026-10?revision=1"]
    issued = {"month": date(2026, 10, 1), "zone": released["tz"], "revision": 1, "issued_at": START}
    Report.objects.create(project=api.project, document=released, **issued)
    reader.set_zone("Asia/Tokyo")
    rows = csv.DictReader(io.StringIO(reader.get("reports/files/2026-10.csv", revision=1).content.decode("utf-8-sig")))
    assert {row["section"].partition(":")[0] for row in rows} <= {
        "total",
        "savings",
        "outcome",
        "day",
        "app",
        "model",
        "tag",
    }
    assert "Revision 1, issued" in reader.get("reports/2026-10/").text
    assert reader.get("reports/files/2026-10.pdf", revision=1).content.startswith(b"%PDF")


def test_an_issued_report_keeps_its_chargeback_tag(api, reader):
    api.send(record(tags={"client": "acme", "team": "search"}))
    reader.post("reports/", tag="team")
    reader.issue()
    reader.post("reports/", tag="client")
    for text in (reader.page(), reader.pdf_text(revision=1)):
        assert "search" in text and "acme" not in text
    assert "acme" in reader.page(revision="current") and "acme" in reader.page(by_tag="client")


def test_an_issued_month_opens_as_issued_after_the_zone_changes(api, reader):
    api.send(record(fresh=MILLION, timestamp="2026-11-01T01:00Z"))  # October, in New York
    reader.issue()
    reader.set_zone("America/New_York")
    assert "1 model call cost $3.00" in reader.page() and "Revision 1, issued" in reader.page()
    assert api.get("reports/2026-11", revision=1)["cost_usd"] == "3"
    assert api.get("reports/2026-11")["cost_usd"] == "0"
    assert reader.listed()[1][:4] == ["November 2026", "Issued in UTC days, revision 1", "1", "$3.00"]
    assert "There were no calls" in reader.page(tz="America/New_York")


def test_an_address_without_a_zone_keeps_its_report_when_two_zones_have_one(api, reader):
    api.send(record())
    reader.set_zone("Europe/Berlin")
    reader.issue(query="?tz=UTC")
    reader.issue(query="?tz=Europe/Berlin")
    for zone in ("Europe/Berlin", "UTC", "Asia/Tokyo"):
        reader.set_zone(zone)
        assert api.get("reports/2026-11", revision=1)["tz"] == "Europe/Berlin"
        assert api.get("reports/2026-11", revision=1, tz="UTC")["tz"] == "UTC"


def test_a_file_names_its_revision_outside_and_in(api, reader):
    api.send(record())
    reader.issue()
    reader.issue(2)
    for revision, ending in (("1", "-revision-1"), ("2", "-revision-2"), ("current", "")):
        for kind in ("csv", "pdf", "json"):
            name = reader.file(kind, revision=revision)["Content-Disposition"].partition("filename=")[2]
            assert name == f'"cachemeter-2026-11{ending}.{kind}"'
        rows = csv.DictReader(io.StringIO(reader.file("csv", revision=revision).content.decode("utf-8-sig")))
        assert [row["name"] for row in rows if row["section"] == "revision"] == [revision]
    assert "Revision 2, issued" in reader.pdf_text(revision=2)


def test_an_invoice_total_stays_on_the_revision_where_it_was_entered(api, reader):
    api.send(record(fresh=MILLION))
    reader.issue()
    api.send(record(60, fresh=MILLION))
    reader.issue(2)
    for revision, difference in (("1", "$4.00 more"), ("current", "$1.00 more")):
        action = re.findall(r'<form[^>]* action="([^"]*)"', reader.page(revision=revision))[-1]
        after = reader.client.post(action, {"total_usd": "7"}, follow=True)
        assert difference in after.text and str(after.context["revision"]) == revision


def test_days_that_are_yet_to_come_are_not_missing(api, reader, monkeypatch):
    api.send(*(record(timestamp=f"2026-11-0{day}T08:00Z") for day in (1, 2, 4))).get("summary")
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 11, 6, 7, tzinfo=UTC))
    reader.post("reports/2026-11/change/", total_usd="5")
    assert "Days with no calls recorded: 2." in reader.page()  # the 3rd and the 5th


@pytest.mark.parametrize(
    ("october", "stray_call", "change"),
    [
        (range(27, 32), False, "The month before is partial"),
        (range(27, 32), True, "The month before is partial"),
        (range(1, 6), False, "The month before is partial"),
        (range(1, 32), False, "↓ 3% vs Oct"),
    ],
)
def test_a_month_is_not_compared_with_a_few_days(api, reader, october, stray_call, change):
    days = [f"2026-10-{day:02}" for day in october] + [f"2026-11-{day:02}" for day in range(1, 31)]
    api.send(*(record(fresh=MILLION, timestamp=day) for day in ["2026-08-01"] * stray_call + days))
    assert tiles(reader.page())["Cost"] == ("$90.00", change)
