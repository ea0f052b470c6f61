"""Each fix in words for the user of a coding agent, who can change settings and habits but no code."""

from typing import Any

from analysis.outcomes.kinds import Outcome
from analysis.outcomes.remedies import MODEL_SWITCHES, PIN_HOST, SAME_SETTINGS
from analysis.replay.compactions import Compaction
from analysis.replay.habits import SMALLEST
from analysis.replay.prompts import SAME_TOOLS, STEADY_SESSION
from analysis.replay.results import AGENT_TTL, COMPACT_BEFORE_BREAK, COMPACT_EARLIER, AgentApp, AppReplay, Fix
from analysis.replay.uses import CLAUDE_CODE, MAIN
from cachemeter_client.logs.score import counted
from dashboard.advisor.agent_settings import AGENTS, Setting, agents_of, settings_for
from dashboard.advisor.fixes import AS_REPLAYED, Words
from dashboard.templatetags.figures import compact, usd

FIXES = {
    COMPACT_EARLIER: Words(
        "Compact at {window} tokens",
        "{calls} carried a prompt of over {window} tokens. " + AS_REPLAYED + " That is after paying for {compactions}.",
        "Compact a session when it reaches {window} tokens. Each compaction loses detail, which has no price here.",
    ),
    COMPACT_BEFORE_BREAK: Words(
        "Compact before a break",
        f"A session of over {compact(SMALLEST)} tokens was resumed after a break {{times}}. "
        + AS_REPLAYED
        + " That is after paying for {compactions}.",
        "Compact a large session before you leave it, while its cache is warm. If its task is done, start a new one.",
    ),
    AGENT_TTL: Words(
        "Use the {ttl} TTL for {thread}",
        "{why} " + AS_REPLAYED,
        "Set the TTL of {thread} to {ttl}. For this repository alone, use its own .claude/settings.json.",
    ),
    MODEL_SWITCHES: Words(
        "Keep a session on one model",
        "{calls} followed a change of model in mid-session, and paid for the history again.",
        "Choose the model when a session starts. Change it just after compacting, or in a new session.",
    ),
    SAME_SETTINGS: Words(
        "Keep a session's effort and speed",
        "{calls} followed a change of effort or speed in mid-session, and paid for the history again.",
        "Choose effort and speed when a session starts. Change them just after compacting, or in a new session.",
    ),
    SAME_TOOLS: Words(
        "Keep a session's MCP servers",
        "{calls} followed a change of tools in mid-session, and paid for the history again.",
        "Connect MCP servers and plugins before a session starts, and leave them as they are until it ends.",
    ),
    STEADY_SESSION: Words(
        "Leave a running session's set-up alone",
        "{calls} paid for the history again because the start of the prompt changed. The agent may have done that.",
        "Change MCP servers, plugins, effort and instruction files, and update the agent, between sessions.",
    ),
}
WHY_THIS_TTL = {
    "1h": "Pauses often outlast five minutes.",
    "5m": "Pauses of five minutes to an hour are too rare to pay for dearer writes.",
}
WHEN_IDLE = (
    "With this setting and the 1h TTL, Claude Code does it for you after about 54 idle minutes, on accounts that "
    "have idle compaction. The saving allows for sessions that it compacts and nobody resumes."
)
# For a habit: what to type, or to keep in mind.
REMINDERS = {
    COMPACT_EARLIER: "# When a session reaches {window} tokens\n{compact}",
    COMPACT_BEFORE_BREAK: "# Before a break\n{compact}\n# Or, if the task is done\n{clear}",
}
BEFORE_A_SWITCH = "# Before such a change, start a new session\n{clear}\n# Or make this one small\n{compact}"

AN_EXPIRY = Words(
    "Compact before a break", "", "Compact a large session before a long pause, or start a new one after it."
)
A_LONGER_TTL = "For pauses of under an hour, Claude Code has a setting for a 1h TTL, whose writes cost more."
THE_AGENTS_OWN = Words(
    "Nothing to set", "", "This comes from how the agent or its provider works. A shorter session makes it cost less."
)
OTHER_OUTCOMES: dict[str, str] = {
    Outcome.COMPACTED: "Compact while the cache is warm, and best just before a break.",
    Outcome.COLD_START: "Nothing. A new session or subagent starts with a write.",
    Outcome.NOT_CACHED: "Nothing, unless caching is switched off in the agent's settings, or by a gateway.",
    Outcome.TOO_SHORT: "Nothing. These are the agent's small side calls.",
    Outcome.UNKNOWN: "Import the agent's own logs, which have the cache counts.",
}
UNREAD_WRITES = "Nothing. The agent cannot know which turn is a session's last."
BILLING = {
    True: "On your subscription, these dollars are the API's equivalent, and not a bill.",
    None: "On a subscription, these dollars are the API's equivalent.",
    False: "",
}


def words_for_a_miss(outcome: str, remedy: str | None, agent: AgentApp, changed: str | None = None) -> Words:
    if outcome == Outcome.TTL_EXPIRED and CLAUDE_CODE in agent.agents:
        return AN_EXPIRY._replace(change=f"{AN_EXPIRY.change} {A_LONGER_TTL}")
    if outcome == Outcome.TTL_EXPIRED:
        return AN_EXPIRY
    if outcome == Outcome.MODEL_SWITCHED:
        return FIXES[MODEL_SWITCHES]
    if outcome != Outcome.PREFIX_CHANGED or remedy == PIN_HOST:
        return THE_AGENTS_OWN
    if remedy == SAME_SETTINGS:
        return FIXES[SAME_SETTINGS]
    return FIXES[SAME_TOOLS if changed == "tools" else STEADY_SESSION]


def describe(fix: Fix, app: AppReplay) -> dict[str, Any]:
    facts = {
        "calls": counted(fix.calls, "call"),
        "times": counted(fix.calls, "time"),
        "window": compact(fix.window or 0),
        "compactions": counted(max(fix.compactions, 0), "extra compaction"),
        "ttl": fix.markers.ttl,
        "thread": "the main thread" if fix.thread == MAIN else "subagents",
        "why": WHY_THIS_TTL.get(fix.markers.ttl or ""),
        "before": usd(fix.before_usd),
        "after": usd(fix.after_usd),
    }
    title, evidence, change = (text.format(**facts) for text in FIXES[fix.key])
    settings = settings_for(fix, app)
    return {
        "title": title,
        "evidence": evidence,
        "fix": " ".join([change, *remarks(fix, settings)]),
        "snippet": settings[0].snippet if settings else reminder(fix, app),
        "settings": [setting._asdict() for setting in settings],
    }


def remarks(fix: Fix, settings: list[Setting]) -> list[str]:
    found = [WHEN_IDLE] if fix.when_idle else []
    if fix.key == COMPACT_EARLIER:
        found += [AGENTS[setting.coding_agent].remark for setting in settings]
    return found


def reminder(fix: Fix, app: AppReplay) -> str:
    commands = {"compact": "Ask the agent to compact the session", "clear": "Start a new session"}
    if agent := AGENTS.get(next(iter(agents_of(app)), "")):
        commands = {"compact": agent.compact, "clear": agent.clear}
    return REMINDERS.get(fix.key, BEFORE_A_SWITCH).format(window=compact(fix.window or 0), **commands)


def assumptions(compaction: Compaction) -> str:
    source = "There is no compaction in your calls to learn from, so these are typical figures."
    if compaction.seen:
        source = f"That is drawn from {counted(compaction.seen, 'compaction')} in your own calls."
    return (
        f"Each compaction writes a summary of {compaction.summary:,} tokens, and leaves a prompt of "
        f"{compaction.after:,}, of which {compaction.kept:,} are still cached. The agent then reads "
        f"{compaction.read_again:,} again. {source}"
    )
