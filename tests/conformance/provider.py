"""A provider on loopback that plays `scenario.py` in every protocol, and keeps its own bill.

The first part of a request's path names the account to bill. Apps use their Cachemeter app name for it:

| Library | Base URL | Model |
|---|---|---|
| Anthropic | `$PROVIDER_URL/APP` | `claude-sonnet-4-6` |
| OpenAI Chat and Responses | `$PROVIDER_URL/APP/v1` | `gpt-5.6-sol` |
| Gemini and Vertex | `$PROVIDER_URL/APP` | `gemini-3.5-flash` |
| Bedrock | `$PROVIDER_URL/APP` | `us.anthropic.claude-sonnet-4-6` |

The step is the number of tool results in the request. The first two replies call the request's first tool, with no
arguments. The prompt's text makes no difference, but Claude caches only if a marker asks, and at that marker's TTL.
An account with `broken` in its name is the exception: it reads nothing if its system prompt differs from its last one.
The account `refused` gets 404.
"""

import json
import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from tests.conformance.protocols import anthropic, bedrock, framing, gemini, objects, openai_chat, openai_responses

PROTOCOLS = {
    r"/messages$|awPredict$|/invoke(-with-response-stream)?$": anthropic,
    r"/chat/completions$": openai_chat,
    r"/responses$": openai_responses,
    r"enerateContent$": gemini,
    r"/converse(-stream)?$": bedrock,
}
FORMS = {
    anthropic: "messages",
    openai_chat: "chat",
    openai_responses: "responses",
    gemini: "gemini",
    bedrock: "converse",
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = unquote(urlsplit(self.path).path)
        protocol = next((module for pattern, module in PROTOCOLS.items() if re.search(pattern, path)), None)
        if protocol is None or path.startswith("/refused/"):
            self.send_error(404)
            return
        charge = protocol.charge(path, request)
        charge.request_id = f"req_{uuid4().hex}"
        charge.received_at = time.time()
        charge.streamed = bool(request.get("stream") or re.search(r":stream|-stream$", path))
        charge.request, charge.form = request, FORMS[protocol]
        account = path.split("/")[1]
        bill = self.server.bills[account]
        if "broken" in account and bill and system_prompt(request) != system_prompt(bill[-1].request):
            charge.miss()
        bill.append(charge)

        tool = None if charge.is_last else first_tool(request)
        if charge.streamed:
            content_type, body = self.framed(protocol, list(protocol.events(charge, tool)), request)
        else:
            content_type, body = framing.json_document(protocol.reply(charge, tool))
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        on_bedrock = "/model/" in path
        if header := (bedrock if on_bedrock else protocol).REQUEST_ID_HEADER:
            self.send_header(header, charge.request_id)
        if path.endswith("/invoke"):
            self.send_header("X-Amzn-Bedrock-Cache-Read-Input-Token-Count", str(charge.read))
            self.send_header("X-Amzn-Bedrock-Cache-Write-Input-Token-Count", str(charge.write))
        self.end_headers()
        self.wfile.write(body)

    def framed(self, protocol, events, request):
        if protocol is bedrock:
            return framing.aws_event_stream(events)
        if self.path.endswith("invoke-with-response-stream"):
            return framing.aws_chunks(events)
        if protocol is gemini and "alt=sse" not in self.path:
            return framing.json_document(events)
        if protocol is openai_chat and not request.get("stream_options", {}).get("include_usage"):
            events.pop()
        return framing.server_sent(events, done=protocol is openai_chat)

    def log_message(self, *_):
        pass


def system_prompt(request):
    places = [request.get(name) for name in ("system", "instructions", "systemInstruction", "system_instruction")]
    return places + [found for found in objects(request) if found.get("role") in ("system", "developer")]


def first_tool(request):
    tools = request.get("tools") or request.get("toolConfig")
    return next((found["name"] for found in objects(tools) if "name" in found), None)


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # For each account, its charges in order.
        self.bills = defaultdict(list)


@contextmanager
def serve():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
