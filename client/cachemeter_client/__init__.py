"""Records LLM token usage in Cachemeter. No prompt text leaves the process."""

from typing import TYPE_CHECKING, Any

from cachemeter_client.markers import with_cache_markers
from cachemeter_client.prefix_check import assert_same_prefix, first_difference, unstable_content

if TYPE_CHECKING:
    from cachemeter_client.meter import Meter

__all__ = ["Meter", "assert_same_prefix", "first_difference", "unstable_content", "with_cache_markers"]


def __getattr__(name: str) -> Any:
    """Meter loads on first use. The commands in this package have no need of it, and it would double their start."""
    if name != "Meter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cachemeter_client.meter import Meter

    return Meter
