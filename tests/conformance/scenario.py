"""The one scenario, and what its provider bills for it. Nothing here comes from Cachemeter.

A tool loop of three steps: two tool calls, then an answer. Each step reads what the last one cached,
and caches more. Every count is large enough that losing it costs over a cent.
"""

from dataclasses import dataclass, field
from decimal import Decimal

# For each step: the prompt's cacheable prefix, the rest of the prompt, and the output.
PREFIX = (80_000, 88_000, 97_000)
TAIL = (4_000, 5_000, 6_000)
VISIBLE = (100, 120, 300)
THINKING = (3_000, 2_000, 4_000)
STEPS = len(PREFIX)

CLAUDE = "claude-sonnet-4-6"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-6"
GPT = "gpt-5.6-sol"
GEMINI = "gemini-3.5-flash"
# Gemini CLI asks for this in place of GEMINI. Its price changes with the date, so only its tokens are compared.
NEWER_GEMINI = "gemini-3.8-flash"

# Published dollars per million tokens, as of December 2026. Writes are listed by their TTL.
RATES = {
    CLAUDE: {"fresh": "3", "read": "0.30", "5m": "3.75", "1h": "6", "output": "15"},
    GPT: {"fresh": "5", "read": "0.50", "30m": "6.25", "12h": "12.50", "output": "30"},
    GEMINI: {"fresh": "1.50", "read": "0.15", "output": "9"},
}
# On Bedrock and Vertex, anywhere but at the global endpoint.
REGIONAL_PREMIUM = Decimal("1.1")


@dataclass
class Charge:
    """One call. The counts are disjoint, but for `thinking`, which is a part of `output`."""

    model: str
    step: int
    fresh: int
    read: int
    write: int
    output: int
    thinking: int
    ttl: str | None
    regional: bool
    id: str = ""
    request_id: str = ""
    streamed: bool = False
    received_at: float = 0
    # The request's body, and the name of its API.
    request: dict = field(default_factory=dict, repr=False)
    form: str = ""

    def miss(self):
        """Nothing could be read, so it is all written again, or billed as plain input."""
        if self.write:
            self.write += self.read
        else:
            self.fresh += self.read
        self.read = 0

    @property
    def prompt(self):
        return self.fresh + self.read + self.write

    @property
    def is_last(self):
        return self.step == STEPS - 1

    @property
    def tokens(self):
        return {"fresh": self.fresh, "read": self.read, "write": self.write, "output": self.output}

    @property
    def usd(self):
        rates = RATES[self.model]
        millionths = sum(Decimal(rates[name]) * self.tokens[name] for name in ("fresh", "read", "output"))
        if self.write:
            millionths += Decimal(rates[self.ttl]) * self.write
        if self.regional:
            millionths *= REGIONAL_PREMIUM
        return millionths / 1_000_000


def charge_for(model, step, ttl, reads=True, regional=False):
    """Without a `ttl`, what is new to the cache is billed as plain input."""
    read = PREFIX[step - 1] if step and reads else 0
    write = PREFIX[step] - read if ttl else 0
    fresh = PREFIX[step] + TAIL[step] - read - write
    return Charge(model, step, fresh, read, write, VISIBLE[step] + THINKING[step], THINKING[step], ttl, regional)
