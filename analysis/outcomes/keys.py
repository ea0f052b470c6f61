"""The keys of the entries that an app's calls share. A prefix is named by its size, or by its fingerprints."""

from analysis.outcomes.memory import Key
from analysis.outcomes.turn import Turn

# Cached sizes this close are one prompt with a timestamp in it.
NEAR = 10


def app_key(turn: Turn) -> Key:
    return "app", turn.call.app, turn.seen.model


def root_key(turn: Turn) -> Key:
    """Of whatever prefix the app's threads share, while its size is not known. Subagents have prompts of their own."""
    return "root", turn.call.app, turn.seen.model, turn.call.agent and "subagent"


def starts_key(turn: Turn) -> Key:
    return "starts", *root_key(turn)[1:]


def size_key(turn: Turn, size: int) -> Key:
    return "size", turn.call.app, turn.seen.model, size // NEAR


def near_keys(turn: Turn) -> list[Key]:
    return [size_key(turn, turn.seen.cached + step) for step in (0, -NEAR, NEAR)]


def fingerprint_key(turn: Turn) -> Key | None:
    """Has no app in it, because providers share a cache across a workspace."""
    if not turn.seen.segments:
        return None
    fixed = [f"{segment.name}:{segment.hash}" for segment in turn.seen.fixed_segments]
    return turn.in_scheme("fingerprint", turn.seen.model, *fixed) if fixed else None
