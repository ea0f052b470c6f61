"""A provider's sums as plain data. Every reader produces these, and the ledger stores them."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum

from msgspec import Struct

from ingest.call import MODALITIES, TTL_SECONDS

# Disjoint, as in a call.
COUNTS = ("fresh", "read", "write", "output")
# The parts of `write` whose TTL is stated.
WRITES_BY_TTL = {ttl: f"write_{ttl}" for ttl in TTL_SECONDS}
AMOUNTS = (*COUNTS, *WRITES_BY_TTL.values(), *MODALITIES, "searches", "requests", "usd")
# What decides the rate.
DETAILS = ("model", "tier", "region", "long_context", "charge")
# The charge that is not named apart.
TOKENS = "tokens"
DAY = timedelta(days=1)
PROVIDER_NAMES = {"anthropic": "Anthropic", "openai": "OpenAI", "openrouter": "OpenRouter"}


class Report(StrEnum):
    """Exports of one report replace each other. Those of different reports stand side by side."""

    USAGE = "usage"
    # OpenAI counts these two apart from its other tokens.
    EMBEDDINGS = "embeddings"
    DECISIONS = "decisions"
    COST = "cost"
    # Tokens and dollars together.
    ACTIVITY = "activity"


class Sums(Struct, gc=False):
    """The fields of `bills.models.Line`, which describes them."""

    start: datetime
    end: datetime
    workspace: str = ""
    group: dict[str, str] | None = None

    model: str = ""
    tier: str = ""
    region: str = ""
    long_context: bool | None = None
    charge: str = ""

    fresh: int = 0
    read: int = 0
    write: int = 0
    output: int = 0
    write_5m: int = 0
    write_30m: int = 0
    write_1h: int = 0
    write_12h: int = 0
    audio_fresh: int = 0
    audio_read: int = 0
    audio_output: int = 0
    image_output: int = 0
    searches: int = 0
    requests: int = 0
    usd: Decimal = Decimal(0)

    @property
    def day(self) -> date:
        return self.start.date()

    @property
    def tokens(self) -> int:
        return self.fresh + self.read + self.write + self.output


@dataclass
class Statement:
    """One export, as it was read. `bills.models.Export` describes the fields."""

    provider: str
    report: Report
    lines: list[Sums]
    workspace_column: str = ""
    workspaces: list[str] = field(default_factory=list)
    has_more: bool = False
    snapshot: str | None = None


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
