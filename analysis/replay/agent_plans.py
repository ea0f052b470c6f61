"""The plan for a coding agent's user: a window, then breaks, then TTLs, then switches, each on top of those before."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from analysis.outcomes import remedies
from analysis.outcomes.kinds import Outcome
from analysis.replay.compactions import Compaction
from analysis.replay.costs import AppCosts, Estimate, as_decimal
from analysis.replay.habits import AS_IT_IS, MOST_LEFT, USUAL_WINDOW, WINDOWS, AppSessions, Habit, Tally
from analysis.replay.parts import FIXED_PARTS
from analysis.replay.policies import LONG, SHORT, TODAY, Policy
from analysis.replay.prompts import SAME_TOOLS, STEADY_SESSION, SWITCHES
from analysis.replay.results import (
    AGENT_TTL,
    COMPACT_BEFORE_BREAK,
    COMPACT_EARLIER,
    AgentPlan,
    AgentReplay,
    Fix,
    LargestPrompt,
    Markers,
    Route,
    Switch,
    Window,
)
from analysis.replay.sessions import Sessions
from analysis.replay.uses import MAIN, SUBAGENTS
from pricing.cost import MONEY_PLACES, ZERO

# A compaction or a TTL must save this share of the app's cost. Less is not worth the lost detail, or the bother.
SMALLEST_SHARE = Decimal("0.005")
# An agent that compacts at a window already can pass it by one turn.
OVERSHOOT = 1.05
# The prompt after a compaction may be off by this share of its size; and by the second if no real one shows it.
SIZE_ERROR, DEFAULT_SIZE_ERROR = 0.15, 0.4
# What a compaction itself costs may be off by this share, as when reading things again takes calls of its own.
OVERHEAD_ERROR = 0.4
# Of what a TTL and compaction would both have saved.
OVERLAP_ERROR = Decimal("0.05")
TTL_OF = {SHORT: "5m", LONG: "1h"}
# The ledgers that each habit cures.
REMEDY_OF = {SAME_TOOLS: remedies.DYNAMIC_PREFIX, STEADY_SESSION: remedies.DYNAMIC_PREFIX}

Figure = Callable[[Tally], float]


def settle(costs: AppCosts, sessions: Sessions, app: str) -> AgentReplay:
    found, result = sessions.apps[app], AgentReplay()
    largest = sorted(found.largest.values(), key=lambda entry: entry[0], reverse=True)
    for tokens, played in largest:
        provider = played.call.provider or played.model.provider or ""
        result.largest.append(LargestPrompt(played.coding_agent, tokens, provider, played.call.model))
    windows = [window for window in WINDOWS if largest and window <= largest[0][0]]
    if windows:
        result.compaction = sessions.compaction_of(largest[0][1])

    planner = partial(Planner, costs, found, result.compaction)
    today = planner()
    for window in windows:
        if result.compaction.settled <= window * MOST_LEFT:
            habit = Habit(window)
            result.sweep.append(Window(window, today.saving(habit), today.extra_compactions(habit)))
    for key in SWITCHES:
        if found.switches[key]:
            result.switches.append(Switch(key, today.count(found.switches[key]), costs.scaled(found.switches_usd[key])))
    result.without_settings = planner().plan()
    with_ttls = planner()
    result.with_settings = with_ttls.plan(sets_ttls=True)
    if found.breaks and with_ttls.main_ttl == TTL_OF[LONG]:  # Claude Code compacts idle sessions only under that TTL
        result.with_settings = planner().plan(sets_ttls=True, compacts_when_idle=True)
    return result


class Planner:
    """An app, part of the way through its plan."""

    def __init__(self, costs: AppCosts, sessions: AppSessions, compaction: Compaction) -> None:
        self.costs, self.sessions, self.compaction = costs, sessions, compaction
        self.usd = costs.total(lambda group: group.actual_usd)
        self.smallest = self.usd * SMALLEST_SHARE
        self.habit = AS_IT_IS
        self.policies = {MAIN: TODAY, SUBAGENTS: TODAY}
        self.fixes: list[Fix] = []

    def plan(self, sets_ttls: bool = False, compacts_when_idle: bool = False) -> AgentPlan:
        self.compact_earlier()
        self.compact_before_breaks(compacts_when_idle)
        if sets_ttls:
            self.choose_ttl(MAIN)
            self.choose_ttl(SUBAGENTS)
        for key in sorted(self.sessions.switches, key=self.lost_to, reverse=True):
            self.stop_switching(key)
        return AgentPlan(self.fixes, self.part_usd())

    @property
    def main_ttl(self) -> str:
        usual = max(TTL_OF.values(), key=lambda ttl: self.sessions.calls[MAIN, ttl])
        return TTL_OF.get(self.policies[MAIN], usual)

    def add(self, key: str, saving: Estimate, calls: int, ttl: str | None = None, **details: Any) -> None:
        self.fixes.append(Fix(key, saving, self.usd, Markers(ttl), Route(), self.count(calls), **details))
        self.usd -= saving.usd

    def compact_earlier(self) -> None:
        if all(tokens <= USUAL_WINDOW * OVERSHOOT for tokens, _ in self.sessions.largest.values()):
            return
        habit = Habit(USUAL_WINDOW)
        saving, extra = self.saving(habit), self.extra_compactions(habit)
        if saving.usd > self.smallest:
            calls = self.sessions.calls_over_the_window
            self.add(COMPACT_EARLIER, saving, calls, window=USUAL_WINDOW, compactions=extra)
            self.habit = habit

    def compact_before_breaks(self, has_idle_setting: bool) -> None:
        """The idle setting is offered if it pays despite the sessions that it compacts for nothing."""
        habit = Habit(self.habit.window, before_breaks=True)
        saving, extra = self.saving(habit), self.extra_compactions(habit)
        abandoned = self.total(habit, lambda tally: tally.abandoned)
        when_idle = has_idle_setting and saving.usd - abandoned > self.smallest
        if when_idle:
            saving = Estimate(saving.usd - abandoned, saving.low_usd - abandoned, saving.high_usd)
        if saving.usd > self.smallest:
            breaks, outcome = self.sessions.breaks, Outcome.TTL_EXPIRED
            self.add(COMPACT_BEFORE_BREAK, saving, breaks, outcome=outcome, compactions=extra, when_idle=when_idle)
            self.habit = habit

    def choose_ttl(self, thread: str) -> None:
        costs = self.costs.governed_by(thread)
        savings = {policy: self.ttl_saving(costs, thread, policy) for policy in TTL_OF}
        best = max(savings, key=lambda policy: savings[policy].usd)
        if savings[best].usd > self.smallest and savings[best].low_usd > 0:
            calls = sum(self.sessions.calls[thread, ttl] for ttl in TTL_OF.values())
            self.add(AGENT_TTL, savings[best], calls, TTL_OF[best], thread=thread)
            self.policies[thread] = best

    def ttl_saving(self, costs: AppCosts, thread: str, policy: Policy) -> Estimate:
        """What it saves on the real calls, less the part of that which compaction has saved already."""
        today_usd, cost = costs.usd((), TODAY), costs.estimate((), policy)
        hidden = costs.hidden_share(())
        overlap = self.total(self.habit, lambda tally: tally.saved, {thread: TODAY})
        overlap -= self.total(self.habit, lambda tally: tally.saved + tally.rescued * hidden, {thread: policy})
        # The range is for the real prompts. It narrows with what is still at stake.
        share = self.usd / today_usd if today_usd else 1
        usd = today_usd - cost.usd - overlap
        below = round((cost.high_usd - cost.usd) * share, MONEY_PLACES)
        above = round((cost.usd - cost.low_usd) * share, MONEY_PLACES)
        # The rescued prompts are compacted ones, whose size is uncertain.
        error = abs(overlap) * OVERLAP_ERROR
        return Estimate(usd, usd - below - error, usd + above + error)

    def stop_switching(self, key: str) -> None:
        """Every one is a ceiling: the user may have had a reason, and the new model or tools their own price."""
        usd = self.lost_to(key)
        if usd > 0:
            outcome = Outcome.MODEL_SWITCHED if key == remedies.MODEL_SWITCHES else Outcome.PREFIX_CHANGED
            self.add(key, Estimate(usd, ZERO, usd), self.sessions.switches[key], outcome=outcome, up_to=True)

    def lost_to(self, switch: str) -> Decimal:
        usd = self.total(AS_IT_IS, lambda tally: tally.switches.get(switch, 0))
        if self.habit != AS_IT_IS:
            usd -= self.total(self.habit, lambda tally: tally.switches.get(switch, 0))
        return usd

    def saving(self, habit: Habit) -> Estimate:
        """Of moving to this habit."""
        usd = self.change(habit, lambda tally: tally.saved)
        size_error = self.compaction.settled * (SIZE_ERROR if self.compaction.seen else DEFAULT_SIZE_ERROR)
        error = abs(self.change(habit, lambda tally: tally.per_token * size_error))
        error += abs(self.change(habit, lambda tally: tally.overhead * OVERHEAD_ERROR))
        error += self.sampling_error(habit)
        return Estimate(usd, usd - error, usd + error)

    def sampling_error(self, habit: Habit) -> Decimal:
        saved = {id(group): 0.0 for group in self.costs.groups.values()}
        for key, tally in self.sessions.tallies.items():
            if key.policy == TODAY and key.habit in (habit, self.habit):
                saved[id(self.costs.groups[key.group])] += tally.saved if key.habit == habit else -tally.saved
        return self.costs.sampling_error(lambda group: group.actual_usd - as_decimal(saved[id(group)]))

    def extra_compactions(self, habit: Habit) -> int:
        return round(self.change(habit, lambda tally: tally.compactions))

    def change(self, habit: Habit, figure: Figure) -> Decimal:
        return self.total(habit, figure) - self.total(self.habit, figure)

    def total(self, habit: Habit, figure: Figure, policies: dict[str, Policy] | None = None) -> Decimal:
        """Over the threads that have a policy, under that policy."""
        policies, amount = policies or self.policies, 0.0
        for key, tally in self.sessions.tallies.items():
            if key.habit == habit and policies.get(key.thread) == key.policy:
                amount += figure(tally)
        return self.costs.scaled(as_decimal(amount))

    def count(self, calls: int) -> int:
        return round(calls * (self.costs.scale or 1))

    def part_usd(self) -> dict[str, Decimal]:
        """The fixed parts come before the history, so only TTLs and switches change what they cost."""
        cured = {REMEDY_OF.get(fix.key, fix.key) for fix in self.fixes}
        usd = dict.fromkeys(FIXED_PARTS, ZERO)
        for thread, policy in [*self.policies.items(), (None, TODAY)]:
            for group in self.costs.governed_by(thread).groups.values():
                for part in FIXED_PARTS:
                    usd[part] += self.costs.scaled(group.part_usd(part, cured, policy))
        return usd
