"""pydantic-ai's own messages as a request, for a model whose SDK has no hook."""

from typing import Any

from cachemeter_client.counts import field
from cachemeter_client.prompt import Json

# A part also has times and ids of its run, which the model never sees.
PART_FIELDS = ("part_kind", "tool_name", "tool_call_id", "args")


def request_of(messages: list[Any], parameters: Any) -> Json:
    system: list[str] = []
    history: list[Json] = []
    for message in messages:
        blocks = []
        for part in message.parts:
            if part.part_kind == "system-prompt" and not history:
                system.append(part.content)
            else:
                blocks.append(block_of(part))
        history.append({"role": "assistant" if message.kind == "response" else "user", "content": blocks})
    system += [part.content for part in parameters.instruction_parts or ()]
    return {
        "tools": [tool_of(tool) for tool in (*parameters.function_tools, *parameters.output_tools)],
        "system": [{"type": "text", "text": text} for text in system],
        "messages": history,
    }


def tool_of(tool: Any) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}


def block_of(part: Any) -> Json:
    block = {name: field(part, name) for name in PART_FIELDS}
    content = field(part, "content")
    if hasattr(part, "model_response_str"):  # a tool may return any object
        content = part.model_response_str()
    elif isinstance(content, list | tuple):
        content = [item_of(item) for item in content if field(item, "kind") != "cache-point"]
    return {**block, "content": content}


def item_of(item: Any) -> Any:
    """A file's identifier is a hash of its bytes or its URL."""
    return field(item, "identifier") or field(item, "content") or item
