"""Replays calls in time order, in flat memory."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from analysis.lineage import PAUSE
from analysis.outcomes.kinds import Outcome
from analysis.outcomes.remedies import TRIM_IN_BLOCKS, USUAL_REMEDIES, WARM_BEFORE_BATCH
from analysis.replay import agent_plans, plans, uses
from analysis.replay.compactions import Compactions
from analysis.replay.costs import AppCosts, Group
from analysis.replay.evidence import Evidence
from analysis.replay.ledger import Ledger, Parts
from analysis.replay.parts import NO_SIZES, PartFinder, fixed_sizes
from analysis.replay.plans import POLICY, PRE_WARM, UNDER_MINIMUM
from analysis.replay.results import AppReplay, Sizes
from analysis.replay.sessions import Sessions
from analysis.replay.uses import MARK_HISTORY, START_WITH_HISTORY, TURNS_IN_A_BLOCK, UNREAD_WRITES, Played, Use
from analysis.totals import Totals
from ingest.call import Call, Tokens
from pricing.cost import MILLIONTH, rate_paid, rates_for, writes_by_ttl
from pricing.rates import Rates

# Of an uncached app's smallest prompt, this much is taken to be the same in every call.
FIXED_SHARE = 0.9
# A prompt this close to the minimum may be worth padding.
NEARLY = 0.7
OUTSIDE_THE_CACHE = (Outcome.UNKNOWN, Outcome.TOO_SHORT)


@dataclass
class App:
    """What one app's calls have added up to so far."""

    result: AppReplay = field(default_factory=AppReplay)
    costs: AppCosts = field(default_factory=AppCosts)
    evidence: Evidence = field(default_factory=Evidence)
    ledgers: dict[Any, Ledger] = field(default_factory=dict)
    sends_pings: bool = False
    release: str | None = None
    starting_up: bool = True
    last_short_call: datetime | None = None


class Replayer:
    def __init__(
        self, sizes: dict[str, Sizes], smallest_uncached: dict[str, int], load_compactions: Callable[[], Compactions]
    ) -> None:
        self.sizes, self.smallest_uncached = sizes, smallest_uncached
        self.apps: dict[str, App] = defaultdict(App)
        self.parts = PartFinder(sizes)
        # For every app, since the user may mark any as a coding agent's after the replay is stored.
        self.sessions = Sessions(load_compactions)
        # Each day has a Rates of its own. Equal ones share a ledger, under the first of them.
        self.same_rates: dict[int, Rates] = {}
        self.rates_by_value: dict[Any, Rates] = {}

    def add_page(self, page: list[Played]) -> None:
        for played in page:
            own = played.call.own or played.call.tokens
            if rates := rates_for(played.call, played.model, own):
                self.add(played, own, self.same_rates.get(id(rates)) or self.first_equal(rates))
        if page:
            self.parts.forget(page[-1].call.started_at)

    def first_equal(self, rates: Rates) -> Rates:
        value = rates.input, rates.read, rates.output, *rates.writes.items()
        return self.same_rates.setdefault(id(rates), self.rates_by_value.setdefault(value, rates))

    def add(self, played: Played, own: Tokens, rates: Rates) -> None:
        call, app = played.call, self.apps[played.call.app]
        group = app.costs.groups[played.group]
        app.result.calls += 1
        group.actual_usd += played.cost_usd
        if call.kind == "keep_warm":  # each policy sends its own pings, or none
            app.sends_pings = True
            group.replaced_usd += played.cost_usd
            return
        group.uncached_usd += played.cost_usd + played.savings_usd

        prompt = own.fresh + own.read + own.write
        ttl = note_ttl(app, group, played, own, rates)
        parts = self.parts.parts_of(call, prompt, rates, ttl, app.result.compression)
        remedy = remedy_of(app, played)
        use = self.use_of(app, played, own, prompt)
        self.sessions.add(played, own, rates, ttl, use)
        if use is None:
            group.unmarked_usd += played.cost_usd
            note_flat_saving(app, group, played, remedy, prompt, rates)
            ledger_for(app, played, None, rates, ttl).add(parts, uses.unchanging(own.read, own.read + own.write))
            app.evidence.note(played, remedy)
            return

        group.unmarked_usd += played.cost_usd + played.savings_usd
        note_use(app, played, use, rates, ttl)
        fix, changed = fix_for(played, use, remedy, prompt)
        record(ledger_for(app, played, fix, rates, ttl), played, parts, use)
        if changed:
            record(ledger_for(app, played, fix, rates, ttl, is_after=True), played, parts, changed)
        app.evidence.note(played, fix)

    def use_of(self, app: App, played: Played, own: Tokens, prompt: int) -> Use | None:
        """None for a call that has no choice of policy."""
        cache = played.model.cache
        if played.outcome in OUTSIDE_THE_CACHE or cache.is_automatic_for(played.call):
            return None
        if played.outcome != Outcome.NOT_CACHED:
            return uses.as_sent(played, own.read, own.read + own.write)
        result = app.result
        result.uncached_calls += 1
        result.assumed_prefix, result.prefix_source = self.assumed_prefix(played.call)
        prefix = min(result.assumed_prefix, prompt)
        return uses.with_a_marker(played.lineage, prefix) if played.lineage and prefix >= cache.minimum else None

    def assumed_prefix(self, call: Call) -> tuple[int, str]:
        if (entered := self.sizes.get(call.app, NO_SIZES).prefix) is not None:
            return entered, "entered"
        if sent := sum(fixed_sizes(call).values()):
            return sent, "segments"
        return int(FIXED_SHARE * self.smallest_uncached.get(call.app, 0)), "estimated"

    def finish(self, sampled: dict[str, Totals]) -> dict[str, AppReplay]:
        """`sampled` has the totals over all its calls of each app of which only a sample was added."""
        results = {}
        self.sessions.finish()
        for name, app in sorted(self.apps.items()):
            sampled_usd = app.costs.total(lambda group: group.actual_usd)
            if name in sampled and sampled_usd:
                app.costs.scale = sampled[name].cost_usd / sampled_usd
            size_cold_starts(app, self.sizes.get(name, NO_SIZES).prefix)
            results[name] = plans.settle(app.result, app.costs, app.evidence)
            app.result.for_agents = agent_plans.settle(app.costs, self.sessions, name)
        return results


def ledger_for(app: App, played: Played, fix: str | None, rates: Rates, ttl: str, is_after: bool = False) -> Ledger:
    """Of the calls that this fix changes, as they are before it or after it."""
    group, cache = app.costs.groups[played.group], played.model.cache
    is_estimated = played.outcome == Outcome.NOT_CACHED and app.result.prefix_source == "estimated"
    set_for = played.thread if played.has_ttl_setting else None
    key = played.group, fix, is_after, id(rates), cache.choices, ttl, is_estimated, set_for
    if key not in app.ledgers:
        app.ledgers[key] = Ledger(rates, cache, ttl, set_for)
        (group.after if is_after else group.before)[fix].append(app.ledgers[key])
        if is_estimated and not is_after:
            app.costs.estimated.append(app.ledgers[key])
    return app.ledgers[key]


def record(ledger: Ledger, played: Played, parts: Parts, use: Use) -> None:
    ledger.add(parts, use)
    if played.lineage and (played.unknown_prefix_idle or 0) > played.lineage.ttl:
        ledger.add_cold_start(played.lineage.steps[0].idle)


def size_cold_starts(app: App, entered: int | None) -> None:
    """A prefix that later calls read, or that the user gives, was also in the cold starts before anything showed it."""
    costs, evidence, result = app.costs, app.evidence, app.result
    costs.hides_expiries = evidence.has_unlinked_conversations
    shortest = evidence.shortest_cold_start
    if shortest is None or not (entered or evidence.may_share_a_prefix):
        return
    known = evidence.shortest_prefix if entered is None else entered
    if known is None:
        costs.longest_cold_prefix = shortest
    else:
        costs.cold_prefix = costs.longest_cold_prefix = min(known, shortest)
    if entered is not None and not result.uncached_calls:
        result.assumed_prefix, result.prefix_source = entered, "entered"


def note_ttl(app: App, group: Group, played: Played, own: Tokens, rates: Rates) -> str:
    """The TTL of most of the call's writes, else of the entry that it read."""
    call, model = played.call, played.model
    if not own.write:
        return played.ttl_read
    writes = writes_by_ttl(call, own, model)
    ttl = max(writes, key=writes.__getitem__)
    app.evidence.written_by_ttl[ttl] += own.write
    if len(writes) > 1:
        group.replaced_usd += own.write * (rate_paid(call, model, rates) - rates.write(ttl)) * MILLIONTH
    return ttl


def remedy_of(app: App, played: Played) -> str | None:
    """Parallel misses straight after a deployment or a new prompt are told from those of a recurring batch."""
    remedy, release = played.remedy or USUAL_REMEDIES.get(played.outcome), played.call.release
    if remedy != WARM_BEFORE_BATCH:
        is_new = played.outcome in (Outcome.COLD_START, Outcome.PREFIX_CHANGED)
        app.starting_up = is_new or app.release not in (None, release)
    elif app.starting_up:
        remedy = PRE_WARM
    app.release = release
    return remedy


def fix_for(played: Played, use: Use, remedy: str | None, prompt: int) -> tuple[str | None, Use | None]:
    """The one fix that would change this call, and the call after it."""
    if remedy:
        return remedy, uses.without_the_miss(played, use, remedy)
    if played.has_thread and (marked := uses.with_history_marked(played, use, prompt)):
        return MARK_HISTORY if use.cached_today else START_WITH_HISTORY, marked
    if played.unread_tokens and (shortened := uses.without_unread_tail(played, use)):
        return UNREAD_WRITES, shortened
    return None, None


def note_use(app: App, played: Played, use: Use, rates: Rates, ttl: str) -> None:
    result, lineage = app.result, played.lineage
    result.replayed_calls += 1
    app.evidence.spent[POLICY][played.model] += played.cost_usd
    if not use.cached_today:
        return
    changed = played.missed_tokens if played.outcome == Outcome.PREFIX_CHANGED else 0
    is_told_apart = lineage and (lineage.stranded or uses.has_shrunk(lineage, use.cached))
    if played.outcome in (Outcome.HIT, Outcome.PREFIX_CHANGED) and not is_told_apart:
        app.costs.at_any_time.add(use.read_today + changed, changed)
        if lineage and lineage.continued.idle > PAUSE:
            app.costs.after_pauses.add(use.read_today + changed, changed)
    if lineage and not app.sends_pings:
        replayed = min(lineage.readable_within(lineage.ttl), use.readable)
        result.today_usd += (use.read_today - replayed) * (rates.write(ttl) - rates.read_or_input) * MILLIONTH


def note_flat_saving(app: App, group: Group, played: Played, remedy: str | None, prompt: int, rates: Rates) -> None:
    cache, at = played.model.cache, played.call.started_at
    if remedy:
        left = 1 / Decimal(TURNS_IN_A_BLOCK) if remedy == TRIM_IN_BLOCKS else 0
        group.flat_savings[remedy] += played.missed_usd * (1 - left)
    elif played.outcome == Outcome.TOO_SHORT and prompt >= NEARLY * cache.minimum and not cache.automatic:
        is_warm = app.last_short_call and (at - app.last_short_call).total_seconds() <= cache.ttl
        padded = cache.minimum * (rates.read_or_input if is_warm else rates.write(None))
        group.flat_savings[UNDER_MINIMUM] += (int(FIXED_SHARE * prompt) * rates.input - padded) * MILLIONTH
        app.evidence.touched[UNDER_MINIMUM] += 1
        app.evidence.spent[UNDER_MINIMUM][played.model] += played.cost_usd
        app.last_short_call = at
