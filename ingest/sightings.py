"""The versions of calls that ingest.identity sorts into groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from ingest.call import Call
from ingest.merge import encode


@dataclass(eq=False)
class Sighting:
    """One version of a call: a record that has just arrived, or one that the call `stored` was made from."""

    call: Call
    request_ids: set[str]
    stored: Call | None = None
    app_from: str | None = None


Group = list[Sighting]


def start_of(sighting: Sighting) -> datetime:
    return sighting.call.started_at


def in_order(sightings: Iterable[Sighting]) -> Group:
    return sorted(sightings, key=lambda sighting: (start_of(sighting), encode(sighting.call)))
