"""Bills go in through the upload page's readers. Expected amounts come from list prices, in simulated_bill.py."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from html import unescape

import pytest
from django.utils import timezone

from bills.lines import midnight
from cachemeter.demo import project as demo
from pricing.models import Discount
from projects.models import Project, Role
from tests.projects.test_routes import visitor
from tests.support.api import Api, openai_record, record
from tests.support.simulated_bill import (
    HAIKU,
    SONNET,
    Bill,
    Request,
    as_page,
    billed_usd,
    list_usd,
    november,
    simulate,
    token_count,
)

NOVEMBER = {"from_": "2026-11-01", "to": "2026-12-01"}
WEEK = [november(day) for day in range(2, 9)]
TEN_OFF = Decimal("0.9")


class Books:
    def __init__(self, api, client):
        self.api, self.client, self.url = api, client, f"/projects/{api.project.pk}/"

    def send(self, requests, **fields):
        self.api.send(*[request.record(**fields) for request in requests])

    def upload(self, *files):
        for text in files:
            reply = self.client.post(f"{self.url}upload/?name=bill", text, content_type="application/octet-stream")
            assert reply.json()["bill"] and not reply.json()["errors"], reply.content

    def bill(self, requests, **options):
        bill = Bill(requests, **options)
        self.upload(bill.usage_page(), bill.cost_page())

    def answer(self, **query):
        found = self.api.get("reconciliation", **query)
        for part in (found, *found["results"]):
            between = sum(map(Decimal, part["parts"].values()))
            assert Decimal(part["cost_usd"]) + between == Decimal(part["billed_usd"] or 0)
        return found

    def page(self, path="reconciliation/"):
        self.api.get("summary")
        reply = self.client.get(self.url + path)
        assert reply.status_code == 200
        return unescape(reply.text)

    def offered(self):
        """What a click on the page's button sends."""
        [form] = re.findall(r'<form class="notice offer".*?</form>', self.page(), re.S)
        fields = {}
        for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form):
            fields.setdefault(name, []).append(value)
        return fields

    def click(self, fields):
        assert self.client.post(f"{self.url}reconciliation/discount/", fields).status_code == 302

    def discounts(self):
        return set(Discount.objects.values_list("provider", "model", "starts_on", "percent"))


@pytest.fixture
def books(api, browser_client):
    return Books(api, browser_client)


def parts(answer):
    return {name: Decimal(usd) for name, usd in answer["parts"].items() if Decimal(usd)}


def discounted(requests, applies=lambda request: True, share=TEN_OFF):
    return [replace(request, share=share) if applies(request) else request for request in requests]


def test_a_month_with_a_day_unsent_a_discount_and_another_charge(books):
    month = discounted(simulate(november(day) for day in range(1, 31)))
    sent = [request for request in month if request.day != november(12)]
    unsent = [request for request in month if request.day == november(12)]
    charge = Decimal("12.35")
    books.send(sent)
    books.bill(month, charges={november(20): ("code_execution", charge)})

    answer = books.answer(**NOVEMBER)
    coverage = token_count(sent) / token_count(month)
    assert Decimal(answer["billed_usd"]) == billed_usd(month) + charge
    assert Decimal(answer["cost_usd"]) == list_usd(sent)
    assert answer["coverage"] == coverage
    expected = {"unseen_usd": billed_usd(unsent), "rate_usd": -list_usd(sent) / 10, "non_token_usd": charge}
    assert parts(answer) == expected
    assert answer["sentence"] == f"We saw {coverage:.1%} of November's tokens; the 12th is missing."
    assert answer["missing_days"] == [{"day": "2026-11-12", "provider": "anthropic"}]
    assert answer["discounts"] == [{"provider": "anthropic", "model": None, "from": "2026-11-01", "percent": "10"}]
    assert {row["model"] for row in answer["results"]} == {SONNET, HAIKU, None}
    assert f"+${billed_usd(unsent):.2f} for traffic that we did not see" in answer["explanation"]
    assert f"−${list_usd(sent) / 10:.2f} for a different rate" in answer["explanation"]
    assert "+$12.35 for charges that are not tokens (code execution)" in answer["explanation"]
    page = books.page()
    assert answer["sentence"] in page and answer["explanation"] in page

    fields = books.offered()
    books.click(fields)
    assert "Apply this discount" not in books.client.get(books.url + "reconciliation/").text  # while it is repriced
    books.click(fields)
    assert books.discounts() == {("anthropic", "", november(1), 10)}
    after = books.answer(**NOVEMBER)
    assert parts(after) == {"unseen_usd": billed_usd(unsent), "non_token_usd": charge}
    assert after["discounts"] == []


def test_an_offer_starts_when_the_discount_did_and_outranks_those_that_would_hide_it(books):
    project, fifth = books.api.project, november(5)
    Discount.objects.create(project=project, percent=5)
    Discount.objects.create(project=project, percent=2, model=HAIKU)
    Discount.objects.create(project=project, percent=7, provider="anthropic", starts_on=november(7))
    week = discounted(simulate(WEEK), lambda request: request.model == SONNET, Decimal("0.95"))
    week = discounted(week, lambda request: request.model == HAIKU, Decimal("0.98"))
    week = discounted(week, lambda request: request.day >= fifth, Decimal("0.875"))
    books.send(week)
    books.bill(week)

    [offer] = books.answer(from_="2026-11-08")["discounts"]
    assert (offer["from"], offer["percent"]) == ("2026-11-05", "12.5")
    assert "takes the place of your 2% and 5% and 7%" in books.page()
    fields = books.offered()
    viewer = visitor("viewer", project, Role.VIEWER)
    assert "Apply this discount" not in viewer.get(books.url + "reconciliation/").text
    books.click(fields)
    assert parts(books.answer()) == {}
    assert books.client.post(f"{books.url}reconciliation/discount/", fields | {"percent": "x"}).status_code == 400


def test_a_discount_on_one_model_is_offered_for_that_model(books):
    week = discounted(simulate(WEEK), lambda request: request.model == SONNET)
    books.send(week)
    books.bill(week)
    books.click(books.offered())
    assert books.discounts() == {("anthropic", SONNET, WEEK[0], 10)}
    assert parts(books.answer()) == {}


@pytest.mark.parametrize("shares", ["0.9 0.8 0.95 0.7 0.85 0.75 0.6", "0.9 0.9 0.9 0.9 0.9 0.9 1", "1.1 " * 7])
def test_no_offer_unless_a_discount_is_steady_to_the_end(books, shares):
    by_day = dict(zip(WEEK, map(Decimal, shares.split()), strict=True))
    week = [replace(request, share=by_day[request.day]) for request in simulate(WEEK)]
    books.send(week)
    books.bill(week)
    answer = books.answer()
    assert parts(answer) == {"rate_usd": billed_usd(week) - list_usd(week)}
    assert answer["discounts"] == []


def test_a_bill_rounded_to_cents_with_display_names(books):
    week = discounted(simulate(WEEK))
    books.send(week)
    books.upload(Bill(week).console_costs())
    answer = books.answer()
    assert answer["coverage"] is None and "cannot tell" in answer["sentence"]
    assert parts(answer).keys() == {"unexplained_usd"}
    assert {row["cannot_tell"] for row in answer["results"]} == {"no_tokens"}
    assert answer["discounts"][0]["percent"] == "10"

    books.upload(Bill(week).usage_page())
    books.click(books.offered())
    assert parts(books.answer()).keys() == {"rounding_usd"}


def test_batches_are_neither_a_discount_nor_priced_in_full_when_unseen(books):
    live, batches = simulate(WEEK), [replace(request, tier="batch") for request in simulate(WEEK, seed=2)]
    books.send(live)
    books.bill(live + batches)
    answer = books.answer()
    assert parts(answer) == {"unseen_usd": list_usd(batches)}

    books.send([replace(request, tier="standard") for request in batches])  # as if they had not said their tier
    answer = books.answer()
    assert parts(answer) == {"rate_usd": -list_usd(batches)}
    assert answer["discounts"] == []


def test_what_has_no_bill_is_not_compared(books):
    week = simulate(WEEK)
    billed = [request for request in week if request.day < november(8)]
    books.send(week)
    books.send(week[:1], provider="bedrock", model="global.anthropic.claude-sonnet-4-6")
    books.send(week[:1], provider="openrouter", model="anthropic/claude-sonnet-4.6")
    books.bill(billed)
    answer = books.answer(**NOVEMBER)
    assert (answer["coverage"], parts(answer), Decimal(answer["cost_usd"])) == (1, {}, list_usd(billed))
    left_out = {one["provider"]: (one["days"], one["calls"]) for one in answer["not_compared"]}
    second = (["2026-11-02"], 1)
    assert left_out == {"anthropic": (["2026-11-08"], 3), "bedrock": second, "openrouter": second}
    assert "Not compared: 1 call to Bedrock" in books.page()


def test_more_seen_than_billed_and_a_call_across_midnight(books):
    first, second, haiku, *others = simulate(WEEK[:2])
    books.send([first, second, haiku, *others])
    books.bill([first, replace(second, day=WEEK[1]), *others])
    answer = books.answer()
    assert parts(answer) == {"unseen_usd": -haiku.list_usd()}
    assert answer["coverage"] > 1 and "more than the bill has" in answer["sentence"]
    assert f"Our calls to {HAIKU} on 2 Nov are not on the bill" in answer["notes"][0]


def test_usage_without_cost_and_cost_without_models(books):
    week = simulate(WEEK)
    sent = week[3:]
    books.send(sent)
    books.upload(Bill(week).usage_page())
    answer = books.answer()
    assert (answer["billed_usd"], answer["coverage"]) == (None, token_count(sent) / token_count(week))
    assert "Tokens per day" in books.page()

    books.upload(Bill(week[:-3], {november(4): ("web_search", Decimal(2))}).cost_page(is_grouped=False))
    answer = books.answer()
    expected = {"unseen_usd": list_usd(week[:3]), "unexplained_usd": 2, "usage_only_usd": -list_usd(week[-3:])}
    assert parts(answer) == expected
    assert "names no model" in books.page()


def test_a_cost_for_tokens_is_split_though_it_names_no_model(books):
    books.send(simulate(WEEK))
    bill = Bill(simulate(WEEK))
    costs = json.loads(bill.cost_page())
    for bucket in costs["data"]:
        for result in bucket["results"]:
            result |= {"model": None, "amount": str(Decimal(result["amount"]) * TEN_OFF)}
    books.upload(bill.usage_page(), json.dumps(costs))
    assert parts(books.answer()) == {"rate_usd": -list_usd(simulate(WEEK)) / 10}


def test_searches_that_we_priced_are_not_a_difference(books):
    [request] = week = simulate(WEEK)[:1]
    record = request.record()
    record["usage"]["server_tool_use"] = {"web_search_requests": 3}
    books.api.send(record)
    books.bill(week, charges={request.day: ("web_search", Decimal("0.05"))})  # five, at $10 for 1,000
    assert parts(books.answer()) == {"non_token_usd": Decimal("0.02")}


def test_days_are_utc_in_any_zone_and_filters_are_refused(books):
    Project.objects.update(timezone="Pacific/Auckland")
    week = simulate(WEEK)
    books.send(week)
    books.bill(week)
    for query in (
        {"from_": "2026-11-03", "to": "2026-11-04"},
        {"from_": "2026-11-03T05:00Z", "to": "2026-11-03T06:00Z"},
    ):
        answer = books.answer(**query)
        assert (Decimal(answer["billed_usd"]), parts(answer)) == (list_usd(week[3:6]), {})
    assert Decimal(books.answer(model="claude-haiku-4-5-20251001")["billed_usd"]) == list_usd(week[2::3])
    refusal = books.api.client.get("/api/v1/reconciliation?app=a")
    assert refusal.status_code == 400 and "'app'" in refusal.json()["error"]
    page = books.page("reconciliation/?app=other&from=2026-11-03&through=2026-11-03")
    assert "We saw 100% of the tokens billed on 3 Nov 2026." in page and "covers the whole project" in page
    link = re.search(r'class="to-calls" href="[^"]*/(calls/[^"]*)"', page)[1]
    assert len(set(re.findall(r"/calls/(\d+)/", books.page(link)))) == 3


def test_sealed_time_is_left_out_of_an_offer(books):
    week = discounted(simulate(WEEK))
    books.send(week)
    books.bill(week)
    books.api.get("summary")
    Project.objects.update(sealed_before=midnight(november(5)))
    assert "Retention has sealed" in books.page()
    assert books.offered()["starts_on"] == ["2026-11-05"]


def test_a_day_that_had_not_ended_is_not_missing(books):
    today = Request(timezone.now().date(), SONNET, Counter(fresh=100_000))
    earlier = simulate(WEEK[:1])
    books.send(earlier)
    books.bill([*earlier, today])
    answer = books.answer()
    assert (answer["coverage"], answer["missing_days"]) == (1, [])
    assert parts(answer) == {"unexplained_usd": Decimal("0.3")}


def openai_page(*results):
    start = int(datetime(2026, 11, 3, tzinfo=UTC).timestamp())
    bucket = {"object": "bucket", "start_time": start, "end_time": start + 86_400, "results": results}
    return json.dumps({"object": "page", "data": [bucket], "has_more": False, "next_page": None})


def test_openais_line_items_and_a_model_with_no_price(books):
    """GPT-4o is $2.50 a million, and half that from the cache."""
    unknown = "<b>new"
    books.api.send(openai_record(0, 100_000, 40_000), openai_record(1, 1000, 0, model=unknown, provider="openai"))
    usage = {"object": "organization.usage.completions.result", "output_tokens": 0, "num_model_requests": 1}
    costs = {
        "gpt-4o-2024-08-06, input": "0.275",
        "gpt-4o-2024-08-06, cached input": "0.05",
        f"{unknown}, input": "7",
        "text-embedding-3-small": "0.02",
    }
    books.upload(
        openai_page(
            usage | {"model": "gpt-4o-2024-08-06", "input_tokens": 150_000, "input_cached_tokens": 40_000},
            usage | {"model": unknown, "input_tokens": 1000},
        ),
        openai_page(*({"line_item": name, "amount": {"value": usd, "currency": "usd"}} for name, usd in costs.items())),
    )
    rows = {row["model"]: row for row in books.answer()["results"]}
    assert (parts(rows["gpt-4o"]), rows["gpt-4o"]["coverage"]) == ({"unseen_usd": Decimal("0.125")}, 2 / 3)
    assert parts(rows["text-embedding-3-small"]) == {"unseen_usd": Decimal("0.02")}
    [unpriced] = [row for row in rows.values() if row["cannot_tell"] == "unpriced"]
    assert parts(unpriced) == {"unexplained_usd": 7}
    assert "<b>new" not in books.client.get(books.url + "reconciliation/").text


def test_long_prompts_that_we_did_not_see_are_not_a_dearer_rate(books):
    """Claude Sonnet 4.5 is $3 a million, and $6 in a prompt of over 200,000."""
    model, day = "claude-sonnet-4-5", november(3)
    books.api.send(record(fresh=100_000, model=model))
    sizes = {"0-200k": 100_000, "200k-1M": 300_000}
    usage = {"model": model, "cache_read_input_tokens": 0, "output_tokens": 0}
    results = [usage | {"context_window": window, "uncached_input_tokens": size} for window, size in sizes.items()]
    cost = {"model": model, "cost_type": "tokens", "amount": "210", "currency": "USD"}
    books.upload(as_page({day: results}), as_page({day: [cost]}))
    assert parts(books.answer()) == {"unseen_usd": Decimal("1.8")}


def test_openrouter_counts_no_writes_and_has_its_own_slugs(books):
    """$3 a million, $0.30 to read and $3.75 to write."""
    call = record(fresh=10_000, read=100_000, write=40_000, model="anthropic/claude-sonnet-4.6", provider="openrouter")
    books.api.send(call)
    row = {"date": "2026-11-03", "model": call["model"], "model_permaslug": "anthropic/claude-4.6-sonnet-20260217"}
    row |= {"requests": 1, "usage": 0.21, "prompt_tokens": 150_000, "cached_tokens": 100_000, "completion_tokens": 0}
    books.upload(json.dumps({"data": [row]}))
    answer = books.answer()
    assert (answer["coverage"], answer["cost_usd"], parts(answer)) == (1, "0.21", {})


def test_the_demos_bill_has_its_discount(api, monkeypatch):
    monkeypatch.setattr(demo, "DAYS", 1)
    monkeypatch.setattr(demo.timezone, "now", lambda: datetime(2026, 11, 4, tzinfo=UTC) + timedelta(minutes=1))
    demo.create_once()
    monkeypatch.undo()
    answer = Api(Project.objects.get(simulated=True)).get("reconciliation")
    assert parts(answer) == {"rate_usd": -Decimal(answer["cost_usd"]) / 20, "non_token_usd": Decimal("0.35")}


def test_a_project_with_only_a_bill(books):
    assert "No bill yet" in books.page()
    assert books.answer()["results"] == []
    week = discounted(simulate(WEEK))
    books.bill(week)

    counts = sum((request.counts for request in week), Counter())
    uncached = []
    for request in week:
        output = request.counts["output"]
        uncached.append(replace(request, counts=Counter(fresh=request.counts.total() - output, output=output)))
    saved = billed_usd(uncached) - billed_usd(week)
    answer = books.answer()
    theirs = answer["provider_sums"]
    assert theirs["hit_rate"] == counts["read"] / (counts.total() - counts["output"])
    assert (Decimal(theirs["cost_usd"]), Decimal(theirs["savings_usd"])) == (billed_usd(week), saved)
    assert sum(Decimal(row["provider_sums"]["savings_usd"]) for row in answer["results"]) == saved
    assert answer["sentence"] == "We saw none of the tokens billed from 2 Nov to 8 Nov 2026."
    for path in ("", "provider-sums/"):
        page = books.page(path)
        assert "from the provider's sums" in page and f"${abs(saved):.2f}" in page
        assert f"The cost was ${billed_usd(week):.2f}" in page
    assert "There is no bill" in books.page("reconciliation/?from=2026-10-01&through=2026-10-31")
    assert books.api.get("summary")["calls"] == 0
    assert books.client.get("/").headers["Location"] == books.url
