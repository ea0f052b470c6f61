"""Repeats of one call become one call, the same whatever their order.

Each group of fields is taken from the best version that has it. A merged call keeps the versions
that supplied something or named it anew, so a later repeat is ranked against them and not against their mixture.
"""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from cachemeter_client.families import family
from ingest.call import DEFAULT_APP, MAX_TAGS, NEVER_STORED, Call, Reported
from ingest.telemetry import is_telemetry, names_nobody

MOST_NAMES = 10
FAR_APART = timedelta(hours=1)
NOT_SENT: dict[str, Any] = dict.fromkeys(("pk", "shares_id", "shares_request_id", *NEVER_STORED))
Rank = Callable[[Call], Any]
encode = msgspec.json.Encoder(order="deterministic").encode


def earliest(call: Call) -> Any:
    return call.started_at


def best_named(call: Call) -> Any:
    """A coding agent's log knows the folder, and each subagent's id and name. Its telemetry may know none of them."""
    return is_telemetry(call), call.started_at


def surest_user(call: Call) -> Any:
    """A coding agent's telemetry knows who is signed in."""
    return names_nobody(call), not is_telemetry(call), call.started_at


def largest_output(call: Call) -> Any:
    return -call.output


def best_counts(call: Call) -> Any:
    return call.reported == Reported.NOTHING, -call.output, -call.reported, not call.parts, -call.prompt, not call.note


def best_model(call: Call) -> Any:
    """A coding agent's telemetry names the model that was asked for, and its log the one that answered."""
    return is_telemetry(call), best_counts(call)


GROUPS: list[tuple[Rank, tuple[str, ...]]] = [
    (best_model, ("model",)),
    (best_counts, ("fresh", "read", "write", "reported", "parts", "own", "note")),
    (largest_output, ("output",)),
    (largest_output, ("write_ttl", "split")),
    (largest_output, ("miss_reason", "missed_tokens")),
    *((largest_output, (name,)) for name in ("modalities", "searches", "provider", "tier", "region", "host")),
    *((largest_output, (name,)) for name in ("search_context", "source")),
    *((largest_output, (name,)) for name in ("billed_usd", "duration_ms", "first_token_ms")),
    (best_named, ("conversation", "agent")),
    (earliest, ("started_at", "undated")),
    *((best_named, (name,)) for name in ("id", "request_id", "app", "release", "coding_agent")),
    (surest_user, ("user",)),
    *((earliest, (name,)) for name in ("ttl", "kind", "compacted", "segments")),
]


def versions_of(call: Call) -> list[Call]:
    """As they were sent, without what storing them added."""
    return call.versions or [replace(call, **NOT_SENT)]


def merge(calls: Iterable[Call]) -> Call:
    distinct = {}
    for call in calls:
        distinct.update({encode(version): version for version in versions_of(call)})
    versions = [distinct[key] for key in sorted(distinct)]  # so that ties fall the same way every time
    if len(versions) == 1:
        return versions[0]
    chosen: dict[str, Any] = {}
    suppliers = set()
    for rank, names in GROUPS:
        having = [(rank(version), index) for index, version in enumerate(versions) if has(version, names)]
        if having:
            suppliers.add(index := min(having)[1])
            chosen |= {name: getattr(versions[index], name) for name in names}
    tags, taggers = joined_tags(versions)
    kept = [versions[index] for index in sorted(suppliers | taggers | name_bearers(versions))]
    merged = Call(**chosen, tags=tags or None, versions=kept if len(kept) > 1 else None)
    if merged.split and sum(merged.split.values()) > merged.write:
        merged.split = None  # it described another version's writes
    return merged


def joined_tags(versions: list[Call]) -> tuple[dict[str, str], set[int]]:
    """Each tag from the first version that has it, up to the limit of a record; and those versions."""
    tags: dict[str, str] = {}
    suppliers = set()
    for index, version in sorted(enumerate(versions), key=lambda item: best_named(item[1])):
        for key, value in sorted((version.tags or {}).items()):
            if key not in tags and len(tags) < MAX_TAGS:
                tags[key] = value
                suppliers.add(index)
    return dict(sorted(tags.items())), suppliers


def name_bearers(versions: list[Call]) -> set[int]:
    """One version for each way in which the call was named. A later record may show them to be two calls."""
    first: dict[tuple[Any, ...], int] = {}
    for index, version in enumerate(versions):
        hour = None if version.undated else version.started_at.replace(minute=0, second=0, microsecond=0)
        first.setdefault((version.id, version.request_id, version.source, version.model, version.prompt, hour), index)
    return set(islice(first.values(), MOST_NAMES))


def has(call: Call, names: tuple[str, ...]) -> bool:
    if names == ("app",):
        return call.app != DEFAULT_APP
    return any(getattr(call, name) is not None for name in names)


@lru_cache(maxsize=1000)
def family_of(model: str) -> str:
    return family(model.lower())


def request_of(call: Call) -> tuple[str, int]:
    """What every route agrees on for one call. Output may be partial, and times may be in the wrong zone."""
    return family_of(call.model), call.prompt


def versions_disagree(call: Call) -> bool:
    """A sign of two calls under one id. An instrumentor may name only a deployment, so its model is not compared."""
    versions = call.versions or []
    if call.parts:  # a coding agent's telemetry leaves out all passes but the call's own
        versions = [version for version in versions if not is_telemetry(version)]
    prompts = {version.prompt for version in versions if version.reported != Reported.NOTHING or not version.source}
    models = {family_of(version.model) for version in versions if not version.source}
    if len(prompts) > 1 or len(models) > 1:
        return True
    # A true repeat can be dated wrongly, but then has the same output, and seldom a row's number for its id.
    times = [version.started_at for version in versions if not version.undated]
    if not times or max(times) - min(times) <= FAR_APART:
        return False
    return (call.id or "").isdecimal() or len({version.output for version in versions}) > 1


def same_figures(one: Call, other: Call) -> bool:
    if versions_disagree(one) != versions_disagree(other):
        return False
    return replace(one, versions=None, pk=None) == replace(other, versions=None, pk=None)
