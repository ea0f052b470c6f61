"""Finds the earlier requests that a request may carry on from, even if its history was edited or trimmed."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import groupby
from typing import NamedTuple

from cachemeter_client.check.request import Ids, Request
from cachemeter_client.check.texts import is_within

# Among more than this, a request is given the benefit of the doubt.
MOST_CANDIDATES = 50


class Turn(NamedTuple):
    """An unbroken run of blocks from the model, or to it."""

    start: int
    end: int
    # The ids of its own content, and of the history up to its end.
    content: int
    history: int


class Sent(NamedTuple):
    request: Request
    last_turn: Turn


class Conversations:
    def __init__(self) -> None:
        self.ids = Ids()
        # Histories that some request has carried on from.
        self.continued: set[int] = set()
        # Each request, under every key that it can be found by.
        self.index: defaultdict[Hashable, list[Sent]] = defaultdict(list)

    def turns_of(self, request: Request) -> list[Turn]:
        """The last is the new input. A reply that the request begins for the model is left out."""
        turns, history = [], 0
        indexes = range(request.messages_start, len(request.blocks))
        for _, run in groupby(indexes, lambda index: request.blocks[index].is_reply):
            members = list(run)
            start, end = members[0], members[-1] + 1
            content = self.ids[tuple(request.contents[start:end])]
            history = self.ids["history", history, content]
            turns.append(Turn(start, end, content, history))
        if turns and request.blocks[-1].is_reply:
            turns.pop()
        return turns

    def remember(self, request: Request, turns: list[Turn]) -> None:
        if not turns:
            return
        keys: list[Hashable] = [("history", turns[-1].history), ("last turn", turns[-1].content)]
        if len(turns) == 1:
            keys += ["opening", ("first block", request.contents[turns[0].start])]
        else:
            keys += [("before last turn", turns[-2].history), ("last reply", turns[-2].content)]
        for key in keys:
            self.index[key].append(Sent(request, turns[-1]))
        self.continued.update(turn.history for turn in turns[:-1])

    def with_same_history(self, turns: list[Turn]) -> list[Request]:
        same = self.index.get(("history", turns[-1].history), []) if turns else []
        return [sent.request for sent in same[-MOST_CANDIDATES:]]

    def predecessors(self, request: Request, turns: list[Turn]) -> list[Request]:
        """None for a request that starts a conversation, or that branches off where no request ended."""
        if len(turns) < 3:
            return []
        found = self.extended_by(turns)
        if not found and turns[-3].history not in self.continued:
            found = self.with_last_turn_changed(request, turns) or self.with_history_changed(request, turns)
        if len(found) > MOST_CANDIDATES:
            return []
        return [sent.request for sent in found] + self.with_same_history(turns)

    def extended_by(self, turns: list[Turn]) -> list[Sent]:
        """Those that end just before the last reply, or further back if nothing else has carried on from them."""
        found = self.index.get(("history", turns[-3].history))
        return found or self.first_among_new(turns, lambda turn: ("history", turn.history))

    def with_last_turn_changed(self, request: Request, turns: list[Turn]) -> list[Sent]:
        """Those that differ only in the turn that has now been answered, as with context that lasts for one turn."""
        if len(turns) > 3:
            found = self.index.get(("before last turn", turns[-4].history), [])
        else:
            found = self.index.get(("first block", request.contents[turns[0].start]), [])
        if len(found) > MOST_CANDIDATES:
            return found
        return [sent for sent in found if sent.last_turn.history not in self.continued]

    def with_history_changed(self, request: Request, turns: list[Turn]) -> list[Sent]:
        """Those whose last turn comes again here, after another history."""
        answered = text_of(request, turns[-3])
        if len(turns) == 3 and self.ending_like(answered, "opening"):
            return []
        found = self.first_among_new(turns, lambda turn: ("last turn", turn.content))
        if not found and len(turns) > 3:
            found = self.ending_like(answered, ("last reply", turns[-4].content))
        return found or self.index.get(("last turn", turns[-1].content), [])

    def first_among_new(self, turns: list[Turn], key_of: Callable[[Turn], Hashable]) -> list[Sent]:
        """Looks from the turn that was answered last, back to where the history is known."""
        for turn in reversed(turns[:-2]):
            if turn.history in self.continued:
                break
            if found := self.index.get(key_of(turn)):
                return found
        return []

    def ending_like(self, text: str, key: Hashable) -> list[Sent]:
        recent = self.index.get(key, [])[-MOST_CANDIDATES:]
        return [sent for sent in recent if is_within(text, text_of(sent.request, sent.last_turn))]


def text_of(request: Request, turn: Turn) -> str:
    return "".join(block.text for block in request.blocks[turn.start : turn.end])
