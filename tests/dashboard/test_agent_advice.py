"""A coding agent's user is told only of settings and habits, wherever a fix is shown."""

import html
import json
import re
import tomllib
from decimal import Decimal

import pytest

from dashboard.advisor import fixes
from dashboard.alerts.wording import fix as fix_of_alert
from dashboard.models import Alert
from stats import replays
from stats.models import AppMark, AppSizes, ReplayJob
from tests.support.api import openai_record, record

DAYS = {"from": "2026-11-03", "to": "2026-11-05"}
CODE = re.compile(
    r"cache marker|keep-warm|\bpings?\b|fingerprints|cache key|def ask|client\b|Move timestamps|The code|"
    r"code and savings|Send one call|Send a |Send the |name one provider|Drop old turns",
    re.IGNORECASE,
)
SETTINGS_AND_HABITS = {"compact_earlier", "compact_before_break", "agent_ttl"}
SETTINGS_AND_HABITS |= {"model_switches", "same_settings", "same_tools", "steady_session"}


def session(app="repo", **fields):
    """It grows to 400k tokens, with pauses, breaks and every kind of switch."""
    fields |= {"app": app, "conversation": f"{app}-1"}
    calls, at, size, model = [], 0, 0, "claude-opus-4-7"
    reasons = {20: "tools_changed", 30: "reasoning_effort_changed", 40: "system_changed"}
    for number in range(60):
        pause = 7200 if number in (12, 27, 45) else 600 if number % 3 == 1 and number not in (*reasons, 50) else 20
        model = "claude-opus-4-6" if number == 50 else model
        read = 0 if pause > 300 or number in (*reasons, 50) else size
        at, size = at + pause, 45_000 + number * 6000
        diagnostics = {"reason": reasons[number]} if number in reasons else None
        calls.append(record(at, read, size - read, output=300, model=model, diagnostics=diagnostics, **fields))
    side = fields | {"conversation": None}
    calls += [record(5, fresh=9000, **side), record(6, fresh=100, **side), record(7, write=9000, **side)]
    return calls


def text_of(browser_client, project, path, **query):
    reply = browser_client.get(f"/projects/{project.pk}/{path}", DAYS | query)
    assert reply.status_code == 200
    main = reply.text[reply.text.index("<main") : reply.text.index("</main>")]
    return html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"<script.*?</script>", "", main, flags=re.DOTALL)))


def findings(api, **query):
    return {finding["key"]: finding for finding in api.get("advice", **DAYS, **query)["findings"]}


def test_nothing_asks_for_a_change_to_code(api, browser_client):
    api.send(*session(coding_agent="claude_code"))
    found = findings(api)
    assert found.keys() == SETTINGS_AND_HABITS
    assert {finding["audience"] for finding in found.values()} == {"coding_agent"}
    assert not CODE.search(json.dumps(found))
    assert api.get("replay")["best"] in ("5m", "1h") and api.get("replay")["apps"]["repo"]["best"] in ("5m", "1h")

    pages = [("misses/", {}), ("advisor/replay/", {}), ("reports/2026-11/", {})]
    for step in api.get("advice", **DAYS)["steps"] + [{"key": "slim_system_prompt"}]:
        pages.append(("advisor/", {"step": step["key"]}))
    calls = browser_client.get(f"/projects/{api.project.pk}/calls/", DAYS | {"outcome": "lost"}).text
    pages += [(path, {}) for path in sorted(set(re.findall(r"calls/\d+/", calls)))]
    assert len(pages) > 25
    for path, query in pages:
        text = text_of(browser_client, api.project, path, **query)
        assert not CODE.findall(text), (path, query)


@pytest.mark.parametrize("cause", ["ttl_expired", "prefix_changed", "parallel_start", "model_switched", "unexplained"])
def test_alerts(api, cause):
    api.send(record(app="repo", coding_agent="codex"))
    for remedy in ("", *fixes.FIXES):
        alert = Alert(project=api.project, app="repo", cause=cause, remedy=remedy)
        assert not CODE.search(fix_of_alert(alert))


def test_the_findings_add_up_and_the_flow_counts_them_once(api):
    api.send(*session(coding_agent="claude_code"))
    advice = api.get("advice", **DAYS)
    steps = {step["key"]: Decimal(step["monthly_saving_usd"]) for step in advice["steps"]}
    assert steps.pop("prompt_caching") == sum(Decimal(found["monthly_saving_usd"]) for found in advice["findings"])
    assert "history_compression" in steps and not any(steps.values())

    sessions = api.get("replay")["apps"]["repo"]["sessions"]
    windows = {window["window"]: window for window in sessions["windows"]}
    assert list(windows) == [100_000, 150_000, 200_000, 300_000]
    assert windows[200_000]["saving_usd"] == advice["findings"][0]["saving_usd"]
    # The call before each had cached this many tokens, which cost $6.25 a million to write again and not $0.50.
    cached = {"same_tools": 159_000, "same_settings": 219_000, "steady_session": 279_000, "model_switches": 339_000}
    lost = {switch["key"]: float(switch["lost_usd"]) for switch in sessions["switches"]}
    assert lost == pytest.approx({key: tokens * 5.75e-6 for key, tokens in cached.items()})

    AppSizes.objects.create(project=api.project, app="repo", tools=10_000)
    steps = {step["key"]: Decimal(step["monthly_saving_usd"]) for step in api.get("advice", **DAYS)["steps"]}
    assert steps["lazy_tools"] > 0


OPENCODE = {"context": 232_000, "input": 220_000, "output": 32_000}


@pytest.mark.parametrize(
    ("agent", "parse", "expected"),
    [
        ("claude_code", json.loads, {"autoCompactWindow": 233_000}),
        ("Claude-Code", json.loads, {"autoCompactWindow": 233_000}),
        ("codex", tomllib.loads, {"model_auto_compact_token_limit": 200_000}),
        ("gemini_cli", json.loads, {"model": {"compressionThreshold": 0.19}}),
        ("opencode", json.loads, {"provider": {"anthropic": {"models": {"claude-opus-4-6": {"limit": OPENCODE}}}}}),
    ],
)
def test_snippets_parse(api, agent, parse, expected):
    found = findings(api.send(*session(coding_agent=agent)))
    assert parse(found["compact_earlier"]["snippet"]) == expected
    if "autoCompactWindow" in expected:
        assert json.loads(found["agent_ttl"]["snippet"]) == {"promptCacheTtl": "1h"}
        idle = {"env": {"CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": "100000"}}
        assert json.loads(found["compact_before_break"]["snippet"]) == idle
    else:
        assert "agent_ttl" not in found and found["compact_before_break"]["settings"] == []
        assert ("/compress" if agent == "gemini_cli" else "/compact") in found["compact_before_break"]["snippet"]


def test_subagents_have_a_ttl_of_their_own(api):
    found = findings(api.send(*session(coding_agent="claude_code", agent="a1")))
    assert json.loads(found["agent_ttl"]["snippet"]) == {"subagentPromptCacheTtl": "1h"}
    assert "compact_before_break" not in found


def test_an_unknown_agent_gets_only_habits(api):
    found = findings(api.send(*session(coding_agent="<b>aider")))
    assert "compact_earlier" in found and not any(finding["settings"] for finding in found.values())


def test_a_repository_with_two_agents_gets_the_lines_for_both(api):
    fields = {"model": "gpt-5.2", "app": "repo", "conversation": "c", "coding_agent": "codex"}
    api.send(*session(coding_agent="claude_code"), openai_record(0, 210_000, 0, **fields))
    settings = findings(api)["compact_earlier"]["settings"]
    assert [setting["file"] for setting in settings] == ["~/.claude/settings.json", "~/.codex/config.toml"]


def test_marks_apply_to_a_stored_replay_at_once(api, browser_client, monkeypatch):
    def mark(**fields):
        return browser_client.post(f"/projects/{api.project.pk}/advisor/agents/", {"app": "repo", **fields})

    def audiences():
        return {finding["audience"] for finding in findings(api).values()}

    api.send(*session()).get("summary")
    monkeypatch.setattr(replays, "MOST_CALLS_AT_ONCE", 10)
    api.client.get("/api/v1/advice", DAYS)
    replays.run(ReplayJob.objects.get().pk)
    assert audiences() == {"developer"}
    mark(coding_agent="claude_code")
    assert findings(api).keys() == SETTINGS_AND_HABITS
    assert findings(api)["agent_ttl"]["note"].startswith("On a subscription")
    mark(subscription="true")
    assert "On your subscription" in text_of(browser_client, api.project, "advisor/")
    mark(subscription="false")
    assert findings(api)["agent_ttl"]["note"] is None
    mark(coding_agent="emacs")
    mark(app="x" * 300, coding_agent="codex")
    mark(app="a\0b", coding_agent="codex")
    assert AppMark.objects.get().coding_agent == "claude_code"
    mark(coding_agent="none")
    assert audiences() == {"developer"}


def test_a_replay_from_before_agents_still_opens(api, monkeypatch):
    api.send(*session(coding_agent="claude_code")).get("summary")
    monkeypatch.setattr(replays, "MOST_CALLS_AT_ONCE", 10)
    api.client.get("/api/v1/advice", DAYS)
    job = ReplayJob.objects.get()
    question = json.loads(job.question)
    del question["replay_version"]
    ReplayJob.objects.update(question=json.dumps(question))
    replays.run(job.pk)
    result = json.loads(ReplayJob.objects.get().result)
    del result["apps"]["repo"]["for_agents"], result["apps"]["repo"]["agent"]
    ReplayJob.objects.update(result=json.dumps(result))
    assert findings(api) == {}


def test_a_project_with_both_kinds_of_app(api, browser_client):
    api.send(*session(coding_agent="claude_code"), *session("bot"))
    audiences = {(finding["app"], finding["audience"]) for finding in api.get("advice", **DAYS)["findings"]}
    assert audiences == {("repo", "coding_agent"), ("bot", "developer")}
    misses = text_of(browser_client, api.project, "misses/")
    assert "With a coding agent" in misses and "In your own apps" in misses and "keep-warm" in misses
    assert not CODE.search(text_of(browser_client, api.project, "misses/", app="repo"))
    step = text_of(browser_client, api.project, "advisor/", step="lazy_tools")
    assert "This code is for bot" in step and "switch off unused MCP servers" in step


def test_an_agent_with_no_ttl_setting_compacts_before_shorter_breaks(api):
    calls = []
    for number in range(20):
        size, is_after_a_break = 150_000 + number * 500, number % 5 == 0
        read = 0 if is_after_a_break else size - 500
        at = number // 5 * 2400 + number * 20
        calls.append(record(at, read, size - read, conversation="s", coding_agent="opencode"))
    api.send(*calls)
    assert list(findings(api)) == ["compact_before_break"]


def test_a_window_that_is_already_in_use_is_not_advised(api):
    calls = []
    for number in range(200):
        turn = number % 50
        size = 56_000 + turn * 3000  # up to 203,000
        read = size - 3000 if turn else 0
        fields = {"conversation": "s", "coding_agent": "claude_code", "compacted": number > 0 and not turn}
        calls.append(record(number * 20, read, size - read, **fields))
    api.send(*calls)
    assert "compact_earlier" not in findings(api)


def test_a_team_sees_each_fix_once_with_its_setting(api, browser_client):
    api.send(*session("one", coding_agent="claude_code", user="u-17"), *session("two", coding_agent="claude_code"))
    found = [entry for entry in api.get("advice", **DAYS)["findings"] if entry["key"] == "compact_earlier"]
    page = browser_client.get(f"/projects/{api.project.pk}/advisor/", DAYS)
    [row] = [row for row in page.context["team_fixes"] if row["title"] == "Compact at 200k tokens"]
    assert (row["apps"], len(row["settings"])) == (2, 1)
    assert row["usd"] == sum(Decimal(entry["monthly_saving_usd"]) for entry in found)
    assert "prompt_size=200k-500k&amp;prompt_size=over-500k" in page.text
    assert '"autoCompactWindow": 233000' in text_of(browser_client, api.project, "reports/2026-11/")
    assert "by  u-17" in text_of(browser_client, api.project, "conversations/timeline/", id="one-1")
