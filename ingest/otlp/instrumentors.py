"""Where an instrumentor's counts do not mean what the conventions say. Each is known by its scope's name."""

import re

from cachemeter_client.model_caches import GPT_THAT_BILLS_WRITES
from ingest.values import Json

CACHES = re.compile(r"claude|nova|gemini|gpt-(?!oss)|\bo[134]\b|deepseek|grok")
BILLS_WRITES = re.compile(rf"claude|nova|{GPT_THAT_BILLS_WRITES}")

LEAVE_OUT_ZEROS = (
    "openinference.instrumentation.anthropic",
    "openinference.instrumentation.google_genai",
    "openinference.instrumentation.langchain",
    "opentelemetry.instrumentation.google_genai",
    "opentelemetry.instrumentation.google_generativeai",
    "pydantic-ai",
)


def leaves_out_zero_reads(scope: str, model: str) -> bool:
    """A framework also serves models that report no cache, whose silence is not a zero."""
    return scope in LEAVE_OUT_ZEROS and bool(CACHES.search(model))


def leaves_out_zero_writes(scope: str, model: str) -> bool:
    if scope == "openinference.instrumentation.langchain":
        return "claude" in model  # it misses the writes of OpenAI Chat
    return scope in LEAVE_OUT_ZEROS and bool(BILLS_WRITES.search(model))


def sends_zero_for_writes(scope: str, model: str) -> bool:
    """LangChain moves Claude's writes to their TTL's count, where OpenLLMetry does not look."""
    return scope == "opentelemetry.instrumentation.langchain" and "claude" in model


def leaves_cache_out_of_input(scope: str, found: Json) -> bool:
    if found.get("ai.model.provider") == "amazon-bedrock":
        return is_ai_sdk_5(found)
    return scope == "opentelemetry.instrumentation.bedrock"


def is_ai_sdk_5(found: Json) -> bool:
    if "ai.operationId" not in found or "ai.usage.inputTokenDetails.noCacheTokens" in found:
        return False
    return not re.search(r"\bai/[6-9]", str(found.get("ai.request.headers.user-agent")))


def never_sends_reads(found: Json) -> bool:
    """The AI SDK 5's `generateText`, whose writes are only in the provider's metadata."""
    return "ai.usage.promptTokens" in found
