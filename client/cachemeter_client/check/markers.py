"""Faults in a request's markers."""

from cachemeter_client.check.cache import LOOK_BACK, Use, distance, next_mark
from cachemeter_client.check.report import Finding
from cachemeter_client.check.request import Request, last_markable
from cachemeter_client.markers import MOST_MARKERS

TOP_MARKER = "cache_control"


def refusals(request: Request) -> list[Finding]:
    """What the provider answers with an error."""
    if request.model.cache.kind != "marked":
        return []
    markers = [(block.place, ttl) for block in request.blocks for ttl in block.ttls]
    if request.top_ttl:
        markers.append((TOP_MARKER, request.top_ttl))
    findings = []
    if len(markers) > MOST_MARKERS:
        problem = f"the request has {len(markers)} markers, and the provider refuses more than {MOST_MARKERS}."
        findings.append(Finding(request.number, "too_many_markers", markers[MOST_MARKERS][0], problem))
    if finding := wrong_ttl(request, markers):
        findings.append(finding)
    return findings


def wrong_ttl(request: Request, markers: list[tuple[str, str]]) -> Finding | None:
    first_short = None
    for place, ttl in markers:
        if ttl == "1h" and first_short:
            problem = f"this 1h marker follows the 5m one on {first_short}, which the provider refuses."
            return Finding(request.number, "ttl_order", place, problem)
        if ttl == "5m":
            first_short = first_short or place
    end = last_markable(request.blocks)
    if request.top_ttl and end and any(ttl != request.top_ttl for ttl in request.blocks[end - 1].ttls):
        place = request.blocks[end - 1].place
        problem = f"this marker lands on {place}, whose own has another TTL, which the provider refuses."
        return Finding(request.number, "ttl_order", TOP_MARKER, problem)
    return None


def no_marker(request: Request) -> Finding:
    name = "prompt_cache_breakpoint"
    if request.model.cache.kind == "marked":
        name = "cachePoint" if request.form == "converse" else "cache_control"
    place = request.blocks[request.messages_start - 1].place
    return Finding(request.number, "no_marker", place, f"the request has no marker ({name}), so nothing is cached.")


def under_minimum(request: Request, end: int, subject: str) -> Finding:
    place = request.blocks[max(end - 1, 0)].place
    minimum = request.model.cache.minimum
    problem = f"{subject} has about {request.sizes[end]:,} tokens, under the model's minimum of {minimum:,}."
    return Finding(request.number, "under_minimum", place, problem)


def out_of_reach(request: Request, use: Use) -> Finding:
    mark = next_mark(request, use.entry_end)
    problem = (
        f"the cached prefix ends at {request.blocks[use.entry_end - 1].place}, "
        f"{distance(request, use.entry_end, mark)} blocks before this marker. "
        f"A marker's look-back is {LOOK_BACK} blocks, its own included."
    )
    return Finding(request.number, "out_of_reach", request.blocks[mark - 1].place, problem)


def prefix_not_marked(request: Request, use: Use) -> Finding:
    problem = (
        f"an earlier request began with the same {request.sizes[use.shared_end]:,} tokens or so, "
        "but had no marker where they end, so they are written again."
    )
    return Finding(request.number, "prefix_not_marked", request.blocks[use.shared_end - 1].place, problem)
