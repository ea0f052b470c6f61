"""How a call uses the cache, as it was sent and as each fix would change it."""

from decimal import Decimal
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from analysis.lineage import NEVER, SMALLEST_TAIL, Lineage, Step
from analysis.outcomes.clocks import RECOVERABLE
from analysis.outcomes.kinds import Outcome
from analysis.outcomes.remedies import TRIM_IN_BLOCKS
from ingest.call import TTL_SECONDS, Call
from pricing.book import Model

MARK_HISTORY, UNREAD_WRITES = "mark_history", "unread_writes"
# The same marker as MARK_HISTORY, for calls that cache nothing yet. It is a part of turning caching on.
START_WITH_HISTORY = "start_with_history"
# A window is cut once in this many turns, so that one miss in as many is left.
TURNS_IN_A_BLOCK = 10
# The only coding agent whose user can choose a TTL, or have idle sessions compacted.
CLAUDE_CODE = "claude_code"
MAIN, SUBAGENTS = "main", "subagents"
NOTHING = Step(0, 0)
TTL_NAMES = {seconds: name for name, seconds in TTL_SECONDS.items()}


@lru_cache(maxsize=100)
def agent_key(coding_agent: str) -> str:
    """Senders also spell `claude_code` as `claude-code` or `Claude Code`."""
    return coding_agent.lower().replace("-", "_").replace(" ", "_")


class Played(Struct, gc=False):
    """A call, with what the worker found out about it."""

    call: Call
    model: Model
    cost_usd: Decimal
    savings_usd: Decimal
    outcome: str
    confirmed: bool = False
    missed_tokens: int = 0
    missed_usd: Decimal = Decimal(0)
    unread_tokens: int = 0
    remedy: str | None = None
    changed: str | None = None
    lineage: Lineage | None = None
    # In a sample: which of its parts the call's conversation is in.
    group: int = 0

    @property
    def has_thread(self) -> bool:
        call = self.call
        return bool(call.conversation) or any(segment.name == "history" for segment in call.segments or ())

    @property
    def coding_agent(self) -> str | None:
        return self.call.coding_agent and agent_key(self.call.coding_agent)

    @property
    def thread(self) -> str:
        return SUBAGENTS if self.call.agent else MAIN

    @property
    def has_ttl_setting(self) -> bool:
        """Were this a coding agent's call, its user could choose the TTL. The user may yet mark it as one."""
        could_be_claude_code = self.coding_agent in (None, CLAUDE_CODE) and self.model.family.startswith("claude")
        return could_be_claude_code and self.outcome != Outcome.NOT_CACHED

    @property
    def follows_another(self) -> bool:
        """In its thread."""
        return self.has_thread and (self.lineage is None or self.lineage.repeated is not None)

    @property
    def ttl_read(self) -> str:
        """For a call that wrote nothing."""
        of_its_entry = TTL_NAMES.get(self.lineage.ttl) if self.lineage else None
        return self.call.ttl or of_its_entry or self.model.cache.default_choice

    @property
    def unknown_prefix_idle(self) -> int | None:
        """For a cold start: how long any prefix that it shares with the app's other calls had been idle."""
        steps = self.lineage.steps if self.lineage else []
        return steps[0].idle if self.outcome == Outcome.COLD_START and steps and not steps[0].tokens else None


class Use(Struct, gc=False):
    # Under today's policy. A call with no markers has none of either.
    read_today: int
    cached_today: int
    # Under a policy that caches: what the call leaves, and the most that it can read however long entries live.
    cached: int
    readable: int
    # None if it reads the same under any policy.
    lineage: Lineage | None = None
    # What pings keep for it. They go on after a last call, so each call also pays for those on what it adds.
    continued: Step = NOTHING
    added: int = 0


def unchanging(read: int, cached: int) -> Use:
    return Use(read_today=read, cached_today=cached, cached=cached, readable=read)


def as_sent(played: Played, read: int, cached: int) -> Use:
    use, lineage = unchanging(read, cached), played.lineage
    if lineage is None:
        use.added = cached - read if played.has_thread else 0
        return use
    use.lineage, use.readable = lineage, max(read, lineage.stranded)
    if played.outcome in RECOVERABLE and not has_shrunk(lineage, cached):
        use.readable = read + played.missed_tokens
    elif played.outcome in RECOVERABLE and len(lineage.steps) > 1:
        use.readable = max(read, lineage.steps[-1].tokens)
    is_a_cleared_miss = not played.missed_tokens and lineage.steps and lineage.steps[0].tokens > read
    if not is_a_cleared_miss:  # which started a branch
        use.continued = lineage.continued
    if played.has_thread or not use.continued.tokens:
        use.added = cached - use.continued.tokens
    return use


def has_shrunk(lineage: Lineage, cached: int) -> bool:
    """A thread's prompt that got shorter has changed, whatever its pause hides. Only its front is sure to match."""
    return lineage.repeated == 0 and cached < lineage.continued.tokens


def with_a_marker(lineage: Lineage, prefix: int) -> Use:
    """A call that cached nothing, with a marker after its fixed prefix."""
    use = Use(read_today=0, cached_today=0, cached=prefix, readable=prefix)
    use.lineage = Lineage([Step(prefix, lineage.steps[-1].idle)])
    if lineage.continued.idle == NEVER:
        use.added = prefix
    else:
        use.continued = Step(prefix, lineage.continued.idle)
    return use


def with_history_marked(played: Played, use: Use, prompt: int) -> Use | None:
    """None where that would change next to nothing."""
    lineage = played.lineage
    repeated = lineage.repeated if lineage and lineage.repeated else 0
    if max(prompt - use.cached, repeated - use.readable) < SMALLEST_TAIL:
        return None
    cached_today = prompt if use.cached_today else 0
    marked = replace(use, cached=prompt, cached_today=cached_today, added=use.added + prompt - use.cached)
    if lineage is None or use.lineage is None:
        return marked
    if not repeated or played.outcome == Outcome.COMPACTED:
        return replace(marked, continued=NOTHING, added=prompt)
    history = Step(repeated, lineage.steps[0].idle)
    marked.lineage = replace(use.lineage, steps=[history, *use.lineage.steps])
    marked.readable, marked.continued, marked.added = repeated, history, prompt - repeated
    return read_again(marked) if cached_today else marked


def without_unread_tail(played: Played, use: Use) -> Use | None:
    """A call that reads a shared prefix, and writes a message of its own that nothing reads."""
    tail = min(played.unread_tokens, use.cached - use.readable)
    if tail < SMALLEST_TAIL or not use.readable or played.follows_another:
        return None
    cached = use.cached - tail
    return replace(use, cached=cached, cached_today=cached, added=0)


def without_the_miss(played: Played, use: Use, remedy: str) -> Use:
    """The call can read what it missed, if the entry is alive."""
    missed = played.missed_tokens
    if remedy == TRIM_IN_BLOCKS:
        missed -= missed // TURNS_IN_A_BLOCK
    readable = use.read_today + missed
    lineage = use.lineage
    if lineage is None or played.outcome == Outcome.PARALLEL_START:
        return replace(use, read_today=readable, readable=readable, lineage=None)
    if lineage.repeated is not None:  # it now reads its thread's tip, whatever it fell back on before
        lineage = replace(lineage, steps=[Step(readable, lineage.continued.idle), *lineage.steps[1:]])
    return read_again(replace(use, readable=readable, lineage=lineage))


def read_again(use: Use) -> Use:
    """Works out what a changed call reads under today's TTL."""
    if use.lineage is None:
        return use
    read = min(use.lineage.readable_within(use.lineage.ttl), use.readable)
    return replace(use, read_today=max(use.read_today, read))
