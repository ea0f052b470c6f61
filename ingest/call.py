"""One model call, as plain data. Every reader produces this, and the calls table stores it."""

from datetime import datetime
from decimal import Decimal
from enum import IntEnum
from typing import Any

from msgspec import Struct

DEFAULT_APP = "default"
MAX_TAGS = 20
MAX_TAG_KEY = 64
MAX_SEGMENTS = 16
TTL_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43200}
# Where an import took a call's app from: the user's choice, or the working directory of an agent's log.
FROM_OPTION, FROM_FOLDER = APP_ORIGINS = ("option", "folder")
NEVER_STORED = ("misread", "once_refused", "app_from")
MODALITIES = ("audio_fresh", "audio_read", "audio_output", "image_output")


class Reported(IntEnum):
    """Which cache counts the source gave. One that it left out is not known to be zero."""

    NOTHING = 0
    READS = 1
    READS_AND_WRITES = 2


class Tokens(Struct, omit_defaults=True, gc=False):
    """Disjoint counts. `split` holds the part of `write` whose TTL is stated."""

    fresh: int = 0
    read: int = 0
    write: int = 0
    output: int = 0
    split: dict[str, int] | None = None
    model: str | None = None


class Segment(Struct, omit_defaults=True, gc=False):
    """The fingerprint of one part of a prompt. See docs/fingerprints.md."""

    name: str
    hash: str
    tokens: int | None = None
    extends: str | None = None
    # The version, form and key that made it, which all of a call's segments share. The fields below need one.
    scheme: str | None = None
    # The hash of all system blocks, wherever the markers are.
    whole: str | None = None
    # The history's messages, and how many of them `extends` is of.
    count: int | None = None
    extends_count: int | None = None
    blocks: str | None = None
    names: list[str] | None = None


class Call(Struct, omit_defaults=True, gc=False):
    started_at: datetime
    model: str
    # Billed totals, over all parts.
    fresh: int = 0
    read: int = 0
    write: int = 0
    output: int = 0
    reported: int = Reported.READS_AND_WRITES.value
    # The stated TTL of all writes; or, if they differ, how many were written for each.
    write_ttl: str | None = None
    split: dict[str, int] | None = None
    # A call with several passes: what each billed, and the size of the call's own prompt.
    parts: list[Tokens] | None = None
    own: Tokens | None = None
    modalities: dict[str, int] | None = None
    searches: int | None = None
    # Perplexity's `low`, `medium` or `high`, which sets its fee for the request.
    search_context: str | None = None
    # How counts that contradicted each other were settled.
    note: str | None = None

    id: str | None = None
    request_id: str | None = None
    app: str = DEFAULT_APP
    conversation: str | None = None
    agent: str | None = None
    release: str | None = None
    tags: dict[str, str] | None = None
    user: str | None = None
    # The instrumentor or gateway that saw the call.
    source: str | None = None
    # The program that wrote the request, such as `claude_code`, where its user cannot change it.
    coding_agent: str | None = None
    # No time was stated, so `started_at` is when the call arrived.
    undated: bool | None = None

    provider: str | None = None
    tier: str | None = None
    region: str | None = None
    # Behind a router, who served the call.
    host: str | None = None
    ttl: str | None = None
    billed_usd: Decimal | None = None

    duration_ms: int | None = None
    first_token_ms: int | None = None
    kind: str | None = None
    compacted: bool | None = None
    miss_reason: str | None = None
    missed_tokens: int | None = None
    segments: list[Segment] | None = None

    # When repeats of the call differed: the ones that its fields came from. See ingest.merge.
    versions: "list[Call] | None" = None
    # Another call was stored under this id first. See ingest.repeats.
    shares_id: bool | None = None
    shares_request_id: bool | None = None
    pk: int | None = None

    # Rows without an id are known by what release 0.2.0 made of them: see ingest.files.reading.
    # These say what it read for the fields that `correct` has changed, and whether it refused the row.
    misread: dict[str, Any] | None = None
    once_refused: bool | None = None
    # One of APP_ORIGINS, if the record did not name its own app. See ingest.apps.
    app_from: str | None = None

    @property
    def prompt(self) -> int:
        return self.fresh + self.read + self.write

    @property
    def scheme(self) -> str | None:
        return self.segments[0].scheme if self.segments else None

    @property
    def tokens(self) -> Tokens:
        split = {self.write_ttl: self.write} if self.write_ttl else self.split
        return Tokens(self.fresh, self.read, self.write, self.output, split)

    def correct(self, **right: Any) -> None:
        """For readers, where 0.2.0 read a field otherwise. Rows without an id are known by what it read."""
        self.misread = {name: getattr(self, name) for name in right} | (self.misread or {})
        for name, value in right.items():
            setattr(self, name, value)

    def add_note(self, sentence: str) -> None:
        self.correct(note=f"{self.note} {sentence}" if self.note else sentence)

    def set_tokens(self, tokens: Tokens) -> None:
        self.fresh, self.read, self.write, self.output = tokens.fresh, tokens.read, tokens.write, tokens.output
        self.state_ttls(tokens.split)

    def state_ttls(self, split: dict[str, int] | None) -> None:
        if split and list(split.values()) == [self.write]:
            self.write_ttl, self.split = next(iter(split)), None
        else:
            self.write_ttl, self.split = None, split


class Stored(Struct):
    """What became of a batch of calls."""

    accepted: int = 0
    duplicates: int = 0
    # By index in the batch, each with its reason.
    refused: dict[int, str] = {}
    # Duplicates that an import would have put in another app than the stored call's.
    kept_app: int = 0
