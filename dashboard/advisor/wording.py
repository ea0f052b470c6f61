"""What the advisor says of each branch, step and policy."""

from typing import Any, NamedTuple

from analysis.advice.findings import SMALLEST_MONTHLY_USD, Finding
from analysis.advice.flow import BASIC_FROM, FULL_ABOVE
from analysis.replay.plans import SMALLEST_SHARE
from analysis.replay.results import ACTUAL, KEEP_WARM, LONG, NONE, SHORT, AppReplay
from cachemeter_client.logs.score import counted
from dashboard.advisor import agent_fixes, fixes
from dashboard.templatetags.figures import usd

BRANCHES = {
    "wait": (f"Under ${BASIC_FROM}", "Don't optimize yet"),
    "basic": (f"${BASIC_FROM} to ${FULL_ABOVE}", "Take the two quick steps"),
    "full": (f"Over ${FULL_ABOVE}", "Optimize in full"),
}
STATUSES = {"done": "Done", "partly": "Partly done", "to_do": "To do", "dismissed": "Dismissed"}


class StepText(NamedTuple):
    title: str
    effort: str
    how: str


STEPS = {
    "prompt_caching": StepText(
        "Cache the prompt",
        "About a day",
        "Put what never changes first: tools, then the system prompt, then history. Keep times and ids out of it.",
    ),
    "slim_system_prompt": StepText(
        "Slim the system prompt",
        "Half a day",
        "Count its tokens, then cut repeated rules and examples that your evaluations do not need.",
    ),
    "lazy_tools": StepText(
        "Load tools lazily",
        "Two or three days",
        "Send only the tools that a task needs. Choose them once for each conversation: a change misses the cache.",
    ),
    "memory_retrieval": StepText(
        "Retrieve memory",
        "About a week",
        "Send the few memories that match the task instead of all. Retrieve once for each conversation.",
    ),
    "history_compression": StepText(
        "Compress history",
        "Two or three days",
        "Replace old turns with a summary, seldom and deeply. Each time, the cache is written again.",
    ),
    "monitoring": StepText(
        "Keep watching",
        "Continuous",
        "Send a release and a conversation id with every call, and compare before and after each change.",
    ),
}
# The same steps, as the user of a coding agent can take them.
AGENT_STEPS = {
    "prompt_caching": StepText(
        "Tune the agent's sessions",
        "A few minutes",
        "The agent caches by itself. Keep sessions short, compact before a break, and choose the model, effort and "
        "MCP servers when a session starts.",
    ),
    "slim_system_prompt": StepText(
        "Slim the instruction files",
        "An hour",
        "Every call carries CLAUDE.md, AGENTS.md or GEMINI.md. Cut what is repeated or out of date, between sessions.",
    ),
    "lazy_tools": StepText(
        "Switch off unused MCP servers",
        "A few minutes",
        "Every call carries the tools of the connected servers. Switch off those that a repository does not need, "
        "before a session starts.",
    ),
    "memory_retrieval": StepText(
        "Move notes out of the prompt",
        "An hour",
        "Keep long notes in files or skills that the agent opens when it needs them, and only a pointer in its "
        "instruction file.",
    ),
    "history_compression": StepText(
        "Compact sessions",
        "A few minutes",
        "Compact large sessions, and start a new one for each task. What that saves is in the findings, and is not "
        "counted again here.",
    ),
    "monitoring": StepText(
        "Keep watching",
        "Continuous",
        "Keep sending the agent's logs or telemetry, and compare before and after each change of a setting.",
    ),
}

NO_FINDINGS = (
    "Nothing in how the cache is used is worth changing. Any misses would cost more to prevent than they do now, "
    f"or a fix would save under {SMALLEST_SHARE:.0%} of its app's cost or {usd(SMALLEST_MONTHLY_USD)} a month."
)
NO_AGENT_FINDINGS = "No window of 200k tokens or more, and no other setting or habit, would have saved much."
LACKING = {
    "sessions": "We cannot tell, because its calls name no session. Import the agent's own logs.",
    "prefix": "We cannot tell whether its cold starts share a prefix that a longer TTL would keep. "
    "Enter the prefix's size, or send fingerprints.",
    "conversation": "We cannot tell how much of its history expires. Send a conversation id with each call.",
    "writes": "We cannot tell what another TTL would cost, because its source reports no cache writes.",
    "counts": "We cannot tell, because most of its calls have no cache counts. Send the whole usage block.",
}
PREFIX_SOURCES = {
    "entered": "as you entered",
    "segments": "from its fingerprints",
    "estimated": "estimated from its smallest prompt",
}


def what_is_lacking(replay: AppReplay) -> str | None:
    if replay.agent:
        return None if replay.for_agents.largest else LACKING["sessions"]
    return LACKING.get(replay.lacks)


def policy_name(policy: str, replay: AppReplay) -> str:
    if replay.agent:
        titles = [agent_fixes.describe(fix, replay)["title"] for fix in replay.ttl_fixes]
        return "; ".join(titles) or "No TTL to change"
    short, long = replay.ttls
    return {
        ACTUAL: "Cannot tell" if replay.lacks else "Change nothing",
        NONE: "No caching",
        SHORT: f"{short} TTL",
        LONG: f"{long} TTL",
        KEEP_WARM: f"{short} TTL and up to {counted(replay.max_pings, 'ping')}",
    }[policy]


def assumed_prefix(replay: AppReplay) -> str:
    return f"{replay.assumed_prefix:,} tokens, {PREFIX_SOURCES.get(replay.prefix_source)}"


def describe(finding: Finding) -> dict[str, Any]:
    if finding.replay.agent:
        return agent_fixes.describe(finding.fix, finding.replay)
    return fixes.describe(finding.fix, assumed_prefix(finding.replay)) | {"settings": []}
