"""Hooks Converse and ConverseStream on a boto3 client, through botocore's events."""

from typing import Any

from cachemeter_client.faults import harmless
from cachemeter_client.hooks import Hook
from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json

SERVICE = "bedrock-runtime"
OPERATIONS = ("Converse", "ConverseStream")
# Our key in the dictionary that botocore keeps for each call.
OBSERVATION = "cachemeter_observation"


def matches(client: Any) -> bool:
    return hasattr(client, "converse") and hasattr(getattr(client, "meta", None), "events")


def instrument(client: Any, hook: Hook) -> None:
    region = client.meta.region_name

    def before(params: Json, context: Json, **_: Any) -> None:
        with harmless():
            if begin := hook.begin:
                seller = {"provider": "bedrock", "model": params.get("modelId"), "region": region}
                context[OBSERVATION] = begin(params, seller, "converse")

    for operation in OPERATIONS:
        for event, handler in (("before-parameter-build", before), ("after-call", after)):
            name = f"{event}.{SERVICE}.{operation}"
            # So that wrapping twice replaces the hook, and does not record twice.
            client.meta.events.unregister(name, unique_id=f"cachemeter.{name}")
            client.meta.events.register_last(name, handler, unique_id=f"cachemeter.{name}")
    client._cachemeter_hook = hook


def after(http_response: Any, parsed: Json, context: Json, **_: Any) -> None:
    with harmless():
        observation = context.pop(OBSERVATION, None)
        if observation is None or http_response.status_code >= 300:
            return
        # A response has no id of its own. Bedrock's logs name the call by this one.
        request_id = parsed.get("ResponseMetadata", {}).get("RequestId")
        observation.fields.update(id=request_id, request_id=request_id)
        if "stream" in parsed:
            watch_stream(observation, parsed["stream"])
        else:
            note_routed_model(observation, parsed)
            observation.see(parsed)
            observation.finish()


def note_routed_model(observation: Observation, answer: Json) -> None:
    """A prompt router bills for the model that it chose."""
    if model := answer.get("trace", {}).get("promptRouter", {}).get("invokedModelId"):
        observation.fields["model"] = model


def watch_stream(observation: Observation, stream: Any) -> None:
    """Only the last event, `metadata`, has the usage."""
    parse_event, close = stream._parse_event, stream.close

    def parse_and_watch(raw_event: Any) -> Any:
        try:
            event = parse_event(raw_event)
        except Exception:
            observation.finish()
            raise
        with harmless():
            observation.see_event(event)
            if "metadata" in event:
                note_routed_model(observation, event["metadata"])
                observation.finish()
        return event

    def closing() -> None:
        observation.finish()
        close()

    stream._parse_event, stream.close = parse_and_watch, closing
    observation.finish_with(stream)
