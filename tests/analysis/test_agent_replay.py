"""Advice for coding agents, against really running the same sessions with the advised settings."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from analysis.replay import compactions, sessions, turns
from stats import replays
from stats.selection import Selection
from tests.analysis.test_recordings import imported
from tests.support.agent_sessions import Settings, bill, logged, run
from tests.support.agent_sessions import compactions as count_compactions
from tests.support.api import openai_record, record


def replayed(api):
    api.get("summary")
    return replays.compute(Selection.whole(api.project), {})


@pytest.mark.parametrize(
    ("seed", "today", "pauses", "source"),
    [
        (1, Settings(450_000), (0.03, 0.01), "logs"),
        (2, Settings(450_000, "5m", summary=5000, read_again=0), (0.1, 0.02), "logs"),
        (3, Settings(500_000, "5m", "1h", summary=15_000, read_again=25_000), (0, 0), "telemetry"),
        (4, Settings(450_000), (0.05, 0.03), "no subagent ids"),
        # With no compaction to learn from, for an agent that is roughly like the defaults.
        (5, Settings(summary=15_000, read_again=15_000), (0.03, 0.01), "logs"),
    ],
)
def test_the_sweep_is_within_five_percent_of_a_real_run(api, seed, today, pauses, source):
    real = run(seed, today, pauses)
    records = logged(real, with_summaries=source == "telemetry")
    if source != "logs":
        records = [
            one | {"compacted": None, "agent": one["agent"] if source == "telemetry" else None} for one in records
        ]
    app = replayed(api.send(*records)).apps["repo"]
    sweep = {window.tokens: window for window in app.for_agents.sweep}
    for window in (150_000, 200_000, 300_000):
        rerun, found = run(seed, replace(today, window=window), pauses), sweep[window]
        saved = bill(real) - bill(rerun)
        print(window, f"cost {(bill(real) - float(found.saving.usd)) / bill(rerun) - 1:+.1%}", end=" ")
        print(f"saving {float(found.saving.usd) / saved - 1:+.1%} of {saved:.2f} in {bill(real):.2f}")
        assert bill(real) - float(found.saving.usd) == pytest.approx(bill(rerun), rel=0.05)
        assert found.saving.low_usd <= saved <= found.saving.high_usd
        extra = count_compactions(rerun) - count_compactions(real)
        assert found.extra_compactions == pytest.approx(extra, rel=0.15, abs=2)


@pytest.mark.parametrize(
    ("today", "pauses", "ttls"),
    [
        (Settings(450_000, "5m", "5m"), (0.15, 0.03), {"main": "1h", "subagents": "1h"}),
        (Settings(450_000, "1h", "1h"), (0, 0), {"main": "5m", "subagents": "5m"}),
    ],
)
def test_the_plan_adds_up(api, today, pauses, ttls):
    real = run(6, today, pauses)
    app = replayed(api.send(*logged(real))).apps["repo"]
    assert {fix.thread: fix.markers.ttl for fix in app.ttl_fixes} == ttls
    assert ("compact_before_break" in [fix.key for fix in app.fixes]) == any(pauses)

    settings, usd = today, bill(real)
    for fix in app.fixes:
        change = {
            "compact_earlier": {"window": fix.window},
            "compact_before_break": {"compacts_before_breaks": True},
            "agent_ttl": {"ttl" if fix.thread == "main" else "subagent_ttl": fix.markers.ttl},
        }
        settings, usd = replace(settings, **change[fix.key]), usd - float(fix.saving.usd)
        print(fix.key, fix.saving, usd, bill(run(6, settings, pauses)))
        assert usd == pytest.approx(bill(run(6, settings, pauses)), rel=0.05)


def test_side_calls_that_read_the_main_thread_are_as_short_as_it_is(api):
    """Telemetry puts them in a thread of their own, such as `prompt_suggestion`."""
    fields = {"conversation": "s", "coding_agent": "claude_code", "app": "repo"}
    api.send(record(0, 0, 190_000, **fields))
    for turn in range(1, 6):
        size = 190_000 + turn * 20_000
        api.send(record(turn * 60, size - 20_000, 20_000, **fields))
        api.send(record(turn * 60 + 30, size, 0, agent="prompt_suggestion", **fields))
    [window] = [one for one in replayed(api).apps["repo"].for_agents.sweep if one.tokens == 200_000]
    # From 210,003 tokens to the default of 67,000, for nine later calls.
    summary, rewrite = 12_000 * 15, 17_000 * 0.3 + 49_997 * 3.75 + 3 * 3
    assert window.extra_compactions == 1
    assert float(window.saving.usd) == pytest.approx((9 * 143_003 * 0.3 - summary - rewrite) / 1e6)


def test_plain_hits_may_take_the_short_way(api, monkeypatch):
    api.send(*logged(run(7, Settings(450_000), sessions=2)))
    quick = replayed(api).apps["repo"].for_agents.sweep
    monkeypatch.setattr(sessions, "is_plain", lambda *_: False)
    monkeypatch.setattr(turns.Turn, "only_reads_less", lambda *_: False)
    slow = replayed(api).apps["repo"].for_agents.sweep
    assert [one.saving.usd for one in quick] == pytest.approx([one.saving.usd for one in slow], abs=Decimal("1e-6"))


def test_a_sample_has_the_full_saving_in_its_range(api, monkeypatch):
    for session in range(40):
        sizes = range(60_000, 300_000 + session * 5000, 20_000)
        fields = {"conversation": f"s{session}", "coding_agent": "claude_code", "app": "repo"}
        calls = [record(session * 9000 + n * 900, 0, size, **fields) for n, size in enumerate(sizes)]
        api.send(*calls)
    [full, *_] = replayed(api).apps["repo"].fixes
    monkeypatch.setattr(replays, "CALLS_IN_A_SAMPLE", 400)
    sample = replays.with_agents(Selection.whole(api.project), replays.sample(Selection.whole(api.project), {}))
    [first, *_] = sample.apps["repo"].fixes
    assert sample.one_in > 1 and first.key == full.key == "compact_earlier"
    assert first.saving.low_usd < full.saving.usd < first.saving.high_usd


def test_an_automatic_cache_and_a_dearer_rate_for_long_prompts(api):
    """Gemini 2.5 Pro: $1.25, $0.125 and $10 up to 200k tokens, and $2.50, $0.25 and $15 above."""
    fields = {"model": "gemini-2.5-pro", "conversation": "s", "coding_agent": "gemini_cli", "app": "repo"}
    calls = [openai_record(0, 190_000, 0, **fields), openai_record(20, 250_000, 190_000, **fields)]
    api.send(*calls, *(openai_record(40 + n, 250_000, 250_000, **fields) for n in range(10)))
    [window] = [one for one in replayed(api).apps["repo"].for_agents.sweep if one.tokens == 200_000]
    summary, rewrite = 12_000 * 15, 17_000 * 0.125 + 50_000 * 1.25
    later_calls = 10 * (250_000 * 0.25 - 67_000 * 0.125)
    assert float(window.saving.usd) == pytest.approx((later_calls - summary - rewrite) / 1e6)


def test_what_a_compaction_leaves_is_learned_from_the_calls_around_it():
    before = list(range(30_000, 170_000, 1000))
    after = [45_000, 51_000, *range(57_000, 90_000, 1000)]
    deep = compactions.Observed("repo", "codex", 9000, before + after, len(before))
    shallow = compactions.Observed("repo", "codex", 9000, [*before, 150_000], len(before))
    learned = compactions.Compactions([deep, shallow])
    assert learned.of("other", "codex") == compactions.Compaction(45_000, 9000, 15_000, 10_000, seen=1)
    assert learned.of("repo", "claude_code") == compactions.Compaction()


def at_200k(replay):
    """The saving, its range, and the extra compactions."""
    windows = [window for app in replay.apps.values() for window in app.for_agents.sweep if window.tokens == 200_000]
    usd = [round(sum(window.saving[end] for window in windows)) for end in range(3)]
    return *usd, sum(window.extra_compactions for window in windows)


def test_real_logs(api, shared, monkeypatch):
    """docs/agent-advice.md quotes these figures. kvleak 0.12.0 finds $384.85, with 33 compactions."""
    imported(api, shared / "data/claude-code")
    replay = replayed(api)
    [learned] = {app.for_agents.compaction for app in replay.apps.values() if app.for_agents.sweep}
    assert learned == compactions.Compaction(54_430, 16_606, 12_683, 7398, seen=18)
    assert at_200k(replay) == (341, 312, 370, 34)
    saved = Counter()
    for app in replay.apps.values():
        saved.update({fix.key: fix.saving.usd for fix in app.fixes})
    print(saved)
    assert saved["compact_earlier"] + saved["compact_before_break"] + saved["agent_ttl"] > 370
    assert saved.total() > Decimal("390.60")

    # kvleak takes a summary to be 8,000 tokens, all else to stay cached, and nothing to be read again.
    monkeypatch.setattr(compactions, "typical", lambda _: compactions.Compaction(54_430, 46_430, 8000, 0))
    usd, _, _, extra = at_200k(replayed(api))
    assert (usd, extra) == (366, 33)


def test_codex_logs_teach_their_own_sizes(api, shared):
    """Its 11 compactions leave prompts of 17,798 to 28,663 tokens, and its cache has no TTL to set."""
    imported(api, shared / "data/codex")
    app = replayed(api).apps["project-02"]
    assert 17_798 <= app.for_agents.compaction.after <= 28_663
    assert [fix.key for fix in app.fixes] == ["compact_earlier", "compact_before_break"]
