"""Chooses the hook for a provider's client."""

from typing import Any

from cachemeter_client import wrap_anthropic_openai, wrap_bedrock, wrap_gemini
from cachemeter_client.hooks import Hook

# Each has `matches` and `instrument`, and imports nothing of its SDK.
SDKS = (wrap_anthropic_openai, wrap_gemini, wrap_bedrock)


def instrument(client: Any, hook: Hook) -> None:
    for sdk in SDKS:
        if sdk.matches(client):
            sdk.instrument(client, hook)
            return
    raise TypeError(
        "wrap() takes an Anthropic or OpenAI client, a google-genai client, or boto3's for bedrock-runtime. "
        "For anything else, use record()."
    )


def instrument_for_framework(client: Any) -> None:
    """Leaves alone a client that is hooked already, or of another kind."""
    hooked = client._api_client if wrap_gemini.matches(client) else client
    if not hasattr(hooked, "_cachemeter_hook") and any(sdk.matches(client) for sdk in SDKS):
        instrument(client, Hook(None))
