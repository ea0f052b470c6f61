"""What a record says about its bill: who sent it, at which tier, and for how much."""

import re

from ingest.formats.openai_extras import openrouter_bill
from ingest.formats.usage import Usage, add_modifiers, count_stored_as_read
from ingest.values import Fields, dig

PRICED_TIERS = ("batch", "flex", "priority", "fast", "ultrafast")
ID_PREFIXES = {"msg_bdrk_": "bedrock", "msg_vrtx_": "vertex", "gen-": "openrouter"}
ID_PREFIX = re.compile("|".join(ID_PREFIXES))


def is_batch_result(record: Fields) -> bool:
    envelope = dig(record.data, "result", "message") or dig(record.data, "response", "body")
    return "custom_id" in record and bool(envelope)


def settle(usage: Usage, call_id: str | None, model: str, block: Fields, record: Fields, response: Fields) -> None:
    """Completes `usage` from the rest of the record. `response` is the record itself if it holds none."""
    metadata = response.child("response_metadata")  # LangChain keeps the provider's own block here
    if isinstance(metadata.data.get("usage"), dict):
        add_modifiers(usage, metadata.child("usage"))
    if isinstance(output := response.data.get("output"), list):
        usage.searches = usage.searches or sum(dig(item, "type") == "web_search_call" for item in output) or None
    usage.region = record.text("region") or usage.region

    usage.provider = provider_of(call_id, model, record, response) or usage.provider
    if usage.provider == "openrouter" and "cost" in block:
        openrouter_bill(usage, block)
    if usage.provider == "openrouter" and "gemini" in model and usage.tokens.read == usage.tokens.write > 0:
        count_stored_as_read(usage)

    stated = [record.text("service_tier"), usage.tier, response.text("service_tier"), metadata.text("service_tier")]
    stated += [dig(response.data, "serviceTier", "type"), "batch" if is_batch_result(record) else None]
    usage.tier = next((tier.lower() for tier in stated if isinstance(tier, str) and tier.lower() in PRICED_TIERS), None)


def provider_by_id(call_id: str | None) -> str | None:
    found = ID_PREFIX.match(call_id or "")
    return ID_PREFIXES[found[0]] if found else None


def provider_of(call_id: str | None, model: str, record: Fields, response: Fields) -> str | None:
    by_id = provider_by_id(call_id)
    if by_id == "openrouter" and "/" not in model:
        by_id = None
    # In OpenRouter's own response, `provider` names the upstream host.
    if by_id == "openrouter" and record is response:
        return by_id
    return (record.text("provider") or "").lower() or by_id
