"""A model that is newer than the catalog."""

from datetime import date

import pytest

from pipeline import jobs
from pricing import updates
from pricing.book import PriceBook
from pricing.models import CustomRate, Estimate
from tests.support.api import record
from tests.support.servers import mock_provider

K = 100_000  # so that a cost is a tenth of the rate
NEW = "claude-opus-5-6"


@pytest.mark.parametrize(
    ("provider", "model", "offer"),
    [
        (None, NEW, "claude-opus-5-5"),
        (None, "claude-sonnet-5-6-20270105[1m]", "claude-sonnet-5-5"),
        (None, "claude-haiku-6", "claude-haiku-5-5"),
        (None, "claude-opus-4-10", "claude-opus-4-8"),
        (None, "eu.anthropic.claude-opus-5-6-v1:0", "claude-opus-5-5"),
        ("vertex", "claude-fable-5-3@default", "claude-fable-5-2"),
        ("openrouter", "anthropic/claude-opus-5.6", "claude-opus-5-5"),
        (None, "gpt-6.3", "gpt-6.2-sol"),
        (None, "gpt-6.3-terra-2027-01-05", "gpt-6.1-terra"),
        ("azure", "gpt-7-astra", "gpt-6.3-astra"),
        (None, "gpt-realtime-3", "gpt-realtime-2"),
        (None, "gemini-3.9-flash", "gemini-3.8-flash"),
        (None, "gemini-4-flash-lite-preview-01-2027", "gemini-3.5-flash-lite"),
        (None, "gemini-3.5-pro", "gemini-3.1-pro-preview"),
        (None, "grok-5", "grok-4.7"),
        (None, "deepseek-v5-pro", "deepseek-v4-pro"),
        (None, "claude-haiku-5-5.1", "claude-haiku-5-5"),
        (None, "us.amazon.nova-pro-2", None),
        (None, "brand-new-2", None),
        ("some-reseller", NEW, None),
    ],
)
def test_it_is_unpriced_and_its_familys_latest_is_offered(provider, model, offer):
    book = PriceBook(updates.load(None))
    found = book.model_named(provider, model)
    assert (found.entry, book.offer(found)) == (None, offer)


@pytest.fixture
def visit(api, browser_client):
    def get(path=""):
        jobs.catch_up(api.project.pk)
        return browser_client.get(f"/projects/{api.project.pk}/{path}", {"range": "all"}).text

    return get


@pytest.fixture
def click(api, browser_client):
    def post(model=NEW, provider="anthropic"):
        path = f"/projects/{api.project.pk}/prices/estimate/"
        return browser_client.post(path, {"model": model, "provider": provider}, follow=True).text

    return post


def test_one_click_prices_it_as_an_estimate_until_it_is_removed(api, browser_client, visit, click):
    api.send(record(fresh=K, model=NEW), record(1, fresh=K, model=f"{NEW}-20270105"), record(2, fresh=K))
    assert "Estimate as claude-opus-5-5" in visit("prices/")
    assert api.get("summary")["unpriced_calls"] == 2

    click()
    assert [call["cost_usd"] for call in api.calls()] == ["0.4", "0.4", "0.3"]
    assert "Estimate, at the rates of claude-opus-5-5" in visit("prices/")
    assert "are estimates for 2 calls" in visit()
    assert f"Amounts for {NEW}, {NEW}-20270105 are estimates" in visit("reports/2026-11/")
    assert "is already saved" in click()
    assert "already has a price" in click("claude-opus-5-5")

    browser_client.post(f"/projects/{api.project.pk}/prices/estimate/{Estimate.objects.get().pk}/remove/")
    assert api.get("summary")["unpriced_calls"] == 2
    assert "are estimates" not in visit()


def test_it_keeps_regions_and_tiers(api, click):
    names = [f"{place}.anthropic.{NEW}" for place in ("global", "eu")]
    api.send(record(fresh=K, model=names[0], service_tier="batch"), record(1, fresh=K, model=names[1]))
    click(names[0], "bedrock")
    assert [call["cost_usd"] for call in api.calls()] == ["0.2", "0.44"]


def test_a_model_with_no_family_is_refused(click):
    assert "No earlier model" in click("brand-new", "")
    assert not Estimate.objects.exists()


def test_it_gives_way_to_the_catalog(api, visit, click):
    api.send(record(fresh=K, model=NEW))
    click()
    models = [
        {"id": name, "match": {"equals": name}, "prices": {"input_mtok": rate}}
        for name, rate in (("claude-opus-5-5", 4), (NEW, 7))
    ]
    with mock_provider([{"id": "anthropic", "name": "Anthropic", "api_pattern": "x", "models": models}]) as url:
        updates.install(url)
    assert api.get("summary")["cost_usd"] == "0.7"
    assert "(no longer in use)" in visit("prices/")
    assert "are estimates" not in visit()


def test_it_gives_way_to_a_rate_from_that_rates_date(api, visit, click):
    api.send(record(fresh=K, model=NEW), record(86_400, fresh=K, model=NEW))
    CustomRate.objects.create(project=api.project, model=NEW, input=6, output=30, starts_on=date(2026, 11, 4))
    click()
    assert [call["cost_usd"] for call in api.calls()] == ["0.4", "0.6"]
    assert "are estimates for 1 call " in visit()
