"""Simulated weeks in which one thing changed. Every case is an app of its own, so that one project holds them all."""

import html
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from dashboard.changes import ranges
from dashboard.models import Report
from pipeline import jobs, retention
from pricing.models import CustomRate, Discount
from projects.models import Project
from stats.selection import Selection
from tests.dashboard.test_reports import file
from tests.dashboard.test_reports import page as report_page
from tests.support.api import START, record

DAY = 86_400
WEEKS = {"from": "2026-11-10", "to": "2026-11-17"}
SECOND_WEEK, MIDWEEK = date(2026, 11, 10), date(2026, 11, 13)
OPUS, HAIKU, LONG = "claude-opus-4-6", "claude-haiku-4-5", "claude-sonnet-4-5"


def day_of_calls(day, calls=4, misses=1, prefix=10_000, tail=500, output=200, cached=True, ttl="5m", **fields):
    """A shared prefix, which the first calls write and the others read."""
    found = []
    for n in range(calls):
        at, read = day * DAY + n * 20, prefix if cached and n >= misses else 0
        write = prefix - read if cached else 0
        if fields.get("model", "").startswith(("gpt", "gemini", "deepseek")):
            usage = {"prompt_tokens": prefix + tail, "completion_tokens": output}
            found.append(record(at, **fields) | {"usage": usage | {"prompt_tokens_details": {"cached_tokens": read}}})
            continue
        extra = {"cache_creation": {f"ephemeral_{ttl}_input_tokens": write}} | fields.get("extra", {})
        found.append(record(at, read, write, prefix + tail - read - write, output, **fields | {"extra": extra}))
    return found


def fortnight(app, before, after, changes_on=7):
    """`before` and `after` list the kinds of calls that each day has."""
    found = []
    for day in range(14):
        for number, kind in enumerate(before if day < changes_on else after):
            found += day_of_calls(day + number / 8, app=app, **kind)
    return found


def changing(shared, **changes):
    return [shared], [shared | changes]


def ask(api, **query):
    return api.get("changes", **query)


SMALL = {"model": HAIKU, "prefix": 5000, "tail": 100, "output": 30}
TINY = {"cached": False, "prefix": 1500}
SEARCHES = {"extra": {"server_tool_use": {"web_search_requests": 2}}}
CASES = {
    "volume": {
        "more": changing({}, calls=12, misses=3),
        "fewer of two models": ([{"calls": 8, "misses": 2}, SMALL | {"calls": 8, "misses": 2}], [{}, SMALL]),
        "new": ([], [{}]),
        "gone": ([{}], []),
        "with fees": changing(SEARCHES, calls=8, misses=2),
        "beside unpriced calls": ([{}, {"model": "mystery"}], [{"calls": 8, "misses": 2}, {"model": "mystery"}]),
    },
    "model_mix": {
        "dearer": changing({}, model=OPUS),
        "midweek": (*changing({}, model=OPUS), 10),
        "another provider": changing({}, model="gpt-4o"),
        "other cache ratios": changing({"model": "gpt-4o"}, model="gpt-5"),
        "under its minimum": changing({"prefix": 2000}, model=HAIKU, cached=False),
        "shares of unlike calls": ([{"calls": 8, "misses": 2}, SMALL], [{}, SMALL | {"calls": 8, "misses": 2}]),
        "a second model": ([{"calls": 8, "misses": 2}], [{}, SMALL]),
        "one model fewer": ([{}, SMALL], [{"calls": 8, "misses": 2}]),
        "short calls cross a minimum": ([{}, TINY], [{"model": HAIKU}, TINY | {"model": HAIKU}]),
        "to no price": changing({}, model="mystery"),
        "from no price": changing({"model": "mystery"}, model=OPUS),
    },
    "prompt_size": {
        "in proportion": changing({}, prefix=20_000, tail=1000),
        "prefix": changing({}, prefix=17_000),
        "shorter prefix": changing({}, prefix=6000),
        "tail": changing({}, tail=9000),
        "both": changing({}, prefix=11_000, tail=3000),
        "midweek": (*changing({}, prefix=17_000), 10),
        "automatic prefix": changing({"model": "gpt-4o"}, prefix=30_000),
        "short calls cross the minimum": ([{}, TINY | {"prefix": 300}], [{"tail": 1500}, TINY | {"prefix": 1300}]),
        "uncached": changing({"cached": False}, tail=700),
        "past the long-context threshold": changing({"model": LONG, "prefix": 150_000}, prefix=250_000),
        "past it midweek": (*changing({"model": LONG, "prefix": 150_000}, prefix=210_000), 12),
        "back under it": changing({"model": "gemini-2.5-pro", "prefix": 250_000}, prefix=100_000),
        "past it in a batch": changing({"model": LONG, "prefix": 150_000, "service_tier": "batch"}, tail=90_000),
    },
    "output_size": {
        "longer": changing({}, output=777),
        "from none": changing({"output": 0}, output=300),
        "to none": changing({}, output=0),
        "searches": changing({}, **SEARCHES),
    },
    "caching": {
        "more misses": changing({}, misses=3),
        "all misses": changing({}, misses=4),
        "fewer misses midweek": (*changing({"misses": 4}, misses=1), 9),
        "automatic misses": changing({"model": "gpt-4o"}, misses=3),
        "longer TTL": changing({}, ttl="1h"),
        "longer TTL midweek": (*changing({}, ttl="1h"), 13),
        "longer TTL and fewer misses": changing({"misses": 3}, ttl="1h", misses=1),
        "off": changing({}, cached=False),
        "on": changing({"cached": False}, cached=True),
        "an earlier marker": changing({}, prefix=6000, tail=4500),
    },
    "prices": {
        "batch": changing({}, service_tier="batch"),
        "batch on a model with a threshold": changing({"model": LONG, "prefix": 150_000}, service_tier="batch"),
        "priority": changing({"model": "gpt-5"}, service_tier="priority"),
    },
}


def causes_by_app(document):
    found = {}
    for mover in document["movers"]:
        found.setdefault(mover["app"], []).append(mover["effect"])
    return found


def assert_adds_up(api, document):
    costs = [
        api.get("summary", from_=document[f"{period}from"], to=document[f"{period}to"])["cost_usd"]
        for period in ("previous_", "")
    ]
    assert [document["previous_usd"], document["current_usd"]] == costs
    difference = Decimal(costs[1]) - Decimal(costs[0])
    assert sum(map(Decimal, document["effects"].values())) == difference
    assert sum(Decimal(mover["usd"]) for mover in document["movers"]) == difference


@pytest.mark.parametrize("effect", CASES)
def test_the_whole_difference_lands_on_the_one_thing_that_changed(api, effect):
    for app, case in CASES[effect].items():
        api.send(*fortnight(app, *case))
    api.send(*fortnight("steady", [{}], [{}]), *fortnight("unpriced", [{}], [{}, {"model": "mystery"}]))
    document = ask(api, **WEEKS)
    assert causes_by_app(document) == {app: [effect] for app in CASES[effect]}
    assert [name for name, usd in document["effects"].items() if usd != "0"] == [effect]
    assert_adds_up(api, document)


def test_a_new_price_is_no_change_in_caching(api):
    sonnet = {"input": 3, "output": 15, "read": Decimal("0.3"), "write": Decimal("3.75")}
    overrides = {"all": {"input": 4, "read": 1}, "read": {"read": 1}, "write": {"write": 6}, "output": {"output": 9}}
    for name, rates in overrides.items():
        CustomRate.objects.create(project=api.project, model=f"claude-{name}", **sonnet)
        CustomRate.objects.create(project=api.project, model=f"claude-{name}", starts_on=MIDWEEK, **sonnet | rates)
        api.send(*fortnight(name, *changing({"model": f"claude-{name}"})))
    CustomRate.objects.create(project=api.project, model="mystery", starts_on=SECOND_WEEK, **sonnet)
    api.send(*fortnight("first price", *changing({"model": "mystery"})))
    for day, rates in {None: {}, MIDWEEK: {"write": 6}, MIDWEEK + timedelta(2): {}}.items():
        CustomRate.objects.create(project=api.project, model="claude-brief", starts_on=day, **sonnet | rates)
    api.send(*fortnight("two days", *changing({"model": "claude-brief"})))
    Discount.objects.create(project=api.project, model=OPUS, starts_on=MIDWEEK, percent=Decimal("33.333"))
    both_ttls = [{"model": OPUS, **SEARCHES}, {"model": OPUS, "ttl": "1h"}]
    api.send(*fortnight("discount", both_ttls, both_ttls))
    document = ask(api, **WEEKS)
    assert causes_by_app(document) == {app: ["prices"] for app in (*overrides, "first price", "two days", "discount")}
    assert_adds_up(api, document)


def test_a_dated_change_in_the_catalog(api):
    """OpenAI cut o3 from $10 to $2 for a million input tokens on 10 June 2025."""
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 0}}
    api.send(*({"model": "o3", "timestamp": f"2025-06-{day}T12:00Z", "usage": usage} for day in ("05", "12")))
    document = ask(api, **{"from": "2025-06-10", "to": "2025-06-17"})
    assert [(mover["effect"], mover["usd"]) for mover in document["movers"]] == [("prices", "-8")]


def test_sealed_weeks_give_the_same_answer(api):
    send_a_dearer_week(api)
    before = ask(api, **WEEKS)
    Project.objects.update(retention_days=30)
    for _ in range(2):
        while retention.advance(api.project.pk, START + timedelta(60)):
            pass
        jobs.catch_up(api.project.pk)
    assert api.calls() == [] and ask(api, **WEEKS) == before


def test_several_changes_at_once(api):
    """Twice the calls, at $3 and $15 a million; then longer prompts and answers; then half the price."""
    Discount.objects.create(project=api.project, starts_on=SECOND_WEEK, percent=50)
    api.send(record(0, fresh=1_000_000, output=100_000))
    api.send(*(record(7 * DAY + n, fresh=2_000_000, output=300_000) for n in range(2)))
    expected = {"volume": "4.5", "prompt_size": "6", "output_size": "6", "prices": "-10.5"}
    assert ask(api, **WEEKS)["effects"] == {"model_mix": "0", "caching": "0", **expected}


def test_another_ttl_is_not_called_more_misses(api):
    api.send(*fortnight("a", *changing({}, ttl="1h")))
    assert "from writes with a longer TTL in a" in ask(api, **WEEKS)["sentence"]


def test_misses_are_not_hidden_by_growth(api):
    api.send(*fortnight("a", *changing({"calls": 20}, misses=5, prefix=12_000)))
    effects = ask(api, **WEEKS)["effects"]
    # 28 more misses of 12,000 tokens, at $3.75 less $0.30 a million.
    assert float(effects["caching"]) == pytest.approx(1.16, rel=0.05)


def test_a_models_few_trial_calls_are_no_measure_of_the_work_that_it_took_over(api):
    """Both cost the same, and so do the weeks, but for the one short call."""
    api.send(record(0, fresh=100, model="claude-opus-4-7"))
    api.send(*(record(n, fresh=100_000, model=OPUS) for n in range(1, 100)))
    api.send(*(record(7 * DAY + n, fresh=100_000, model="claude-opus-4-7") for n in range(100)))
    assert all(abs(Decimal(usd)) < 1 for usd in ask(api, **WEEKS)["effects"].values())  # of $50


def test_the_model_that_is_named_is_the_one_that_took_the_dollars(api):
    """Opus 4.7 goes from one short call to most of the work. Opus 4.8 is new, and has two calls."""
    api.send(record(0, fresh=100, model="claude-opus-4-7"))
    api.send(*(record(n, fresh=100_000, model=HAIKU) for n in range(1, 50)))
    api.send(*(record(7 * DAY + n, fresh=100_000, model=f"claude-opus-4-{8 if n < 2 else 7}") for n in range(50)))
    largest, *_ = ask(api, **WEEKS)["movers"]
    assert (largest["effect"], largest["model"]) == ("model_mix", "claude-opus-4-7")


def send_a_dearer_week(api, app="support-bot"):
    api.send(*fortnight(app, *changing({"prefix": 100_000}, model=OPUS), 11))
    api.send(*fortnight("search", *changing({"prefix": 20_000, "release": "1.3"}, misses=3, release="1.4"), 12))


def test_the_sentence_and_its_links(api, browser_client):
    send_a_dearer_week(api, "<b>bot</b>")
    # Three days at $0.483 × 2/3 more, and four more misses of 20,000 tokens at $3.45 a million.
    sentence = (
        "Up $1.24: $0.97 because <b>bot</b> moved to claude-opus-4-6 on 14 Nov, and $0.28 from more misses "
        "in search since release 1.4 (prompts whose prefix changed)."
    )
    document = ask(api, **WEEKS)
    assert document["sentence"] == sentence and document["caveats"] == []
    assert [mover["since"] for mover in document["movers"]] == ["2026-11-14", "2026-11-15"]

    text = browser_client.get(f"/projects/{api.project.pk}/", {"range": "all"}).text
    shown = re.search(r"<p><b>Up.*?</p>", text)[0]
    assert html.unescape(re.sub("<.*?>", "", shown)) == sentence and "its last 7 days" in text
    to_opus, to_misses = (html.unescape(url).partition("?")[2] for url in re.findall('href="(.*?)"', shown))
    assert len(api.client.get(f"/api/v1/calls?{to_opus}").json()["results"]) == 3 * 4
    missed = api.client.get(f"/api/v1/calls?{to_misses}").json()["results"]
    assert {(call["app"], call["outcome"]) for call in missed} == {("search", "prefix_changed")}


def test_choosing_the_earlier_period(api, browser_client):
    send_a_dearer_week(api)
    chosen = WEEKS | {"previous_from": "2026-10-30", "previous_to": "2026-11-05"}
    document = ask(api, app="search", **chosen)
    assert document["previous_usd"] == api.get("summary", app="search", to="2026-11-05")["cost_usd"]
    covered, lengths = document["caveats"]
    assert "3 Nov 2026" in covered and "only part" in covered and "6 days, then 7" in lengths
    overview = f"/projects/{api.project.pk}/"
    assert covered in browser_client.get(overview, chosen).text
    assert browser_client.get(overview, {"previous_to": "2026-11-05"}).status_code == 400


def test_ranges_and_refusals(api):
    empty = ask(api)
    assert set(empty["effects"].values()) == {"0"} and (empty["movers"], empty["sentence"]) == ([], "No change.")
    assert datetime.fromisoformat(empty["to"]) - datetime.fromisoformat(empty["previous_from"]) == timedelta(14)
    for extreme in ({"from": "0002-01-01"}, {"to": "0002-01-01"}, {"from": "9998-01-01"}, {"to": "9998-12-31"}):
        assert ask(api, **extreme)["current_usd"] == "0"
    for query, named in [
        ({"previous_from": "2026-11-01"}, "go together"),
        ({"previous_from": "2026-11-02", "previous_to": "2026-11-01"}, "previous_from must not be after"),
        ({"previous_from": "2026-11-01", "previous_to": "soon"}, "previous_to must be a date"),
        ({"usr": "u"}, "usr"),
    ]:
        reply = api.client.get("/api/v1/changes", query)
        assert reply.status_code == 400 and named in reply.json()["error"]


def test_a_week_is_compared_with_seven_days_when_the_clocks_change():
    zone = ZoneInfo("Europe/Berlin")
    week = Selection(None, zone, *(datetime(2026, 10, day, tzinfo=zone).astimezone(UTC) for day in (19, 26)))
    previous, _ = ranges.of_a_request(week, {}, START)
    assert previous.start == datetime(2026, 10, 12, tzinfo=zone)


def test_compare_as_a_document(api):
    api.send(*(record(n * 60, write=100_000, fresh=0, release="1") for n in range(10)))
    api.send(*(record(600 + n * 60, read=100_000, fresh=0, release="2") for n in range(10)))
    document = api.get("compare", release="2")
    assert document["saved_usd"] == {"size": "0", "model": "0", "price": "0", "caching": "3.45", "total": "3.45"}
    assert (document["earlier_release"], document["saved_per_1000_calls_usd"]) == ("1", "345")
    assert api.get("compare", release="3")["saved_usd"] is None
    assert "a release or a date" in api.client.get("/api/v1/compare").json()["error"]


def test_the_report_has_the_section_and_charges_back_by_user(api, browser_client, monkeypatch):
    monkeypatch.setattr("dashboard.reports.document.MOST_ROWS", 2)
    api.send(record(-20 * DAY, fresh=1_000_000, app="#bot"))
    for n, user in enumerate(["=a&b", "=a&b", "c", None]):
        api.send(record(n, fresh=1_000_000, model=OPUS, app="#bot", user=user, tags={"user": "tagged"}))
    document = api.get("reports/2026-11")
    assert [(row["user"], row["cost_usd"]) for row in document["by_user"]] == [("=a&b", "10"), (None, "5"), (None, "5")]
    rows = file(api, "csv")
    assert [row["name"] for row in rows if row["section"] == "user"] == ["'=a&b", "(none)", "(1 more)"]
    changes = {row["name"]: row["cost_usd"] for row in rows if row["section"] == "change" and row["cost_usd"] != "0"}
    assert changes == {"previous": "3", "volume": "9", "model_mix": "8"}
    by_user = report_page(api, browser_client, by_tag="(user)").text
    for text in (by_user, file(api, "pdf", by_tag="(user)")):
        assert "Up $17.00: $9.00 because #bot made more calls" in text and "By user" in text and "tagged" not in text
    link = html.unescape(re.search(r'href="([^"]*/user/[^"]*)"', by_user)[1])
    assert "$10.00" in browser_client.get(link).text
    assert "tagged" in report_page(api, browser_client, by_tag="user").text

    earlier = {name: value for name, value in document.items() if name not in ("changes", "by_user", "project_tz")}
    issued = {"month": date(2026, 11, 1), "zone": "UTC", "revision": 1, "issued_at": START}
    Report.objects.create(project=api.project, document=earlier | {"revision": 1}, **issued)
    for text in (report_page(api, browser_client, by_tag="(user)").text, file(api, "pdf", revision=1)):
        assert "$20.00" in text and "Why the bill changed" not in text
    assert not {"change", "user"} & {row["section"] for row in file(api, "csv", revision=1)}


def test_an_app_with_no_price_is_unpriced_and_never_free(page, server):
    page.goto(f"{server.url}/projects/new/")
    page.fill("[name=name]", "no price")
    page.get_by_role("button", name="Create project").click()
    page.wait_for_url("**/setup/**")
    overview, key = page.url.partition("setup/")[0], server.key("no price")
    server.post(
        key, fortnight("mystery-app", *changing({"model": "mystery"})) + fortnight("a", *changing({}, tail=9000))
    )
    server.get(key)
    page.goto(overview)
    expect(page.locator("#changes")).to_contain_text("from longer prompts in a since 10 Nov")
    expect(page.locator("#chart-changes")).to_contain_text("+$0.71")  # 28 calls × 8,500 tokens × $3 a million
    page.get_by_role("link", name="mystery-app").first.click()
    expect(page.locator(".tile .figure", has_text="Unpriced")).to_have_count(3)
    expect(page.locator(".lead")).to_contain_text("are unpriced")
    assert "$0" not in page.inner_text("#live")


def test_an_unpriced_month(api, browser_client):
    api.send(record(model="mystery"))
    for text in (report_page(api, browser_client).text, file(api, "pdf")):
        assert text.count("Unpriced") >= 3 and "$0.00" not in text
