"""Hooks an Anthropic or OpenAI client at `request`, which every call and stream helper goes through."""

import inspect
import re
from collections.abc import Mapping
from functools import wraps
from typing import Any

from cachemeter_client.counts import field
from cachemeter_client.faults import harmless
from cachemeter_client.hooks import Begin, Hook
from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json

CHAT_PATH = "/chat/completions"
BETA_HEADER = "anthropic-beta"
COMPACT_PATH = "/responses/compact"
FORMS = {"/v1/messages": "messages", CHAT_PATH: "chat", "/responses": "responses", COMPACT_PATH: "responses"}
MODEL_PATHS = (*FORMS, "/completions")
STORED_RESPONSE = re.compile(r"/responses/resp[^/]+(/cancel)?$")
CLOUDS = {"Bedrock": "bedrock", "Vertex": "vertex", "Azure": "azure", "Foundry": "azure"}
HOSTS = {
    "openrouter.ai": "openrouter",
    "api.perplexity.ai": "perplexity",
    "api.groq.com": "groq",
    "api.cerebras.ai": "cerebras",
    "api.together.xyz": "together",
    "api.fireworks.ai": "fireworks",
}


def matches(client: Any) -> bool:
    return hasattr(client, "request") and hasattr(client, "with_options")


def seller(client: Any, body: Json) -> Json:
    """Where the provider is not named here, the server works it out from the model."""
    cloud = next((name for word, name in CLOUDS.items() if word in type(client).__name__), None)
    fields = {"provider": cloud or HOSTS.get(client.base_url.host)}
    if cloud in ("bedrock", "vertex"):  # only the requested id says which region's price applies
        fields |= {"model": body.get("model"), "region": getattr(client, "region", None)}
    return fields


def instrument(client: Any, hook: Hook) -> None:
    # From the class, so that wrapping twice replaces the hook and does not record twice.
    request, copy = (getattr(type(client), name).__get__(client) for name in ("request", "copy"))

    def observe(options: Any) -> Observation | None:
        begin = hook.begin
        if begin is None:
            return None
        with harmless():
            path = options.url.partition("?")[0]
            if STORED_RESPONSE.search(path) and options.method.lower() != "delete":
                observation = begin({}, seller(client, {}), None)
                observation.is_fetched = True
                return observation
            if options.method.lower() == "post" and path.endswith(MODEL_PATHS):
                return observe_call(begin, options, path)
        return None

    def observe_call(begin: Begin, options: Any, path: str) -> Observation:
        body = {**options.json_data, **(options.extra_json or {})}
        if isinstance(options.headers, Mapping) and isinstance(beta := options.headers.get(BETA_HEADER), str):
            body["extra_headers"] = {BETA_HEADER: beta}  # for a keep-warm call to repeat
        fields = seller(client, body)
        if path.endswith(COMPACT_PATH):  # its response names no model
            fields["model"] = body.get("model")
        observation = begin(body, fields, form_at(path))
        if hook.ask_for_usage and path.endswith(CHAT_PATH) and lacks_usage(body, options.headers):
            add_usage_option(options, body)
            observation.hides_usage = True
        if callable(options.post_parser):
            options.post_parser = observation.watch_parser(options.post_parser)
        return observation

    @wraps(request)
    def recorded(cast_to: Any, options: Any, **more: Any) -> Any:
        observation = observe(options)
        result = request(cast_to, options, **more)
        if observation:
            observation.watch(result)
        return result

    @wraps(request)
    async def recorded_async(cast_to: Any, options: Any, **more: Any) -> Any:
        observation = observe(options)
        result = await request(cast_to, options, **more)
        if observation:
            observation.watch(result)
        return result

    @wraps(copy)
    def recorded_copy(**changes: Any) -> Any:
        instrument(copied := copy(**changes), hook)
        return copied

    client.request = recorded_async if inspect.iscoroutinefunction(request) else recorded
    client.copy = client.with_options = recorded_copy
    client._cachemeter_hook = hook


def form_at(path: str) -> str | None:
    return next((form for ending, form in FORMS.items() if path.endswith(ending)), None)


def lacks_usage(body: Json, headers: Any) -> bool:
    """A chat stream reports usage only if asked. From a raw response we could not hide that chunk."""
    is_raw = isinstance(headers, Mapping) and any(name.lower().endswith("raw-response") for name in headers)
    return body.get("stream") is True and not field(body.get("stream_options"), "include_usage") and not is_raw


def add_usage_option(options: Any, body: Json) -> None:
    given = body.get("stream_options")
    wanted = {**(given if isinstance(given, Mapping) else {}), "include_usage": True}
    options.extra_json = {**(options.extra_json or {}), "stream_options": wanted}
