"""Saving and removing a project's own prices, more than once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from dashboard.pages import price_changes
from dashboard.pages.price_forms import FORMS, DiscountForm
from pricing.models import CacheSetting, CustomRate, Discount
from projects.models import Project
from tests.support.api import record

ENTRIES = {
    "rate": ({"model": "mine", "input": "1.50", "output": 2}, "mine: input $1.50, output $2.00"),
    "alias": ({"name": "mine", "model": "gpt-4o"}, "mine is gpt-4o"),
    "estimate": ({"model": "claude-opus-9", "provider": "anthropic"}, "claude-opus-9 at anthropic: priced as"),
    "discount": ({"percent": 10}, "All models: 10% off"),
    "cache": ({"model": "mine", "ttl_minutes": 20}, "mine: TTL 20 min"),
}


@pytest.fixture
def prices(api):
    return f"/projects/{api.project.pk}/prices/"


@pytest.fixture
def submit(prices, browser_client):
    def post(path, **fields):
        [message] = browser_client.post(f"{prices}{path}/", fields, follow=True).context["messages"]
        return str(message)

    return post


@pytest.mark.parametrize("kind", FORMS)
def test_submitting_twice_makes_one_change(api, submit, prices, browser_client, kind):
    fields, description = ENTRIES[kind]
    entries = FORMS[kind].Meta.model.objects
    added = submit(kind, **fields)
    api.get("summary")
    again = submit(kind, **fields)
    assert added.startswith("Added") and description in added
    assert "is already saved" in again and description in again
    assert api.client.get("/api/v1/summary").json()["pending"] is False

    removal = f"{kind}/{entries.get().pk}/remove"
    for path in (kind, removal):
        assert browser_client.get(f"{prices}{path}/", follow=True).status_code == 200
    assert entries.count() == 1
    removed = submit(removal)
    assert removed.startswith("Removed") and description in removed
    assert "is already removed" in submit(removal)
    assert not entries.exists()


def test_new_terms_for_the_same_calls_replace_the_old(api, submit):
    api.send(record(fresh=1_000_000, model="mine")).get("summary")
    for rate in (5, 1):  # as an earlier release stored them
        CustomRate.objects.create(project=api.project, model="mine", input=rate, output=2)
    assert submit("rate", model="Mine", input=3, output=2) == (
        "Changed the rate to “Mine: input $3.00, output $2.00”. Before: input $1.00, output $2.00. "
        "It applies to history too."
    )
    assert api.get("summary")["cost_usd"] == "3"
    submit("rate", model="mine", input=4, output=2, starts_on="2030-01-01")
    submit("rate", model="mine", input=5, output=2, provider="groq")
    assert sorted(CustomRate.objects.values_list("input", flat=True)) == [3, 4, 5]


def test_a_minimum_leaves_the_ttl_as_it_was(submit):
    submit("cache", model="mine", ttl_minutes=20)
    submit("cache", model="mine", minimum=0)
    assert "is already saved" in submit("cache", model="mine", ttl_minutes=20)
    assert list(CacheSetting.objects.values_list("ttl_minutes", "minimum")) == [(20, 0)]


def test_another_projects_entry_cannot_be_removed(prices, browser_client):
    theirs = Discount.objects.create(project=Project.named("other"), percent=5)
    assert browser_client.post(f"{prices}discount/{theirs.pk}/remove/").status_code == 404
    assert Discount.objects.exists()


def test_requests_at_the_same_moment_make_one_change(transactional_db):
    project, together = Project.named("raced"), threading.Barrier(4, timeout=30)

    def at_once(change):
        def run(_):
            connection.ensure_connection()
            together.wait()
            try:
                return change()
            finally:
                connection.close()

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(run, range(4)))

    def save():
        form = DiscountForm(project, {"percent": 10})
        assert form.is_valid()
        return price_changes.save(form)

    assert sum(saved.before is None for saved in at_once(save)) == 1
    pk = Discount.objects.get().pk
    assert sum(entry is not None for entry in at_once(lambda: price_changes.remove(DiscountForm, project, pk))) == 1
