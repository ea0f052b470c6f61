"""The settings that a cache depends on, and the fix for each fault. The JavaScript client has a generated copy."""

from typing import NamedTuple


class Setting(NamedTuple):
    # Its place in the body.
    path: str
    # The first part of the prompt that is lost when it changes.
    reaches: str
    # Whether each conversation may have a value of its own.
    is_per_conversation: bool = False
    # Spellings that mean the same as leaving it out.
    defaults: tuple[str, ...] = ()


CACHE_KEY = "prompt_cache_key"
# Thinking and effort always reach the messages, and on some models all of the prompt.
CLAUDE_SETTINGS = (
    Setting("speed", "system", defaults=('"standard"',)),
    Setting("thinking", "messages"),
    Setting("output_config.effort", "messages"),
    Setting("tool_choice", "messages", True, ('"auto"', '{"type":"auto"}')),
    # As gateways spell them.
    Setting("reasoning", "messages"),
    Setting("reasoning_effort", "messages"),
    # As Converse spells them.
    Setting("additionalModelRequestFields.thinking", "messages"),
    Setting("additionalModelRequestFields.reasoning_config", "messages"),
    Setting("additionalModelRequestFields.output_config.effort", "messages"),
    Setting("toolConfig.toolChoice", "messages", True, ('{"auto":{}}',)),
)
# From the reasons that OpenAI's diagnostics give for a miss. `tool_choice` is not among them.
OPENAI_SETTINGS = (
    Setting(CACHE_KEY, "tools", True),
    Setting("reasoning.effort", "tools"),
    Setting("reasoning_effort", "tools"),
    Setting("text.format", "tools", defaults=('{"type":"text"}',)),
    Setting("response_format", "tools", defaults=('{"type":"text"}',)),
    Setting("text.verbosity", "tools", defaults=('"medium"',)),
    Setting("verbosity", "tools", defaults=('"medium"',)),
)

FIXES = {
    "no_marker": "Put a marker on the last block of the system prompt, and in a conversation on the last message too.",
    "under_minimum": "Put all that stays the same first and cache it together, or use a model with a lower minimum.",
    "too_many_markers": "Take the markers off earlier turns. One on the system prompt and one at the end will do.",
    "ttl_order": "Give the markers one TTL, or put every 1h marker before every 5m one.",
    "out_of_reach": "Keep a marker on the block that the earlier request marked, or add one every 15 blocks.",
    "prefix_not_marked": "Put a marker on the last block that requests share.",
    "model_changed": "Keep a conversation on one model.",
    "setting_changed": "Send the same value in every request.",
    "tools_changed": "Send the same tools in every request, in one order, and build their schemas in one order.",
    "system_changed": (
        "Move what varies to the end of the last message, or after the last marker. "
        "Check an app's different prompts apart."
    ),
    "history_changed": (
        "Send earlier messages exactly as they were sent, and only add to them. "
        "Put context that lasts for one turn after the last marker."
    ),
}
