"""Reads what LiteLLM hands to a callback: its details of a call, and at the end its standard logging payload."""

import hashlib
import json
import re
from typing import Any

from cachemeter_client.counts import field
from cachemeter_client.prompt import Json

# Others have no prompt to cache, or only manage objects at the provider.
MODEL_CALLS = re.compile(r"completion|^a?responses$|compact_responses|messages$|generate_content|pass_?through")
VERTEX_LOCATION = re.compile(r"/locations/([a-z0-9-]{1,40})/|//([a-z0-9-]{1,40})-aiplatform\.")
BEDROCK_REGION = re.compile(r"//bedrock-runtime[a-z-]*\.([a-z0-9-]{1,40})\.")
ANTHROPIC_PATH = re.compile(r"/messages\b|awPredict\b")
REQUEST_ID_HEADERS = ("llm_provider-x-amzn-requestid", "llm_provider-request-id", "llm_provider-x-request-id")
# All that marks a `mock_response`: the keys that LiteLLM logs before and after it.
MOCK_KEYS = ("mock-key", "my-secret-key")
# The server's limits. Behind a gateway, one app's odd label must not cost its calls.
MOST_TAGS, LONGEST_TAG_KEY, LONGEST_TEXT = 20, 64, 256


def is_model_call(details: Json) -> bool:
    is_mocked = details.get("api_key") in MOCK_KEYS and not details.get("litellm_params", {}).get("api_base")
    return bool(MODEL_CALLS.search(str(details.get("call_type")))) and not is_mocked


def request_sent(details: Json) -> tuple[Json, str]:
    """The body and the URL. Some providers' bodies are text already, because they are signed."""
    arguments = details.get("additional_args") or {}
    body = arguments.get("complete_input_dict") or {}
    if isinstance(body, str | bytes):
        body = json.loads(body)
    return {**body, **(body.get("extra_body") or {})}, str(arguments.get("api_base"))


def form_at(url: str, body: Json) -> str | None:
    if "/converse" in url:
        return "converse"
    if "messages" not in body:
        return None  # the body's keys then tell
    if ANTHROPIC_PATH.search(url) or "anthropic_version" in body:
        return "messages"
    return "chat"


def is_usage_withheld(details: Json, body: Json) -> bool:
    """OpenAI's Chat streams report usage only if asked. LiteLLM then estimates it, with no cache counts."""
    is_chat_stream = "messages" in body and body.get("stream") is True
    is_asked = field(body.get("stream_options"), "include_usage")
    return is_chat_stream and not is_asked and details.get("custom_llm_provider") in ("openai", "azure")


def has_begun_to_answer(details: Json) -> bool:
    return details.get("completion_start_time") is not None


def metadata_of(details: Json) -> Json:
    """On routes where `metadata` is the provider's own field, LiteLLM keeps its own under another name."""
    parameters = details.get("litellm_params") or {}
    own = {**(parameters.get("metadata") or {}), **(parameters.get("litellm_metadata") or {})}
    return {**own, **(own.get("requester_metadata") or {})}


def given_fields(details: Json) -> Json:
    """What the request says of itself."""
    metadata = metadata_of(details)
    fields = {name: label(metadata.get(name)) for name in ("app", "conversation", "agent", "release")}
    if not fields["conversation"] and not metadata.get("litellm_session_id_generated"):
        fields["conversation"] = label(metadata.get("session_id"))
    return fields


def implied_fields(details: Json, url: str) -> Json:
    """What holds unless the request or the meter says otherwise."""
    metadata = metadata_of(details)
    team = label(metadata.get("user_api_key_team_alias"))
    is_proxied = "user_api_key_end_user_id" in metadata
    return {
        "app": label(metadata.get("user_api_key_alias")) or team,
        "user": label(metadata["user_api_key_end_user_id"] if is_proxied else details.get("user")),
        "tags": {"team": team} if team else None,
        "region": region_at(url),
    }


def region_at(url: str) -> str | None:
    if vertex := VERTEX_LOCATION.search(url):
        return vertex[1] or vertex[2]
    bedrock = BEDROCK_REGION.search(url)
    return bedrock[1] if bedrock else None


def label(value: Any) -> str | None:
    return str(value)[:LONGEST_TEXT] if type(value) in (str, int) else None


def usage_of(payload: Json) -> Json:
    usage = field(payload.get("metadata"), "usage_object") or field(payload.get("hidden_params"), "usage_object")
    return dict(usage or {})


def has_prompt(usage: Json) -> bool:
    return bool(usage.get("prompt_tokens") or usage.get("input_tokens"))


def complete_fields(fields: Json, payload: Json) -> None:
    fields["tags"] = with_request_tags(fields.get("tags") or {}, payload)
    for name, value in billing_fields(payload).items():
        fields[name] = fields.get(name) or value


def billing_fields(payload: Json) -> Json:
    provider, response = payload.get("custom_llm_provider"), payload.get("response")
    headers = field(payload.get("hidden_params"), "additional_headers") or {}
    return {
        "id": call_id(payload["id"]),
        "request_id": next((headers[name] for name in REQUEST_ID_HEADERS if name in headers), None),
        "provider": provider,
        "model": payload["model"].removeprefix(f"{provider}/"),
        "service_tier": field(response, "service_tier") or field(payload.get("model_parameters"), "service_tier"),
    }


def call_id(given: str) -> str:
    """The server uses this for LiteLLM's own callback too, so that a call that comes both ways counts once."""
    if len(given) <= LONGEST_TEXT:
        return given
    return "litellm-" + hashlib.sha256(given.encode(errors="replace")).hexdigest()


def with_request_tags(tags: Json, payload: Json) -> Json | None:
    joined = dict(tags)
    given = payload.get("request_tags")
    for tag in given if isinstance(given, list) else ():
        key, colon, value = str(tag).partition(":")
        is_litellms_own = key == "User-Agent"
        if 0 < len(key) <= LONGEST_TAG_KEY and not is_litellms_own and len(joined) < MOST_TAGS:
            joined[key] = label(value.strip()) if colon else "true"
    return joined or None


def milliseconds_until(moment: float | None, start: Any) -> int | None:
    if moment is None or not isinstance(start, float):
        return None
    return max(round((moment - start) * 1000), 0)
