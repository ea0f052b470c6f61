"""Corrections that several readers make. Each changes a call through `Call.correct`."""

from typing import Any

from cachemeter_client.families import BEDROCK_ID
from ingest.call import Call
from ingest.formats.usage import INPUT_LEAVES_OUT_CACHE, nonzero

COUNTS = ("fresh", "read", "write", "output", "reported", "write_ttl", "split", "parts", "own", "note")


def change(call: Call, **right: Any) -> None:
    """Corrects only the fields that differ."""
    if changed := {name: value for name, value in right.items() if getattr(call, name) != value}:
        call.correct(**changed)


def recount(call: Call, right: Call) -> None:
    change(call, **{name: getattr(right, name) for name in COUNTS})


def is_claude_or_bedrock(model: str) -> bool:
    """Their own input counts leave out the cache."""
    return "claude" in model.lower() or bool(BEDROCK_ID.match(model))


def add_audio(call: Call, prompt: int, cached: int, output: int) -> None:
    """`prompt` includes `cached`, which not every source states."""
    # Audio that does not fit in the fresh tokens must have been read.
    read = min(max(cached, prompt - call.fresh, 0), prompt, call.read)
    audio = {"audio_fresh": prompt - read, "audio_read": read, "audio_output": output}
    change(call, modalities=nonzero(**(call.modalities or {}) | audio))


def settle_left_over(call: Call, total: int) -> None:
    """For Gemini's counts with no thoughts: older SDKs and gateways drop that field, but not its part of the total."""
    left_over = total - call.prompt - call.output
    if left_over > 0 and left_over == call.read:
        call.correct(fresh=call.fresh + left_over)
        call.add_note(INPUT_LEAVES_OUT_CACHE)
    elif left_over > 0:
        call.correct(output=call.output + left_over)


def add_thinking(call: Call, stated_input: int, total: int | None, thinking: int) -> None:
    """For sources that can leave thinking out of their output count. `thinking` is 0 if it is not stated."""
    if total is None:
        if thinking > call.output:
            change(call, output=call.output + thinking)
        return
    cached = call.read + call.write
    if 0 < thinking == cached == total - stated_input - call.output and cached <= stated_input:
        # By chance, the total also fits an input count that leaves out the cache.
        change(call, fresh=stated_input - cached, note=None)
    left_over = total - call.prompt - call.output
    if left_over > 0 and thinking in (0, left_over):
        change(call, output=call.output + left_over)
    elif call.output < thinking < left_over:
        change(call, output=call.output + thinking)
