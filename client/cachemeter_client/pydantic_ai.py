"""A pydantic-ai capability. See docs/integrations.md."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from pydantic_ai.capabilities import AbstractCapability  # type: ignore[import-not-found]
from pydantic_ai.models.wrapper import WrapperModel  # type: ignore[import-not-found]

from cachemeter_client.counts import field
from cachemeter_client.faults import harmless
from cachemeter_client.hooks import FRAMEWORKS_BEGIN
from cachemeter_client.meter import Meter
from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json
from cachemeter_client.pydantic_ai_messages import request_of
from cachemeter_client.wrapping import instrument_for_framework

# Stand-ins for a model, in an app's own tests.
FAKE_PROVIDERS = ("test", "function")


@dataclass
class MeterCapability(AbstractCapability[Any]):  # type: ignore[misc]
    """Records every model request of an agent's runs."""

    meter: Meter

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a meter cannot be written in an agent's spec

    def get_wrapper_model(self, model: Any) -> Any:
        return RecordedModel(model, self.meter)


class RecordedModel(WrapperModel):  # type: ignore[misc]
    def __init__(self, wrapped: Any, meter: Meter) -> None:
        super().__init__(wrapped)
        self.meter = meter

    async def request(self, messages: list[Any], model_settings: Any, model_request_parameters: Any) -> Any:
        request = Request(self.meter, self.wrapped, messages, model_request_parameters)
        with request.through_hooks():
            response = await self.wrapped.request(messages, model_settings, model_request_parameters)
        request.record_if_unseen(response)
        return response

    @asynccontextmanager
    async def request_stream(
        self, messages: list[Any], model_settings: Any, model_request_parameters: Any, run_context: Any = None
    ) -> AsyncIterator[Any]:
        request = Request(self.meter, self.wrapped, messages, model_request_parameters)
        opening = self.wrapped.request_stream(messages, model_settings, model_request_parameters, run_context)
        async with AsyncExitStack() as stack:
            with request.through_hooks():
                stream = await stack.enter_async_context(opening)
            try:
                yield stream
            finally:
                with harmless():
                    request.record_if_unseen(stream.get())


class Request:
    """Recorded by the hook on the provider's SDK where there is one, since that sees the real body and usage."""

    def __init__(self, meter: Meter, model: Any, messages: list[Any], parameters: Any) -> None:
        self.meter, self.model, self.messages, self.parameters = meter, model, messages, parameters
        self.started_at = time.time()
        self.is_seen = False

    @contextmanager
    def through_hooks(self) -> Iterator[None]:
        with harmless("hook a model's client"):
            for model in models_in(self.model):
                instrument_for_framework(getattr(model, "client", None))
        token = FRAMEWORKS_BEGIN.set(self.begin)
        try:
            yield
        finally:
            FRAMEWORKS_BEGIN.reset(token)

    def begin(self, body: Json, seller: Json, form: str | None) -> Observation:
        self.is_seen = True
        defaults = {**seller, "conversation": self.conversation()}
        first, *fallbacks = models_in(self.model)
        if not seller.get("provider") and not fallbacks:
            defaults["provider"] = first.system
        return self.meter._begin(body, defaults, form)

    def conversation(self) -> Any:
        return field(self.messages[-1], "conversation_id") if self.messages else None

    def record_if_unseen(self, response: Any) -> None:
        with harmless():
            provider = response.provider_name or self.model.system
            if not self.is_seen and provider not in FAKE_PROVIDERS:
                self.record(response, provider)

    def record(self, response: Any, provider: str) -> None:
        body: Json = {}
        with harmless("read a prompt"):
            body = request_of(self.messages, self.parameters)
        defaults = {
            "timestamp": self.started_at,
            "conversation": self.conversation(),
            "provider": provider,
            "service_tier": field(response.provider_details, "service_tier"),
            "unfinished": response.state in ("incomplete", "interrupted"),
        }
        observation = self.meter._begin(body, defaults, "pydantic-ai")
        observation.duration_ms = round((time.time() - self.started_at) * 1000)
        if response.usage.input_tokens:
            usage = asdict(response.usage)
            observation.see({"id": response.provider_response_id, "model": response.model_name, "usage": usage})
        observation.finish()


def models_in(model: Any) -> list[Any]:
    """The models that a wrapper or a FallbackModel may call."""
    if isinstance(model, WrapperModel):
        return models_in(model.wrapped)
    found = []
    for inner in getattr(model, "models", ()):
        found += models_in(inner)
    return found or [model]
