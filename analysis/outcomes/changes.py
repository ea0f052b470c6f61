"""Names what changed in a prompt, from the provider's diagnostics or from fingerprints."""

from analysis.outcomes.memory import Seen
from ingest.call import Segment

DIAGNOSED = {
    "tools_changed": "tools",
    "system_changed": "system",
    "messages_changed": "history",
    "input_changed": "history",
    "prompt_cache_key_changed": "settings",
    "text_format_changed": "settings",
    "reasoning_effort_changed": "settings",
    "verbosity_changed": "settings",
    "service_tier_changed": "settings",
    # Anthropic also says this when only the speed changed. A real switch is caught before.
    "model_changed": "settings",
}


def first_difference(before: Seen, now: Seen, in_thread: bool) -> str | None:
    if not before.segments or not now.segments or before.scheme != now.scheme:
        return None
    earlier = {segment.name: segment for segment in before.segments}
    later = {segment.name: segment for segment in now.segments}
    ignored = ["history"]
    if is_only_divided_anew(earlier.get("system"), later.get("system")):
        ignored += ["system", "memory"]
    for segment in now.segments:
        is_same = segment.name in earlier and earlier[segment.name].hash == segment.hash
        if not is_same and segment.name not in ignored:
            return segment.name
    for name in earlier:
        if name not in later and name not in ignored:
            return name
    # Different threads have different histories.
    is_comparable = in_thread and "history" in earlier and "history" in later
    return "history" if is_comparable and has_history_changed(earlier["history"], later["history"]) else None


def is_only_divided_anew(before: Segment | None, now: Segment | None) -> bool:
    """A marker has moved within a system prompt whose text is the same."""
    if before is None or now is None or not (before.whole or now.whole):
        return False
    return (before.whole or before.hash) == (now.whole or now.hash)


def has_history_changed(before: Segment, now: Segment) -> bool:
    """A history that only grew is no change."""
    if not now.extends or before.hash in (now.extends, now.hash):
        return False
    if before.count is None or now.count is None or now.count <= before.count:
        return True
    # Otherwise the client had another call in mind, as when it missed some turns.
    return now.extends_count == before.count
