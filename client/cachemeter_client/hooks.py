"""What the hooks on the providers' SDKs share."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json

# Takes the request's body, what the client tells of the call, and the body's form if that is known.
Begin = Callable[[Json, Json, str | None], Observation]

# Set by a framework's integration around one request. Agents with different meters often share one client.
FRAMEWORKS_BEGIN: ContextVar[Begin | None] = ContextVar("cachemeter_framework", default=None)


@dataclass
class Hook:
    """Who a hooked client reports to."""

    # None for a client that only a framework's integration has hooked. Its other calls are not recorded.
    meters_begin: Begin | None
    ask_for_usage: bool = False

    @property
    def begin(self) -> Begin | None:
        return FRAMEWORKS_BEGIN.get() or self.meters_begin
