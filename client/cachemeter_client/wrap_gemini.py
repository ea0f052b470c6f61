"""Hooks a google-genai client below its models, chats and automatic function calling, where each request is sent."""

import re
from collections.abc import AsyncIterator, Iterator
from functools import wraps
from typing import Any

from cachemeter_client.faults import harmless
from cachemeter_client.hooks import Hook
from cachemeter_client.observation import Observation

MODEL_CALL = re.compile(r":(generateContent|streamGenerateContent)\b")
LOCATION = re.compile(r"/locations/([a-z0-9-]+)/")


def matches(client: Any) -> bool:
    return hasattr(getattr(client, "_api_client", None), "_async_request")


def instrument(client: Any, hook: Hook) -> None:
    api = client._api_client  # shared with `client.aio`
    # From the class, so that wrapping twice replaces the hook and does not record twice.
    send, send_async = type(api)._request.__get__(api), type(api)._async_request.__get__(api)

    def observe(request: Any) -> Observation | None:
        with harmless():
            begin = hook.begin
            if begin and MODEL_CALL.search(request.url):
                return begin(request.data, seller(api, request.url), "gemini")
        return None

    @wraps(send)
    def recorded(http_request: Any, *arguments: Any, **options: Any) -> Any:
        observation = observe(http_request)
        response = send(http_request, *arguments, **options)
        if observation:
            watch(observation, response)
        return response

    @wraps(send_async)
    async def recorded_async(http_request: Any, *arguments: Any, **options: Any) -> Any:
        observation = observe(http_request)
        response = await send_async(http_request, *arguments, **options)
        if observation:
            watch(observation, response)
        return response

    api._request, api._async_request = recorded, recorded_async
    api._cachemeter_hook = hook


def seller(api: Any, url: str) -> dict[str, Any]:
    if not api.vertexai:
        return {"provider": "gemini"}
    location = LOCATION.search(url)  # a model's full name can be in another than the client's
    return {"provider": "vertex", "region": location[1] if location else api.location}


def watch(observation: Observation, response: Any) -> None:
    with harmless():
        if isinstance(response.response_stream, list):
            observation.see(response.json)
            observation.finish()
        else:
            watch_stream(observation, response)


def watch_stream(observation: Observation, response: Any) -> None:
    """Each stand-in steps aside when it is called, so that no cycle keeps an abandoned connection open."""

    def segments() -> Iterator[Any]:
        del response.segments, response.async_segments
        return observation.tap(response.segments())

    def async_segments() -> AsyncIterator[Any]:
        del response.segments, response.async_segments
        return observation.tap_async(response.async_segments())

    response.segments, response.async_segments = segments, async_segments
    observation.finish_with(response)
