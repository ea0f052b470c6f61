"""Records LLM token usage in Cachemeter. No prompt text leaves the process."""

from typing import TYPE_CHECKING, Any

from cachemeter_client.markers import with_cache_markers
from cachemeter_client.prefix_check import assert_same_prefix, first_difference, unstable_content

if TYPE_CHECKING:
    from cachemeter_client.check import assert_caches, check_requests
    from cachemeter_client.meter import Meter

__all__ = [
    "Meter",
    "assert_caches",
    "assert_same_prefix",
    "check_requests",
    "first_difference",
    "unstable_content",
    "with_cache_markers",
]


def __getattr__(name: str) -> Any:
    """These load on first use. Most commands in this package have no need of them, and would start half as fast."""
    if name in ("assert_caches", "check_requests"):
        from cachemeter_client import check

        return getattr(check, name)
    if name != "Meter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cachemeter_client.meter import Meter

    return Meter
