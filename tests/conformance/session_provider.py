"""A provider on loopback that leads Claude Code and Codex through a session with subagents. It caches by prefix."""

import hashlib
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from tests.conformance.protocols import anthropic, framing, objects

MAIN_TASK, SUBTASK = "MAIN-TASK", "SUBTASK"
# Claude Code starts these side by side.
SUBAGENTS = ("Explore", "Explore", "general-purpose")
OUTPUT = 80


def blocks_of(request):
    """In the order of the prompt. Claude Code's billing line is not part of it."""
    blocks = [*request.get("tools", ()), *request.get("system", ())]
    for message in request["messages"]:
        content = message["content"]
        blocks += content if isinstance(content, list) else [{"type": "text", "text": content}]
    return [block for block in blocks if not block.get("text", "").startswith("x-anthropic-billing-header")]


def claude_usage(request, cache):
    prefix = hashlib.sha256(request["model"].encode())
    size = read = marked = 0
    ttl = "5m"
    for block in blocks_of(request):
        marker = block.pop("cache_control", None)
        text = json.dumps(block, sort_keys=True)
        prefix.update(text.encode())
        size += len(text) // 4
        if prefix.hexdigest() in cache:
            read = size
        if marker:
            marked, ttl = size, marker.get("ttl", "5m")
            cache[prefix.hexdigest()] = size
    read = min(read, marked)
    return {
        "input_tokens": size - marked + 3,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": marked - read,
        "cache_creation": {f"ephemeral_{ttl}_input_tokens": marked - read},
        "output_tokens": OUTPUT,
    }


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": arguments}


def claude_reply(request, notes):
    task = json.dumps(request["messages"][0])
    step = sum(message["role"] == "assistant" for message in request["messages"])
    if "create a detailed summary" in json.dumps(request["messages"][-2:]):
        return [{"type": "text", "text": "<summary>The notes were read.</summary>"}]
    if step == 0 and (SUBTASK in task or MAIN_TASK in task):
        return [tool_use("Read", file_path=str(notes))]
    if step == 1 and MAIN_TASK in task:
        calls = []
        for number, kind in enumerate(SUBAGENTS):
            prompt = SUBTASK + " and more" * 300 * number
            calls.append(
                tool_use("Agent", description="Look", prompt=prompt, subagent_type=kind, run_in_background=False)
            )
        return calls
    return [{"type": "text", "text": "Done."}]


def claude_events(request, provider):
    blocks, usage = claude_reply(request, provider.notes), claude_usage(request, provider.cache)
    provider.prompts.append(
        usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
    )
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(blocks):
        empty, [delta] = anthropic.in_pieces(block)
        if block["type"] == "tool_use":
            empty, delta = {"input": {}}, delta | {"partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "end_turn" if blocks[0]["type"] == "text" else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def codex_events(request, provider):
    step = sum(found.get("type") == "function_call_output" for found in objects(request["input"]))
    prompt = len(json.dumps(request)) // 4
    cached = provider.prompts[-1] // 128 * 128 if step else 0
    provider.prompts.append(prompt)
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if step < 2:
        item = {"type": "function_call", "call_id": f"call_{uuid4().hex}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": "true"})
    usage = {"input_tokens": prompt, "output_tokens": OUTPUT, "total_tokens": prompt + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": cached}
    response = {"id": f"resp_{uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        play = {"/v1/messages": claude_events, "/v1/responses": codex_events}.get(self.path.partition("?")[0])
        if play is None:
            self.send_error(404)
            return
        content_type, answer = framing.server_sent(list(play(json.loads(body), self.server)))
        time.sleep(0.1)  # so that parallel calls overlap
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(answer)))
        if self.server.names_requests:
            self.send_header("request-id", f"req_{uuid4().hex}")
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@contextmanager
def serve(notes, names_requests=True):
    """`notes` is a file for the agent to read. The provider's `prompts` has the size of each that it was sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as provider:
        provider.url = f"http://127.0.0.1:{provider.server_port}"
        provider.notes, provider.names_requests, provider.cache, provider.prompts = notes, names_requests, {}, []
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
