"""Says in words why a call got its outcome, and what would have prevented a miss."""

from analysis.explained import Explained
from analysis.outcomes.kinds import Basis, Outcome, Verdict
from analysis.outcomes.remedies import EXTRA_MARKER, PIN_HOST, TRIM_IN_BLOCKS
from analysis.replay.results import AgentApp
from dashboard.advisor import agent_fixes
from dashboard.advisor.audiences import words_for_a_miss
from dashboard.glossary import CHANGED, GLOSSARY
from dashboard.pages.places import where
from dashboard.templatetags.figures import duration, usd
from ingest.call import TTL_SECONDS, Reported

EARLIER: dict[str | None, str] = {
    Basis.THREAD: "the previous call",
    Basis.FINGERPRINT: "the last call on this prompt",
    Basis.SIZE: "the last call with a prefix of this size",
    Basis.SHARED: "the last call on the prefix that it shares",
    Basis.USUAL: "the app's previous call",
}

LIKELY_REASONS: dict[str | None, str] = {
    PIN_HOST: "It may have gone to another of the router's hosts.",
    TRIM_IN_BLOCKS: "The prompt has stopped growing, so its oldest turn was probably dropped.",
    EXTRA_MARKER: "It added a long turn, which may have put the last entry out of its marker's reach.",
}


def evidence(item: Explained) -> str:
    call, verdict = item.call, item.verdict
    if verdict is None:
        return "This call is waiting to be analysed."
    if verdict.basis == Basis.FAULT:
        return "This call was set aside, because its analysis failed or hung. Its tokens are counted."
    if verdict.missed_tokens:
        how = "were paid for in full" if item.model.cache.is_automatic_for(call) else "were written again"
        amount = "." if item.cost.usd is None else f": {usd(verdict.missed_usd)}."
        return f"{reason(item, verdict)} {verdict.missed_tokens:,} tokens {how}{amount}"
    if verdict.outcome == Outcome.HIT:
        return f"Read {call.read:,} of its {call.prompt:,} prompt tokens from the cache."
    if verdict.outcome == Outcome.TOO_SHORT:
        return f"Its {call.prompt:,} prompt tokens are under this model's minimum of {verdict.expected:,}."
    if verdict.outcome == Outcome.UNKNOWN:
        return f"The source reported no cache {'write count' if call.reported == Reported.READS else 'counts'}."
    return GLOSSARY[verdict.outcome].meaning


def fix(item: Explained, agent: AgentApp | None) -> str | None:
    """The longer TTL is offered only where it would have kept this entry."""
    verdict, cache = item.verdict, item.model.cache
    if verdict is None or not verdict.lost_tokens:
        return None
    if verdict.outcome != Outcome.TTL_EXPIRED:
        return words_for_a_miss(verdict.outcome, verdict.remedy, agent, verdict.changed).change
    longer = cache.choices[-1]
    is_longer = TTL_SECONDS[longer] > (verdict.ttl_seconds or 0)
    would_have_kept = is_longer and TTL_SECONDS[longer] >= (verdict.gap_seconds or 0)
    if agent and would_have_kept and item.model.family.startswith("claude"):
        return words_for_a_miss(verdict.outcome, verdict.remedy, agent).change
    if agent:
        return agent_fixes.AN_EXPIRY.change
    if cache.automatic:
        return "This cache has no TTL to set. Send related calls closer together, or with one cache key."
    if would_have_kept:
        return f"The {longer} TTL, or keep-warm calls, would have kept the cache. Both cost extra."
    return (
        "No TTL on offer outlasts this pause. Keep-warm calls would, but can cost more than the miss. "
        "After a long break, a new conversation or a shorter history makes the rewrite smaller."
    )


def reason(item: Explained, verdict: Verdict) -> str:
    if verdict.outcome == Outcome.MODEL_SWITCHED:
        return f"The thread switched to {item.call.model}, which has a cache of its own."
    if verdict.outcome == Outcome.COMPACTED:
        sign = "The call is marked as compacted" if verdict.confirmed else "The prompt shrank by more than 30%"
        return f"{sign}, so its history was rewritten."
    if verdict.changed:
        part = CHANGED.get(verdict.changed, f"the segment “{verdict.changed}”")
        changed = f"{part.capitalize()} changed."
        return f"{changed} {where(verdict.changed, item.places)}" if item.places else changed
    started = f"Started {duration(verdict.gap_seconds)} after {EARLIER[verdict.basis]}"
    if verdict.outcome == Outcome.PARALLEL_START:
        return f"{started}, before a call that was writing the same prefix began to answer."
    minutes = (verdict.ttl_seconds or 0) // 60
    length = f"{minutes // 60}-hour" if minutes % 60 == 0 else f"{minutes}-minute"
    limit = f"the cache's typical {length} life" if item.model.cache.automatic else f"the {length} TTL"
    if verdict.outcome == Outcome.TTL_EXPIRED:
        return f"{started}, past {limit}."
    if verdict.remedy in LIKELY_REASONS:
        return f"{started}, inside {limit}. {LIKELY_REASONS[verdict.remedy]}"
    if verdict.outcome == Outcome.UNEXPLAINED:
        return f"{started}, inside {limit}, but an automatic cache promises nothing."
    return f"{started}, inside {limit}, so something in its prefix probably changed."
