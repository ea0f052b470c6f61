"""Gemini's generateContent, also on Vertex. The model caches by itself, and bills no writes."""

from uuid import uuid4

from tests.conformance.protocols import ANSWER, objects
from tests.conformance.scenario import GEMINI, NEWER_GEMINI, charge_for

REQUEST_ID_HEADER = None


def charge(path, request):
    [model] = [model for model in (GEMINI, NEWER_GEMINI) if f"/{model}:" in path]
    step = sum("functionResponse" in found or "function_response" in found for found in objects(request))
    regional = "/locations/" in path and "/locations/global/" not in path
    result = charge_for(model, step, None, regional=regional)
    result.id = uuid4().hex[:22]
    return result


def reply(charge, tool):
    part = {"text": ANSWER}
    if tool:
        part = {"functionCall": {"name": tool, "args": {}}, "thoughtSignature": "c2lnbmVk"}
    usage = {
        "promptTokenCount": charge.prompt,
        "candidatesTokenCount": charge.output - charge.thinking,
        "thoughtsTokenCount": charge.thinking,
        "totalTokenCount": charge.prompt + charge.output,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": charge.prompt}],
    }
    if charge.read:  # a count of zero is left out
        usage["cachedContentTokenCount"] = charge.read
        usage["cacheTokensDetails"] = [{"modality": "TEXT", "tokenCount": charge.read}]
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": charge.model, "responseId": charge.id}


def events(charge, tool):
    """Each chunk's usage replaces the one before it."""
    whole = reply(charge, tool)
    candidate = {"content": {"role": "model", "parts": [{"text": "Let me see. "}]}, "index": 0}
    so_far = {"promptTokenCount": charge.prompt, "candidatesTokenCount": 4, "thoughtsTokenCount": charge.thinking}
    so_far["totalTokenCount"] = sum(so_far.values())
    yield whole | {"candidates": [candidate], "usageMetadata": so_far}
    yield whole
