"""The ranges that calls are grouped into by the tokens in their prompts."""

from bisect import bisect_right
from itertools import pairwise

# Range n ends at edge n, inclusive, as the standard rates do at 200,000 tokens.
EDGES = (1000, 5000, 20_000, 50_000, 100_000, 200_000, 500_000)
NAMES = (
    f"0-{EDGES[0] // 1000}k",
    *(f"{low // 1000}k-{high // 1000}k" for low, high in pairwise(EDGES)),
    f"over-{EDGES[-1] // 1000}k",
)


def names_over(tokens: int) -> tuple[str, ...]:
    """The ranges that hold the prompts over this size."""
    return NAMES[bisect_right(EDGES, tokens) :]
