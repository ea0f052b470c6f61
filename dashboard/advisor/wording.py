"""What the advisor says of each branch, step, policy and finding."""

from typing import NamedTuple

from analysis.advice.findings import SMALLEST_MONTHLY_USD, SMALLEST_SHARE, Finding
from analysis.advice.flow import BASIC_FROM, FULL_ABOVE
from analysis.replay.results import ACTUAL, KEEP_WARM, LONG, NONE, SHORT, AppReplay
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
        "Put what never changes first: tools, then the system prompt, then history. Keep times and ids out of it. "
        "If a coding agent writes the requests, keep its model and tools the same within a session, and start a new "
        "session after a long break.",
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

# Each finding's title, evidence and fix.
FINDINGS = {
    "caching_off": (
        "Caching is off",
        "{calls} calls were long enough to cache, but neither read nor wrote. This assumes a fixed prefix of {prefix}.",
        "Add a cache marker after the part that repeats. Best policy: {advised}.",
    ),
    "dynamic_prefix": (
        "Dynamic content in the cached prefix",
        "{calls} calls paid for their prefix again because it had changed.",
        "Move timestamps, ids and per-user text after the last cache marker, and keep tools in one order.",
    ),
    "move_to_1h": (
        "Move to the {long} TTL",
        "{calls} calls found their cache expired. At {long}, the app would cost {cost} instead of {actual}.",
        'Set "ttl": "{long}" on the cache markers.',
    ),
    "back_to_5m": (
        "Go back to the {short} TTL",
        "Pauses are too rare for dearer writes or pings. At {short}, it would cost {cost} instead of {actual}.",
        "Remove the TTL from the cache markers, and send no keep-warm calls.",
    ),
    "keep_warm": (
        "Keep the cache warm",
        "{calls} calls came after their cache had expired. Replayed with pings, it costs {cost} instead of {actual}; "
        "with the {long} TTL, {long_cost}.",
        "Just before the cache expires, repeat the last prompt with no output, at most {pings} times in a row. "
        "The Python client's keep_warm does this.",
    ),
    "stop_caching": (
        "Stop caching this",
        "Too few writes are ever read. Without caching, the app costs {cost} instead of {actual}.",
        "Remove the cache markers, unless another finding here is the cause.",
    ),
    "pre_warm": (
        "Pre-warm at start-up",
        "After a deployment or a new prompt, {calls} calls arrived before the first could fill the cache.",
        "Send one call with the fixed prefix and no output before the service takes traffic.",
    ),
    "warm_before_batch": (
        "Send one call before the batch",
        "{calls} calls started while another was still writing the same prefix.",
        "Send one call first, and start the others at its first token.",
    ),
    "under_minimum": (
        "The prompt is just under the minimum",
        "{calls} calls were a little too short to cache. This assumes that 90% of each is fixed.",
        "Lengthen the fixed part to the model's minimum, with examples for instance, and mark it.",
    ),
    "unread_writes": (
        "Writes are never read",
        "A premium was paid to cache tokens that no later call read.",
        "Put the last cache marker before the part of the prompt that will not be sent again.",
    ),
    "model_switches": (
        "Conversations switch model",
        "{calls} calls changed model in mid-conversation, and paid for their history again.",
        "Keep a thread on one model, and hand other work to a subagent with a short brief.",
    ),
}
NO_FINDINGS = (
    "Nothing in how the cache is used is worth changing. Any misses would cost more to prevent than they do now, "
    f"or a fix would save under {SMALLEST_SHARE:.0%} of its app's cost or {usd(SMALLEST_MONTHLY_USD)} a month."
)
PREFIX_SOURCES = {
    "entered": "as you entered",
    "segments": "from its fingerprints",
    "estimated": "estimated from its smallest prompt",
}


def policy_name(policy: str, replay: AppReplay) -> str:
    short, long = replay.ttls
    return {
        ACTUAL: "Change nothing",
        NONE: "No caching",
        SHORT: f"{short} TTL",
        LONG: f"{long} TTL",
        KEEP_WARM: f"Keep warm, up to {replay.max_pings} ping{'' if replay.max_pings == 1 else 's'}",
    }[policy]


def assumed_prefix(replay: AppReplay) -> str:
    return f"{replay.assumed_prefix:,} tokens, {PREFIX_SOURCES.get(replay.prefix_source)}"


def describe(finding: Finding) -> dict[str, str]:
    replay = finding.replay
    facts = {
        "calls": f"{finding.calls:,}",
        "short": replay.ttls[0],
        "long": replay.ttls[1],
        "actual": usd(replay.actual_usd),
        "cost": usd(replay.costs[replay.best]),
        "long_cost": usd(replay.costs[LONG]),
        "pings": replay.max_pings,
        "advised": policy_name(replay.best, replay),
        "prefix": assumed_prefix(replay),
    }
    texts = (text.format(**facts) for text in FINDINGS[finding.key])
    return dict(zip(("title", "evidence", "fix"), texts, strict=True))
