"""Replays a coding agent's sessions with other habits of compaction.

Under each habit, a thread's prompt is its real one less some dropped tokens. A call takes that number over from the
tip whose entry it read, so branches and subagents each have their own.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Any

from analysis.outcomes.kinds import Outcome
from analysis.outcomes.threads import COMPACTED_BELOW, EDITED_ABOVE, MOST_TIPS
from analysis.replay.compactions import Compaction, Compactions
from analysis.replay.habits import AS_IT_IS, MOST_LEFT, SMALLEST, USUAL_WINDOW, AppSessions, Tip, tally_for
from analysis.replay.policies import TODAY, Policy
from analysis.replay.prompts import PER_MILLION, TTL_POLICIES, Prompt, has_flat_rates, switch_behind
from analysis.replay.turns import Turn
from analysis.replay.uses import MAIN, Played, Use
from ingest.call import TTL_SECONDS, Tokens
from pricing.rates import Rates

# Past this many large threads, the one that has been idle longest is taken to have ended.
MOST_THREADS = 10_000
# Of the prompt that a side call forks from.
LARGEST_FORK = 1.05
SHORTEST_TTL = timedelta(seconds=min(TTL_SECONDS.values()))


class Sessions:
    def __init__(self, load_compactions: Callable[[], Compactions]) -> None:
        # Most projects have no large prompts, and never need them.
        self.compactions = cache(load_compactions)
        self.apps: dict[str, AppSessions] = defaultdict(AppSessions)
        self.threads: dict[Any, list[Tip]] = {}

    def add(self, played: Played, own: Tokens, rates: Rates, ttl: str, use: Use | None) -> None:
        call = played.call
        if not call.conversation:
            return
        size, app = own.fresh + own.read + own.write, self.apps[call.app]
        if played.has_ttl_setting:
            app.calls[played.thread, ttl] += 1
        if call.coding_agent not in app.largest or size > app.largest[call.coding_agent][0]:
            app.largest[call.coding_agent] = size, played
        if played.missed_tokens and (switch := switch_behind(played.outcome, played.changed)):
            note_switch(app, switch, under_each_policy(played, own, rates, ttl, use))

        thread = call.app, call.conversation, call.agent
        if size < SMALLEST and thread not in self.threads:
            return
        app.calls_over_the_window += size >= USUAL_WINDOW
        tips = self.threads[thread] = self.threads.pop(thread, [])
        tip = tip_continued(tips, played, own.read, size)
        if call.agent and (fork := self.fork_of_the_main_thread(played, tip, own.read, size)):
            tip = fork
            tips.append(tip)
            self.make_room(tips)
        if tip is None and size < SMALLEST:
            return  # side work
        if tip is None:
            tip = Tip(played, own, rates, ttl, size, call.started_at)
            tips.append(tip)
            self.make_room(tips)
        if is_plain(tip, played, own, rates, size):
            tip.reading += float(rates.read_or_input) * PER_MILLION
        else:
            self.settle(tip)
            Turn(app, tip, under_each_policy(played, own, rates, ttl, use), self.compaction_of(played)).play()
        tip.played, tip.own, tip.rates, tip.ttl, tip.size, tip.at = played, own, rates, ttl, size, call.started_at

    def fork_of_the_main_thread(self, played: Played, own_tip: Tip | None, read: int, size: int) -> Tip | None:
        """Some side calls, such as the one that writes a summary, send the main thread's prompt under another name."""
        call, reach = played.call, read + played.missed_tokens
        for tip in self.threads.get((call.app, call.conversation, None), ()):
            is_as_large = tip.size * EDITED_ABOVE <= size <= tip.size * LARGEST_FORK
            if is_as_large and (own_tip is None or abs(tip.size - reach) < abs(own_tip.size - reach)):
                return replace(tip, played=played, dropped=dict(tip.dropped), reading=0)
        return None

    def compaction_of(self, played: Played) -> Compaction:
        return self.compactions().of(played.call.app, played.call.coding_agent)

    def make_room(self, tips: list[Tip]) -> None:
        if len(tips) > MOST_TIPS:
            self.settle(tips.pop(0))
        if len(self.threads) > MOST_THREADS:
            self.end(self.threads.pop(next(iter(self.threads))))

    def settle(self, tip: Tip) -> None:
        if not tip.reading:
            return
        for habit, dropped in tip.dropped.items():
            for policy in TTL_POLICIES if dropped else ():
                tally = tally_for(self.apps[tip.played.call.app], tip.played, habit, policy)
                tally.saved += dropped * tip.reading
                tally.per_token += tip.reading
        tip.reading = 0

    def end(self, tips: list[Tip]) -> None:
        """An agent that compacts when it is idle cannot know that the session is over."""
        for tip in tips:
            self.settle(tip)
        last = max(tips, key=lambda tip: tip.at, default=None)
        if last is None or last.played.thread != MAIN or not last.played.has_ttl_setting:
            return
        prompt = Prompt(last.played, last.own, last.rates, last.ttl, None, TODAY)
        summary = self.compaction_of(last.played).summary
        for habit, dropped in last.dropped.items():
            size = last.size - dropped
            if habit.before_breaks and size >= SMALLEST:
                tally = tally_for(self.apps[last.played.call.app], last.played, habit, TODAY)
                tally.abandoned += prompt.usd(size, size, summary)

    def finish(self) -> None:
        for tips in self.threads.values():
            self.end(tips)
        self.threads = {}


def under_each_policy(played: Played, own: Tokens, rates: Rates, ttl: str, use: Use | None) -> dict[Policy, Prompt]:
    return {policy: Prompt(played, own, rates, ttl, use, policy) for policy in TTL_POLICIES}


def note_switch(app: AppSessions, switch: str, prompts: dict[Policy, Prompt]) -> None:
    app.switches[switch] += 1
    app.switches_usd[switch] += prompts[TODAY].played.missed_usd
    for policy, prompt in prompts.items():
        lost = prompt.usd(prompt.size, prompt.read, 0) - prompt.usd(prompt.size, prompt.read_if_steady, 0)
        tally_for(app, prompt.played, AS_IT_IS, policy).switches[switch] += lost


def tip_continued(tips: list[Tip], played: Played, read: int, size: int) -> Tip | None:
    """A read names its entry by its size, and a miss by the size that it should have read."""
    if played.call.compacted:
        return max(tips, key=lambda tip: tip.at, default=None)
    if played.outcome == Outcome.COMPACTED:
        return max(tips, key=lambda tip: tip.size, default=None)
    if len(tips) == 1:
        return tips[0] if size >= tips[0].size * COMPACTED_BELOW else None
    reach = read + played.missed_tokens
    possible = [tip for tip in tips if size >= tip.size * COMPACTED_BELOW]
    return min(possible, key=lambda tip: abs(tip.size - reach), default=None)


def is_plain(tip: Tip, played: Played, own: Tokens, rates: Rates, size: int) -> bool:
    """Under any habit and policy it reads its whole history at the same rate, as most calls do."""
    if played.outcome != Outcome.HIT or own.read < tip.size * MOST_LEFT:
        return False
    if not tip.size * EDITED_ABOVE <= size < tip.quiet_below:
        return False
    return played.call.started_at - tip.at <= SHORTEST_TTL and has_flat_rates(played, rates)
