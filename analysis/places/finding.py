from msgspec.structs import replace

from analysis.outcomes.changes import has_history_changed
from analysis.outcomes.kinds import Basis, Verdict
from analysis.places.place import Place
from analysis.places.runs import first_changed, length_of, runs_of, tokens_of
from analysis.places.tools import changed_tools
from ingest.call import Call, Segment


def can_be_placed(call: Call, verdict: Verdict) -> bool:
    """Whether it is worth loading the call that this one was compared with."""
    if verdict.changed == "history" and verdict.basis != Basis.THREAD:
        return False  # that call was another thread's
    return bool(call.scheme and verdict.previous_pk) and verdict.changed in ("tools", "system", "memory", "history")


def places_of(part: str, earlier: Call, later: Call) -> list[Place]:
    """Empty if the fingerprints cannot tell, as when only the provider saw the change."""
    before, now = segment_named(part, earlier), segment_named(part, later)
    if earlier.scheme != later.scheme or any(segment and not segment.blocks for segment in (before, now)):
        return []
    if before and now and before.hash == now.hash:
        return []
    if part == "tools":
        return changed_tools(before, now)
    if part == "history" and not (before and now and has_history_changed(before, now)):
        return []
    place = first_changed(runs_of(before), runs_of(now))
    if place is None:
        return []
    return [counted_from_the_system_prompt(place, later) if part == "memory" else place]


def segment_named(name: str, call: Call) -> Segment | None:
    return next((segment for segment in call.segments or () if segment.name == name), None)


def counted_from_the_system_prompt(place: Place, call: Call) -> Place:
    """In the request, memory is further blocks of the system prompt."""
    system = runs_of(segment_named("system", call))
    blocks, tokens = length_of(system), tokens_of(system)
    return replace(
        place,
        position=blocks + place.position,
        last_position=blocks + place.last_position,
        from_token=tokens + (place.from_token or 0),
        to_token=tokens + (place.to_token or 0),
    )
