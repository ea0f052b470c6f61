"""The path and the body of each step of the scenario, in each of a gateway's APIs."""

QUESTION = {"role": "user", "content": "Where is my order?"}
FUNCTION = {"name": "look_up", "parameters": {"type": "object", "properties": {}}}


def marked(instructions):
    return [{"type": "text", "text": instructions, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]


def chat_request(step, provider, instructions):
    system = marked(instructions) if provider in ("anthropic", "bedrock") else instructions
    messages = [{"role": "system", "content": system}, QUESTION]
    for n in range(step):
        call = {"id": f"call_{n}", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "shipped"})
    return "/v1/chat/completions", {"messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}


def messages_request(step, provider, instructions):
    messages = [QUESTION]
    for n in range(step):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "look_up", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "shipped"}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    tools = [{"name": "look_up", "input_schema": FUNCTION["parameters"]}]
    return "/v1/messages", {"system": marked(instructions), "messages": messages, "tools": tools, "max_tokens": 8000}


def responses_request(step, provider, instructions):
    items = [{"role": "developer", "content": instructions}, QUESTION]
    for n in range(step):
        items.append({"type": "function_call", "call_id": f"call_{n}", "name": "look_up", "arguments": "{}"})
        items.append({"type": "function_call_output", "call_id": f"call_{n}", "output": "shipped"})
    tools = [{"type": "function", **FUNCTION}]
    return "/v1/responses", {"input": items, "tools": tools, "prompt_cache_options": {"ttl": "12h"}}


REQUESTS = {"chat": chat_request, "messages": messages_request, "responses": responses_request}
