"""Says in words where a prompt changed."""

from analysis.places.place import Change, Place

TOOLS_NAMED = 3
# Positions and sizes are counted within these.
ITEMS = {
    "system": ("block", "the system prompt"),
    "memory": ("block", "the system prompt"),
    "history": ("message", "the history"),
}


def where(part: str, places: list[Place]) -> str:
    """A sentence, about a list that is not empty."""
    words = tools_in_words(places) if part == "tools" else items_in_words(part, places[0])
    return f"{words[0].upper()}{words[1:]}."


def tools_in_words(places: list[Place]) -> str:
    clauses = [tool_in_words(place) for place in places[:TOOLS_NAMED]]
    if more := len(places[TOOLS_NAMED:]):
        clauses.append("and there is 1 more change" if more == 1 else f"and there are {more:,} more changes")
    return "; ".join(clauses)


def every_change(places: list[Place]) -> list[str]:
    """If there are more than `where` names, which only tools can have."""
    return [tool_in_words(place) for place in places] if len(places) > TOOLS_NAMED else []


def tool_in_words(place: Place) -> str:
    name = f" (“{place.name}”)" if place.name else ""
    if place.change == Change.MOVED:
        return f"tool {place.moved_from}{name} was moved to position {place.position}"
    if place.change == Change.REMOVED:
        return f"the former tool {place.position}{name} was removed"
    return f"tool {place.position}{name} was {place.change}"


def items_in_words(part: str, place: Place) -> str:
    noun, whole = ITEMS[part]
    items, verb = f"{noun} {place.position:,}", "was"
    if place.last_position > place.position:
        items, verb = f"{noun}s {place.position:,} to {place.last_position:,}", "were"
    if place.change == Change.EDITED:
        return f"the first difference is in {items}, {distance(place, whole)}"
    return f"{items} {verb} {place.change}, {distance(place, whole)}"


def distance(place: Place, whole: str) -> str:
    start, end = roughly(place.from_token or 0), roughly(place.to_token or 0)
    if not end:
        return f"at the start of {whole}"
    if not start:
        return f"within about the first {end:,} tokens of {whole}"
    tokens = f"{start:,}" if start == end else f"{start:,} to {end:,}"
    return f"about {tokens} tokens into {whole}"


def roughly(tokens: int) -> int:
    """The sizes are estimates."""
    return round(tokens, -1 if tokens < 1000 else -2)
