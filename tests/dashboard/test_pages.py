import csv
import io
from datetime import timedelta
from decimal import Decimal

import pytest
from django.apps import apps

from dashboard.templatetags.figures import compact, duration, usd
from ingest.models import StoredCall
from pipeline import retention
from projects.models import Project
from stats import summaries
from stats.selection import Selection
from tests.support.api import START, Api, record

HOSTILE = "=<b>x</b>"
PAGES = ["", "misses/", "conversations/", "calls/", "prices/", "setup/", "setup/arrivals/", "upload/", "settings/"]
PAGES += ["advisor/", "advisor/replay/", "advisor/compare/", "advisor/calculator/"]
PAGES += ["reports/", "reports/2026-11/", "alerts/", "delivery/"]
THREAD = {"conversation": "c", "app": HOSTILE, "release": HOSTILE, "tags": {HOSTILE: HOSTILE}}


@pytest.fixture
def visit(api, browser_client):
    def get(path="", **query):
        api.get("summary")
        return browser_client.get(f"/projects/{api.project.pk}/{path}", query)

    return get


@pytest.fixture
def filled(api):
    miss = record(530, 30_000, 91_000, id="miss", ttl="1h", **THREAD)
    return api.send(record(0, write=120_000, **THREAD), record(30, 120_000, 500, **THREAD), miss, record(model=HOSTILE))


@pytest.mark.parametrize("path", PAGES)
def test_an_empty_project(visit, path):
    assert visit(path).status_code == 200


@pytest.mark.parametrize("path", PAGES)
def test_users_text_stays_text(filled, visit, path):
    for query in (
        {},
        {"app": HOSTILE, "tag": HOSTILE, "tag_value": HOSTILE, "from": "2026-11-03", "through": "2026-11-03"},
    ):
        page = visit(path, **query)
        assert page.status_code == 200 and "<b>x" not in page.text


@pytest.mark.parametrize("query", [{"range": "x"}, {"from": "x"}, {"from": "2026-11-05", "through": "2026-11-01"}])
def test_a_bad_address_says_why(visit, query):
    assert visit(**query).status_code == 400


@pytest.mark.parametrize(
    "query",
    [{"from": "0002-01-01"}, {"from": "2026-11-04", "through": "9998-12-31"}, {"range": "24h"}, {"range": "month"}],
)
def test_extreme_ranges(filled, visit, query):
    filled.send(record(5 * 86_400))
    assert visit(**query).status_code == 200


def test_the_overview_compares_with_the_period_before(api, visit):
    api.send(record(0, fresh=100_000), record(86_400, fresh=150_000))
    assert "↑ 50%" in visit(**{"from": "2026-11-04", "through": "2026-11-04"}).text


def test_the_overview_names_unpriced_calls_and_reads_no_calls(filled, visit, django_assert_max_num_queries):
    filled.get("summary")
    with django_assert_max_num_queries(50) as captured:
        assert "leave out 1 call to a model with no known price" in visit().text
    assert not any("ingest_call" in query["sql"] for query in captured)


def test_releases_are_marked_by_the_hour_without_a_query_each(api, visit, django_assert_max_num_queries):
    api.send(*(record(n * 36, release=f"1.{n}") for n in range(300))).get("summary")
    with django_assert_max_num_queries(70):
        [*_, marks] = visit(**{"from": "2026-11-03", "through": "2026-11-03"}).context["charts"]["cost"]["data"]
    assert marks["x"] == ["2026-11-03 09:00", "2026-11-03 10:00", "2026-11-03 11:00"]
    assert [text.partition("<br>")[0] for text in marks["hovertext"]] == [
        "default 1.1",
        "default 1.100",
        "default 1.200",
    ]


def test_a_page_can_be_read_in_another_zone(api, visit, monkeypatch):
    api.send(record(timestamp="2026-11-03T20:00Z", user="u1"), record(timestamp="2026-11-03T20:00Z", user="u2"))
    page = visit(tz="Asia/Tokyo", user="u1", **{"from": "2026-11-04", "through": "2026-11-04"})
    assert page.context["total"].calls == 1 and "tz=Asia%2FTokyo" in page.text
    assert "4 Nov 2026, 05:00:00" in visit("calls/", tz="Asia/Tokyo").text
    monkeypatch.setattr("pipeline.status.Status.worker_is_silent", False)
    assert "Times are in Asia/Tokyo." in visit("status/", tz="Asia/Tokyo").text


def test_a_tags_rows_add_up(filled):
    filled.get("summary")
    rows = summaries.ranked(Selection.whole(filled.project), f"tag.{HOSTILE}", 10)
    assert {row.name: row.totals.calls for row in rows} == {HOSTILE: 3, "(none)": 1}


def test_a_call_shows_its_evidence_and_working(filled, visit):
    page = visit(f"calls/{StoredCall.objects.get(call_id='miss').id}/").text
    assert (
        "Started 8 min 20 s after the previous call, past the 5-minute TTL. 90,500 tokens were written again: $0.52."
        in page
    )
    assert all(figure in page for figure in ("91,000", "$6.00", "$0.546", "$0.555009", "$0.363009"))
    assert 'lost <span class="bad">$0.52</span> to 1 miss' in visit("conversations/timeline/", app=HOSTILE, id="c").text


@pytest.mark.parametrize(
    ("ttl", "pause", "words"),
    [("5m", 3000, "The 1h TTL, or keep-warm"), ("5m", 4000, "No TTL on offer"), ("1h", 4000, "No TTL on offer")],
)
def test_the_longer_ttl_is_offered_only_if_it_would_have_helped(api, visit, ttl, pause, words):
    api.send(*(record(at, write=9000, id=f"at {at}", ttl=ttl, conversation="c") for at in (0, pause)))
    assert f"<b>Fix:</b> {words}" in visit(f"calls/{StoredCall.objects.get(call_id=f'at {pause}').id}/").text


@pytest.mark.parametrize("path", [*PAGES, "status/"])
def test_a_project_whose_calls_retention_has_all_deleted(filled, visit, path):
    Project.objects.update(retention_days=2)
    for _ in range(2):
        filled.get("summary")
        while retention.advance(filled.project.pk, START + timedelta(days=9)):
            pass
    assert not StoredCall.objects.exists()
    page = visit(path, range="all")
    assert page.status_code == 200 and "Show them all" not in page.text and "None yet. <a" not in page.text


def test_a_call_is_found_by_id_outside_the_range(filled, visit):
    assert [item.call.id for item in visit("calls/", id=" miss ", range="24h").context["items"]] == ["miss"]


def test_the_export_is_safe_and_reads_back(filled, visit, browser_client):
    content = b"".join(visit("calls.csv").streaming_content)
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert (rows[-1]["app"], rows[-1]["lost_usd"]) == ("'" + HOSTILE, "0.51585")
    copy = Api(Project.named("copy"))
    score = browser_client.post(f"/projects/{copy.project.pk}/upload/", content, "application/octet-stream").json()
    assert (score["accepted"], score["errors"]) == (4, [])
    assert copy.get("summary") == filled.get("summary")


def test_prices_can_be_added_and_removed(api, visit, browser_client):
    api.send(record(), record(fresh=100_000, model="my-deployment"))
    assert visit("prices/").context["rows"][0].name == "my-deployment"
    url = f"/projects/{api.project.pk}/prices/alias/"
    assert "no price either" in browser_client.post(url, {"name": "my-deployment", "model": "nothing"}).text
    browser_client.post(url, {"name": "my-deployment", "model": "gpt-4o", "provider": "azure"})
    assert api.get("summary", model="my-deployment")["cost_usd"] == "0.25"
    [(pk, _)] = visit("prices/").context["sections"][1]["entries"]
    browser_client.post(f"{url}{pk}/remove/")
    assert api.get("summary")["unpriced_calls"] == 1


def test_an_override_that_matches_nothing_says_so(filled, visit, browser_client):
    visit()
    url = f"/projects/{filled.project.pk}/prices/discount/"
    assert "matches no call" in browser_client.post(url, {"percent": 10, "provider": "Antropic"}, follow=True).text
    assert "applies to history" in browser_client.post(url, {"percent": 10, "provider": "Anthropic"}, follow=True).text


def test_deleting_a_project_needs_its_name_and_leaves_nothing(filled, browser_client):
    filled.get("summary")
    url = f"/projects/{filled.project.pk}/delete/"
    browser_client.post(url, {"name": "other"})
    assert StoredCall.objects.count() == 4
    browser_client.post(url, {"name": "test"})
    owned = [model for model in apps.get_models() if hasattr(model, "project")]
    assert len(owned) > 10 and not any(model.objects.filter(project=filled.project.pk) for model in owned)


def test_readable_numbers():
    assert [usd(Decimal(n)) for n in ("0.01017", "305.147955", "1431", "-0.275", "0")] == [
        "$0.0102",
        "$305.15",
        "$1,431",
        "−$0.28",
        "$0",
    ]
    assert [compact(n) for n in (9999, 999_999, 1_234_567)] == ["9,999", "1M", "1.23M"]
    assert [duration(n) for n in (0.25, 500, 3601, 90_000)] == ["250 ms", "8 min 20 s", "1 h", "1 d 1 h"]
