"""Plays one call of a session under every habit: it compacts, or goes on with a shorter history."""

from collections.abc import Callable

from analysis.outcomes.kinds import Outcome
from analysis.outcomes.threads import COMPACTED_BELOW
from analysis.replay.compactions import Compaction
from analysis.replay.habits import (
    BREAK,
    HABITS,
    MOST_LEFT,
    SHORT_BREAK,
    SMALLEST,
    AppSessions,
    Habit,
    Tally,
    Tip,
    tally_for,
)
from analysis.replay.policies import TODAY, Policy
from analysis.replay.prompts import Prompt
from analysis.replay.uses import CLAUDE_CODE, MAIN, Played
from ingest.call import TTL_SECONDS


def is_a_break(played: Played, tip: Tip) -> bool:
    has_fixed_ttl = played.coding_agent not in (None, CLAUDE_CODE)
    shortest = SHORT_BREAK if has_fixed_ttl and played.outcome == Outcome.TTL_EXPIRED else BREAK
    return played.call.started_at - tip.at > shortest


class Turn:
    """One call that is not plain, under every habit."""

    def __init__(self, app: AppSessions, tip: Tip, prompts: dict[Policy, Prompt], compaction: Compaction) -> None:
        self.app, self.tip, self.prompts, self.compaction = app, tip, prompts, compaction
        self.played, self.size = prompts[TODAY].played, prompts[TODAY].size
        self.follows_a_break = self.played.thread == MAIN and is_a_break(self.played, tip)
        self.was_compacted = self.size < tip.size * COMPACTED_BELOW
        # Up to here a prompt is tools and instructions, which no compaction touches.
        fixed = max(compaction.after - compaction.summary, compaction.kept)
        self.fixed = min(fixed, int(min(tip.size, self.size) * MOST_LEFT))

    def play(self) -> None:
        tip = self.tip
        self.app.breaks += self.follows_a_break and tip.size >= SMALLEST
        if self.was_compacted:
            tip.ceiling = max(tip.size, SMALLEST)
        for habit in HABITS:
            if self.was_compacted:
                tip.dropped[habit] = self.after_a_real_compaction(habit)
            elif tip.dropped[habit] or habit.before_breaks or self.size >= habit.window:
                tip.dropped[habit] = self.next_call(habit)
        tip.quiet_below = min(self.window(habit) + dropped for habit, dropped in tip.dropped.items())

    def window(self, habit: Habit) -> int:
        """A prompt that is no shorter than the real one is compacted when the real one was."""
        return min(habit.window, self.tip.ceiling) if self.tip.dropped[habit] < 0 else habit.window

    def next_call(self, habit: Habit) -> int:
        """Returns the tokens that are dropped from now on."""
        compaction = self.compaction
        dropped = min(self.tip.dropped[habit], max(self.size - compaction.after, 0))
        size, size_before = self.size - dropped, self.tip.size - dropped
        if habit.before_breaks and self.follows_a_break and self.is_worth_compacting(size_before, SMALLEST):
            return self.compact_before_the_break(habit, size_before)
        if self.is_worth_compacting(size, self.window(habit)):
            return self.compact(habit, dropped)
        if dropped:
            self.shorten(habit, dropped)
        return dropped

    def is_worth_compacting(self, size: int, threshold: int) -> bool:
        return size >= threshold and self.compaction.settled <= size * MOST_LEFT

    def shortened(self, read: int, dropped: int) -> int:
        return read if read <= self.fixed else max(read - dropped, self.fixed)

    def shorten(self, habit: Habit, dropped: int) -> None:
        size = self.size - dropped
        for policy, prompt in self.prompts.items():
            read, prices = self.shortened(prompt.read, dropped), prompt.prices(size)
            if dropped > 0 and read == prompt.read - dropped and self.only_reads_less(prompt):
                tally = tally_for(self.app, self.played, habit, policy)
                tally.saved += dropped * prices.read
            else:
                tally = self.note(habit, policy, size, lambda was: self.shortened(was, dropped))
            tally.per_token += prices.read if read > self.fixed else prices.write

    def only_reads_less(self, prompt: Prompt) -> bool:
        """If so, the quick way gives what `note` would."""
        return prompt.has_flat_rates and not prompt.switch and prompt.read == self.prompts[TODAY].read

    def compact(self, habit: Habit, dropped: int) -> int:
        """The summary is written from the prompt that the call would have sent."""
        compaction = self.compaction
        for policy, prompt in self.prompts.items():
            summary_usd = prompt.usd(self.size - dropped, self.shortened(prompt.read, dropped), compaction.summary)
            self.note_compaction(habit, policy, compaction.settled, summary_usd)
        return self.size - compaction.settled

    def compact_before_the_break(self, habit: Habit, size_before: int) -> int:
        """The summary is written while the cache is still warm."""
        size = self.compaction.settled + max(self.size - self.tip.size, 0)
        for policy, prompt in self.prompts.items():
            self.note_compaction(habit, policy, size, prompt.usd(size_before, size_before, self.compaction.summary))
        return self.size - size

    def after_a_real_compaction(self, habit: Habit) -> int:
        """A session that had been kept short would have gone on instead, with nothing to read again."""
        dropped, compaction = self.tip.dropped[habit], self.compaction
        size = self.tip.size - dropped
        if dropped <= 0 or size >= habit.window:
            return 0
        pause = (self.played.call.started_at - self.tip.at).total_seconds()
        for policy, prompt in self.prompts.items():
            is_alive = pause <= TTL_SECONDS[prompt.ttl] or (prompt.is_automatic and pause <= BREAK.total_seconds())
            tally = tally_for(self.app, self.played, habit, policy)
            prices = prompt.prices(size)
            summary_usd = prompt.usd(self.tip.size, self.tip.size if is_alive else prompt.read, compaction.summary)
            real_usd = summary_usd + prompt.usd(self.size, prompt.read, 0) + compaction.read_again * prices.write
            tally.saved += real_usd - prompt.usd(size, size if is_alive else prompt.read, 0)
            tally.compactions -= 1
        return self.size + compaction.read_again - size

    def note_compaction(self, habit: Habit, policy: Policy, size: int, summary_usd: float) -> None:
        prompt, kept = self.prompts[policy], self.compaction.kept
        tally = self.note(habit, policy, size, lambda read: min(read, kept))
        tally.saved -= summary_usd
        tally.overhead += summary_usd + prompt.usd(size, min(prompt.read, kept), 0)
        tally.compactions += 1

    def note(self, habit: Habit, policy: Policy, size: int, reads: Callable[[int], int]) -> Tally:
        """`reads` turns what the real prompt would read into what this one would."""
        prompt, tally = self.prompts[policy], tally_for(self.app, self.played, habit, policy)

        def saving(read: int) -> float:
            return prompt.usd(self.size, read, prompt.output) - prompt.usd(size, reads(read), prompt.output)

        saved, read_today = saving(prompt.read), self.prompts[TODAY].read
        tally.saved += saved
        if prompt.read > read_today:
            tally.rescued += saving(read_today) - saved
        if prompt.switch:
            tally.switches[prompt.switch] += saved - saving(prompt.read_if_steady)
        return tally
