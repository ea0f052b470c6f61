"""Each fix in words. The flow, the findings, Misses, calls, reports and alerts all take them from here."""

from typing import NamedTuple

from analysis.outcomes import remedies
from analysis.outcomes.kinds import Outcome
from analysis.replay import plans, uses
from analysis.replay.results import KEEP_WARM, Fix, Markers
from cachemeter_client.logs.score import counted
from dashboard.advisor.snippets import snippet
from dashboard.templatetags.figures import usd


class Words(NamedTuple):
    title: str
    evidence: str
    change: str


AS_REPLAYED = "With this change, these calls would have cost {after} instead of {before}."
# Where Misses or an alert shows a fix before any replay, its title and change must need no facts.
FIXES = {
    plans.CACHING_OFF: Words(
        "Caching is off",
        "{calls} had enough to cache, but neither read nor wrote. This assumes a fixed prefix of {prefix}.",
        "Put a cache marker after the part that repeats. Use {markers}.",
    ),
    uses.MARK_HISTORY: Words(
        "Mark the history",
        "Only the start of the prompt is cached, so {calls} paid in full for what came after it. " + AS_REPLAYED,
        "Put a cache marker on the last message too.",
    ),
    plans.MOVE_TO_1H: Words(
        "Move to the {ttl} TTL",
        "Pauses outlast the cache. " + AS_REPLAYED,
        'Set "ttl": "{ttl}" on the cache markers.',
    ),
    plans.BACK_TO_5M: Words(
        "Go back to the {ttl} TTL",
        "Pauses are too rare to pay for dearer writes or pings. " + AS_REPLAYED,
        "Use {markers}, and send no keep-warm calls.",
    ),
    KEEP_WARM: Words(
        "Keep the cache warm",
        "Pauses are short enough that pings cost less than a longer TTL or a miss. " + AS_REPLAYED,
        "Use {markers}. A ping repeats the last prompt just before it expires. Pings with the longer TTL cost more.",
    ),
    plans.STOP_CACHING: Words(
        "Stop caching this",
        "Too few writes are ever read. " + AS_REPLAYED,
        "Remove the cache markers. If the prompts do start alike, keep one marker just after that part instead.",
    ),
    remedies.DYNAMIC_PREFIX: Words(
        "Dynamic content in the cached prefix",
        "{calls} paid again for a prefix that had changed.",
        "Move timestamps, ids and per-user text after the last cache marker, and keep tools in one order.",
    ),
    remedies.TRIM_IN_BLOCKS: Words(
        "Trim the history in blocks",
        "{calls} wrote the whole history again while the prompt got no longer, as when the oldest turn is dropped.",
        f"Drop old turns {uses.TURNS_IN_A_BLOCK} at a time, and not one on every call.",
    ),
    remedies.EXTRA_MARKER: Words(
        "Add a marker for long turns",
        "{calls} missed just after a long turn. Claude looks back only 20 blocks from a marker.",
        "Put a second marker on the message where the last request ended.",
    ),
    remedies.PIN_HOST: Words(
        "Pin the host",
        "{calls} missed where several hosts serve the model, each with a cache of its own.",
        "Send each conversation to one host and region. On OpenRouter, name one provider and allow no fallbacks.",
    ),
    remedies.SAME_SETTINGS: Words(
        "Keep a conversation's settings",
        "{calls} paid for the prompt again after a change of effort, speed, tier or format.",
        "Choose these settings before a conversation's first call, and keep them.",
    ),
    remedies.UNEXPLAINED_MISSES: Words(
        "Try to steady the automatic cache",
        "{calls} read less than the call before had sent, and nothing shows why. Some of this may be the provider's.",
        "Keep tools in one order and times out of the system prompt. Where the provider takes a cache key, give each "
        "conversation its own. Send fingerprints to learn whether the prompt changes.",
    ),
    remedies.MODEL_SWITCHES: Words(
        "Conversations switch model",
        "{calls} changed model in mid-conversation, and paid for the history again.",
        "Keep a thread on one model, and hand other work to a subagent with a short brief.",
    ),
    remedies.WARM_BEFORE_BATCH: Words(
        "Send one call before the batch",
        "{calls} started while another was still writing the same prefix.",
        "Send one call first, and start the others once it has begun to answer.",
    ),
    plans.PRE_WARM: Words(
        "Pre-warm at start-up",
        "After a deployment or a new prompt, {calls} arrived before the first could fill the cache.",
        "Send one call with the fixed prefix and next to no output before the service takes traffic.",
    ),
    plans.UNDER_MINIMUM: Words(
        "The prompt is just under the minimum",
        "{calls} fell a little short of what can be cached. This assumes that 90% of each prompt is fixed.",
        "Lengthen the fixed part to the model's minimum, with examples for instance, and mark it.",
    ),
    uses.UNREAD_WRITES: Words(
        "Writes are never read",
        "{calls} paid a premium to cache a message that no later call read.",
        "Put the last cache marker before the part of the prompt that will not be sent again.",
    ),
}
STOP_IMPLICIT_CACHING = (
    "This model writes with no markers. Set its cache mode to explicit, which stops that. "
    "If the prompts do start alike, add one breakpoint just after that part."
)
HOST_NOT_NAMED = "A changing prompt would look the same. Send the whole response, which names the host, to tell."
FOR_AN_EXPIRY = Words(
    "Outlast the pauses",
    "",
    "Use the longer TTL where it would outlast the pauses, or send keep-warm calls. Both cost extra.",
)


def words_for_a_miss(outcome: str, remedy: str | None) -> Words:
    if outcome == Outcome.TTL_EXPIRED:
        return FOR_AN_EXPIRY
    return FIXES[remedy or remedies.USUAL_REMEDIES[outcome]]


def markers_in_words(markers: Markers) -> str:
    words = f"the {markers.ttl} TTL"
    if markers.history:
        words += " on the system prompt and the last message"
    if markers.pings:
        words += f", with up to {counted(markers.pings, 'keep-warm ping')} in a row"
    return words


def describe(fix: Fix, prefix: str) -> dict[str, str]:
    facts = {
        "calls": counted(fix.calls, "call"),
        "ttl": fix.markers.ttl,
        "markers": markers_in_words(fix.markers),
        "before": usd(fix.before_usd),
        "after": usd(fix.after_usd),
        "prefix": prefix,
    }
    title, evidence, change = (text.format(**facts) for text in FIXES[fix.key])
    if fix.key == plans.STOP_CACHING and fix.route.implicit:
        change = STOP_IMPLICIT_CACHING
    if fix.key == remedies.PIN_HOST and fix.up_to and fix.route.provider == "openrouter":
        evidence += " " + HOST_NOT_NAMED
    if fix.with_policy:
        change += f" It pays only together with {markers_in_words(fix.markers)}."
    return {"title": title, "evidence": evidence, "fix": change, "snippet": snippet(fix.key, fix.route, fix.markers)}
