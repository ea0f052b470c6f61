"""A LiteLLM callback, for its SDK and its proxy. See docs/integrations.md."""

import json
from functools import cache
from typing import Any

import litellm  # type: ignore[import-not-found]
from litellm.integrations.custom_logger import CustomLogger  # type: ignore[import-not-found]
from litellm.responses.utils import ResponsesAPIRequestUtils  # type: ignore[import-not-found]

from cachemeter_client import litellm_details as details
from cachemeter_client.faults import harmless
from cachemeter_client.meter import Meter
from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json


class OpenCall:
    """Kept among LiteLLM's own details of a call, so that it lives exactly as long as they do."""

    def __init__(self, observation: Observation, is_stream: bool, is_usage_withheld: bool = False) -> None:
        self.observation = observation
        self.may_be_abandoned = is_stream
        self.is_usage_withheld = is_usage_withheld

    def __del__(self) -> None:
        """LiteLLM tells no callback of a stream that the app stops reading."""
        if self.may_be_abandoned:
            self.observation.finish()

    def __deepcopy__(self, _: Any) -> "OpenCall":
        return self


class MeterCallback(CustomLogger):  # type: ignore[misc]
    """Records each model call, with fingerprints of the body that LiteLLM sends to the provider."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter
        # LiteLLM takes two callbacks for one unless an attribute like this differs.
        self.details_key = f"cachemeter_{id(self)}"

    def log_pre_api_call(self, model: Any, messages: Any, kwargs: Json) -> None:
        with harmless():
            if details.is_model_call(kwargs):
                kwargs[self.details_key] = self.begin(kwargs)

    def log_success_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        with harmless():
            if details.is_model_call(kwargs) and kwargs.get("cache_hit") is not True:
                self.finish(kwargs.get(self.details_key) or self.begin_late(kwargs), kwargs)

    def log_failure_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        with harmless():
            if call := kwargs.get(self.details_key):  # a request that was refused cost nothing
                call.may_be_abandoned = details.has_begun_to_answer(kwargs)

    async def async_log_success_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        self.log_success_event(kwargs, response_obj, start_time, end_time)

    async def async_log_failure_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        self.log_failure_event(kwargs, response_obj, start_time, end_time)

    def begin(self, kwargs: Json) -> OpenCall:
        body, url = details.request_sent(kwargs)
        defaults = details.implied_fields(kwargs, url)
        if earlier := kwargs.get(self.details_key):  # this is a retry, or a fallback
            earlier.may_be_abandoned = False
            defaults["conversation"] = earlier.observation.fields.get("conversation")
        observation = self.meter._begin(body, defaults, details.form_at(url, body), details.given_fields(kwargs))
        return OpenCall(observation, bool(kwargs.get("stream")), details.is_usage_withheld(kwargs, body))

    def begin_late(self, kwargs: Json) -> OpenCall:
        """For a call whose request LiteLLM did not show. It has no fingerprints."""
        payload = kwargs["standard_logging_object"]
        defaults = details.implied_fields(kwargs, str(payload.get("api_base")))
        defaults["timestamp"] = payload.get("startTime")
        return OpenCall(self.meter._begin({}, defaults, None, details.given_fields(kwargs)), is_stream=False)

    def finish(self, call: OpenCall, kwargs: Json) -> None:
        observation = call.observation
        with harmless("read LiteLLM's report of a call"):  # which then counts as unmeasured
            payload = kwargs["standard_logging_object"]
            usage = details.usage_of(payload)
            is_estimate = call.is_usage_withheld and not usage.get("prompt_tokens_details")
            if details.has_prompt(usage) and not is_estimate:
                add_result(observation, payload, usage)
                if observation.on_id:
                    observation.on_id(providers_id(kwargs))
        observation.finish()


def add_result(observation: Observation, payload: Json, usage: Json) -> None:
    fields = observation.fields
    details.complete_fields(fields, payload)
    observation.duration_ms = details.milliseconds_until(payload.get("endTime"), fields["timestamp"])
    if payload.get("stream"):
        fields["first_token_ms"] = details.milliseconds_until(payload.get("completionStartTime"), fields["timestamp"])
    observation.see({"usage": usage})


def providers_id(kwargs: Json) -> str:
    """What the next request will name the response by. LiteLLM packs it into an id, which its proxy may encrypt."""
    body = kwargs.get("original_response")
    if isinstance(body, str) and body.startswith("{"):
        return str(json.loads(body).get("id"))
    packed = kwargs["standard_logging_object"]["id"]
    return str(ResponsesAPIRequestUtils.decode_previous_response_id_to_original_previous_response_id(packed))


@cache
def from_environment() -> MeterCallback:
    callback = MeterCallback(Meter())
    # LiteLLM would do this at its first ordinary call, but a pass-through route may come before that.
    litellm.input_callback.append(callback)
    return callback


def __getattr__(name: str) -> MeterCallback:
    """The proxy's config names `cachemeter_client.litellm.callback`. Only that needs the variables to be set."""
    if name != "callback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return from_environment()
