import shlex
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import anthropic
import pytest
from click.testing import CliRunner
from django.core import serializers

from bills.fetching import api as requests
from bills.models import Export, Line
from cachemeter import startup
from cachemeter.cli import main
from projects.models import Project
from tests.bills import admin_api
from tests.bills.admin_api import KEY, AdminApi, serving
from tests.bills.ledgers import EXPORTS, HAIKU, entries, sample
from tests.conformance.apps.manual import snippet


def days_ago(count):
    """Asked in each test, since the suite may run past midnight."""
    return datetime.now(UTC).date() - timedelta(days=count)


@pytest.fixture
def provider(monkeypatch):
    mock = AdminApi()
    mock.waits = []
    monkeypatch.setattr(requests, "sleep", mock.waits.append)
    with serving(mock) as url:
        settings = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1/", "NO_PROXY": "*", "no_proxy": "*"}
        for name, value in (settings | {"ANTHROPIC_ADMIN_KEY": KEY, "OPENAI_ADMIN_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        yield mock


@pytest.fixture
def run(db, provider, monkeypatch):
    """Runs the command in this process, on the test's database."""
    for name in ("database", "existing_database"):
        monkeypatch.setattr(startup, name, nullcontext)
    monkeypatch.setattr("cachemeter.importing.signal.signal", lambda *_: None)

    def invoke(*arguments, status=0):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(main, words if "--project" in words else [*words, "--project", "shop"])
        assert (result.exit_code, KEY in result.output) == (status, False), result.output
        assert result.exception is None or isinstance(result.exception, SystemExit)
        return result.output

    return invoke


def totals():
    found = entries(Project.named("shop"))
    return sum(entry.tokens.fresh for entry in found), sum(entry.usd or 0 for entry in found)


@pytest.mark.parametrize(("name", "models"), [("anthropic", 2), ("openai", 1)])
def test_fetching_follows_pages_and_a_later_fetch_replaces_its_days(run, provider, name, models):
    assert run("bills", "fetch", name, "--from", days_ago(40)).count("40 days new") == 2
    assert totals() == (40_000 * models, 50 * models)
    assert "imported before" in run("bills", "fetch", name, "--from", days_ago(40))
    stored = Line.objects.count()

    provider.fresh = 1500
    assert "2 days replaced" in run("bills", "fetch", name, "--from", days_ago(2))
    assert totals() == (41_000 * models, 50 * models)
    assert Line.objects.count() == stored
    assert KEY not in serializers.serialize("json", Export.objects.all())


def test_it_asks_as_anthropics_sdk_does(run, provider):
    run("bills", "fetch", "anthropic", "--from", days_ago(2), "--workspace", "wrkspc_a")
    path, query, headers = provider.requests[0]
    usage = anthropic.Anthropic(api_key=KEY).beta.organization.analytics.usage
    assert sum(row.usage.uncached_input_tokens for row in usage.list(**query)) == totals()[0] == 4000
    sdk_path, sdk_query, sdk_headers = provider.requests[-1]
    assert (path, query["workspace_ids"]) == (sdk_path, ["wrkspc_a"])
    assert query.items() <= sdk_query.items()
    for name in ("anthropic-version", "anthropic-beta", "authorization"):
        assert headers[name] == sdk_headers[name]


def test_it_waits_as_it_is_told_and_starts_again_after_an_expired_cursor(run, provider):
    provider.faults = {1: (429, {"retry-after": 31}), 2: (529, {}), 3: (None, {}), 4: (429, {"retry-after-ms": 20})}
    provider.faults[6] = (410, {})
    run("bills", "fetch", "anthropic", "--from", days_ago(40))
    assert provider.waits == [31, 1, 2, 0.02]
    assert totals() == (80_000, 100)


@pytest.mark.parametrize(
    ("fault", "attempts"), [((500, {}), 8), ((500, {"x-should-retry": "false"}), 1), ((429, {"retry-after": 9000}), 1)]
)
def test_a_failure_halfway_stores_nothing(run, provider, fault, attempts):
    provider.faults = dict.fromkeys(range(4, 20), fault)
    said = run("bills", "fetch", "openai", "--from", days_ago(40), status=1)
    assert f"/organization/costs with {fault[0]}: Not now, [key]. Nothing was stored." in said
    assert (len(provider.requests), Export.objects.count()) == (3 + attempts, 0)


def test_the_older_reports_serve_where_analytics_does_not(run, provider):
    provider.faults = {1: (400, {})}
    assert "Trying its older reports" in run("bills", "fetch", "anthropic", "--from", days_ago(40))
    assert totals() == (80_000, 100)
    run("bills", "fetch", "anthropic", "--from", "2025-12-30", "--to", "2025-12-31", "--workspace", f"wrkspc_{HAIKU}")
    assert totals()[1] == Decimal("102.50")


def test_a_day_that_comes_for_two_ranges_counts_once(run, provider, monkeypatch):
    yesterday = admin_api.anthropic_days({"starting_at": f"{days_ago(1)}T00Z", "ending_at": f"{days_ago(0)}T00Z"})
    monkeypatch.setattr(admin_api, "anthropic_days", lambda query: yesterday)
    run("bills", "fetch", "anthropic", "--from", days_ago(40))
    assert totals() == (2000, Decimal("2.50"))


def test_days_that_anthropic_has_not_counted_yet_are_not_taken_for_idle(run, provider):
    provider.refreshed_at = datetime.now(UTC) - timedelta(days=2)
    assert "Fetch again later" in run("bills", "fetch", "anthropic", "--from", days_ago(2))
    assert {entry.day for entry in entries(Project.named("shop"))} == {days_ago(2)}


def test_a_wrong_or_missing_key_is_named_and_never_shown(run, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "sk-wrong")
    said = run("bills", "fetch", "openai", status=1)
    assert "does not accept the key in OPENAI_ADMIN_KEY" in said and "sk-wrong" not in said
    monkeypatch.delenv("OPENAI_ADMIN_KEY")
    assert "Set OPENAI_ADMIN_KEY" in run("bills", "fetch", "openai", status=1)
    assert "must not be after" in run("bills", "fetch", "openai", "--from", days_ago(0), status=2)
    assert not Project.objects.exists()


def test_a_bad_file_does_not_stop_the_others_and_each_command_points_to_the_other(run, tmp_path):
    (calls := tmp_path / "calls.csv").write_text("model,input_tokens\ngpt-5.4,1\n")
    said = run("bills", "import", calls, EXPORTS / "console_cost.csv", status=1)
    assert "use `cachemeter import`" in said and "$1,838.97. 2 days new." in said
    for name in ("console_usage.csv", "openai_usage.json", "openrouter_activity.json"):
        assert "use `cachemeter bills import`" in run("import", EXPORTS / name, status=1)


def test_the_manuals_commands(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Project.named("shop")
    (tmp_path / "claude_api_tokens_2026_11.csv").write_text(sample("console_usage.csv"))
    (tmp_path / "claude_api_cost_2026_11.csv").write_text(sample("console_cost.csv"))

    def typed(containing):
        lines = snippet("docs/bills.md", containing).splitlines()
        return "".join(run(*shlex.split(line)[1:]) for line in lines if line.startswith("cachemeter"))

    assert typed("bills import") == snippet("docs/bills.md", "days new")
    number = run("bills", "list").split()[0]
    assert run("bills", "remove", number) == "Removed claude_api_cost_2026_11.csv.\n"
    assert "has no import" in run("bills", "remove", number, status=2)
    assert totals() == (251_582, 0)
    assert "OpenAI's cost" in typed("bills fetch")
