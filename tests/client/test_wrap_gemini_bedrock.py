"""What goes wrong around google-genai and boto3. The conformance suite has their ordinary calls, and the bill."""

import asyncio
import gc
import json
import subprocess
import sys

import boto3
import httpx
import pytest
from botocore.awsrequest import AWSResponse
from botocore.eventstream import EventStream
from botocore.exceptions import ClientError, EventStreamError
from google import genai

from cachemeter_client import Meter
from tests.conformance.protocols import framing

GEMINI = {"model": "gemini-3.5-flash", "contents": "a private question", "config": {"system_instruction": "private"}}
SAID = {"content": {"role": "model", "parts": [{"text": "A simulated reply."}]}}
OPENING = {"responseId": "r1", "modelVersion": "gemini-3.5-flash", "candidates": [SAID]}
OPENING["usageMetadata"] = {"trafficType": "ON_DEMAND"}
MIDDLE = OPENING | {"usageMetadata": {"promptTokenCount": 900, "candidatesTokenCount": 2}}
WHOLE = OPENING | {"candidates": [SAID | {"finishReason": "STOP"}]}
WHOLE["usageMetadata"] = {"promptTokenCount": 900, "candidatesTokenCount": 5}
OVERLOADED = {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}


def gemini_answering(answer, status=200):
    def reply(request):
        content_type, body = framing.server_sent(answer) if isinstance(answer, list) else framing.json_document(answer)
        return httpx.Response(status, content=body, headers={"Content-Type": content_type})

    transport = httpx.MockTransport(reply)
    clients = {"httpx_client": httpx.Client(transport=transport)}
    clients["httpx_async_client"] = httpx.AsyncClient(transport=transport)
    return genai.Client(api_key="none", http_options={"base_url": "http://127.0.0.1", **clients})


def test_gemini_gives_the_same_objects_and_wrapping_twice_records_once(meter, sent):
    bare, wrapped = gemini_answering(WHOLE), meter.wrap(meter.wrap(gemini_answering(WHOLE)))
    assert wrapped.models.generate_content(**GEMINI) == bare.models.generate_content(**GEMINI)
    wrapped.models.count_tokens(model=GEMINI["model"], contents="private")
    assert [(call.id, call.provider, call.output) for call in sent()] == [("r1", "gemini", 5)]


@pytest.mark.parametrize(("chunks", "outputs", "unmeasured"), [(1, [], 1), (2, [(2, True)], 0), (3, [(5, False)], 0)])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_gemini_stream_that_is_abandoned(meter, sent, is_async, chunks, outputs, unmeasured):
    client = meter.wrap(gemini_answering([OPENING, MIDDLE, WHOLE]))

    async def read_async():
        stream = await client.aio.models.generate_content_stream(**GEMINI)
        return [await anext(stream) for _ in range(chunks)]

    def read():
        stream = client.models.generate_content_stream(**GEMINI)
        return [next(stream) for _ in range(chunks)]

    assert (asyncio.run(read_async()) if is_async else read())[0].text == "A simulated reply."
    assert ([(call.output, call.note is not None) for call in sent()], meter.unmeasured) == (outputs, unmeasured)


def test_geminis_errors_reach_the_app(meter, sent):
    refusing, failing = gemini_answering(OVERLOADED, 400), gemini_answering([MIDDLE, OVERLOADED])
    with pytest.raises(genai.errors.ClientError, match="Overloaded"):
        meter.wrap(refusing).models.generate_content(**GEMINI)
    with pytest.raises(genai.errors.ServerError, match="Overloaded"):
        list(meter.wrap(failing).models.generate_content_stream(**GEMINI))
    assert ([call.output for call in sent()], meter.unmeasured) == ([2], 0)


MODEL = "eu.anthropic.claude-sonnet-4-6"
IMAGE = {"image": {"format": "png", "source": {"bytes": b"private"}}}
CONVERSE = {
    "modelId": MODEL,
    "toolConfig": {"tools": [{"toolSpec": {"name": "weather", "inputSchema": {"json": {"title": "private"}}}}]},
    "system": [{"text": "private"}, {"cachePoint": {"type": "default", "ttl": "1h"}}],
    "messages": [{"role": "user", "content": [{"text": "a private question"}, IMAGE]}],
}
USAGE = {"inputTokens": 9, "outputTokens": 5, "totalTokens": 2014, "cacheWriteInputTokens": 2000}
ANSWER = {"output": {"message": {"role": "assistant", "content": [{"text": "A simulated reply."}]}}, "usage": USAGE}
EVENTS = [{"messageStart": {"role": "assistant"}}, {"messageStop": {"stopReason": "end_turn"}}]
EVENTS += [{"metadata": {"usage": USAGE}}]


class Body:
    def __init__(self, content):
        self.stream, self.close = lambda: [content], lambda: None


@pytest.fixture(scope="module")
def session():
    return boto3.Session("none", "none", region_name="eu-west-1")


@pytest.fixture
def bedrock(session, meter):
    def answering(answer, status=200):
        client = session.client("bedrock-runtime", endpoint_url="http://127.0.0.1")
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        headers = {"x-amzn-requestid": "q1"}
        client.meta.events.register("before-send", lambda **_: AWSResponse("", status, headers, Body(body)))
        return meter.wrap(client)

    return answering


def test_converse_has_its_ttl_region_and_model(bedrock, meter, sent):
    arn = f"arn:aws:bedrock:eu-west-1:123456789012:inference-profile/{MODEL}"
    router = "arn:aws:bedrock:eu-west-1:123456789012:default-prompt-router/anthropic.claude:1"
    assert meter.wrap(bedrock(ANSWER)).converse(**CONVERSE)["output"] == ANSWER["output"]
    bedrock(ANSWER | {"trace": {"promptRouter": {"invokedModelId": arn}}}).converse(**CONVERSE | {"modelId": router})
    calls = [(call.id, call.model, call.region, call.ttl, call.write) for call in sent()]
    assert calls == [("q1", MODEL, "eu-west-1", "1h", 2000), ("q1", arn, "eu-west-1", "1h", 2000)]


def test_converse_streams_that_are_read_closed_or_dropped(bedrock, meter, sent):
    client = bedrock(framing.aws_event_stream(EVENTS)[1])
    whole, closed = (client.converse_stream(**CONVERSE)["stream"] for _ in range(2))
    assert (type(whole), list(whole)) == (EventStream, EVENTS)
    closed.close()
    next(iter(client.converse_stream(**CONVERSE)["stream"]))
    gc.collect()
    assert ([call.output for call in sent()], meter.unmeasured) == ([5], 2)


def test_bedrocks_errors_reach_the_app(bedrock, meter, sent):
    with pytest.raises(ClientError, match="Too long"):
        bedrock({"message": "Too long"}, 400).converse(**CONVERSE)
    headers = {":message-type": "error", ":error-code": "Overloaded", ":error-message": "Try later"}
    with pytest.raises(EventStreamError, match="Try later"):
        list(bedrock(framing.aws_message(headers, {})).converse_stream(**CONVERSE)["stream"])
    assert (sent(), meter.unmeasured) == ([], 1)


def test_a_fault_in_recording_never_reaches_the_app(bedrock, meter, monkeypatch):
    monkeypatch.setattr("cachemeter_client.observation.counts_of", lambda response: 1 / 0)
    gemini = meter.wrap(gemini_answering(WHOLE))
    assert gemini.models.generate_content(**GEMINI).text == "A simulated reply."
    assert bedrock(ANSWER).converse(**CONVERSE)["usage"] == USAGE


@pytest.mark.parametrize(
    ("variable", "given", "names"),
    [("", None, None), ("true", None, ["weather"]), ("true", False, None), ("", True, ["weather"])],
)
def test_tool_names_are_sent_only_if_asked(bedrock, receiver, monkeypatch, variable, given, names):
    monkeypatch.setenv("CACHEMETER_TOOL_NAMES", variable)
    meter = Meter(receiver.url, "key", tool_names=given)
    meter.wrap(bedrock(ANSWER)).converse(**CONVERSE)
    assert meter.flush()
    assert receiver.records()[0]["segments"][0].get("names") == names


def test_another_client_is_refused(session, meter):
    with pytest.raises(TypeError, match="bedrock-runtime"):
        meter.wrap(session.client("sts", endpoint_url="http://127.0.0.1"))


def test_the_meter_imports_no_library():
    code = "import sys; from cachemeter_client import Meter; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"botocore", "google.genai", "litellm", "langchain_core", "pydantic_ai", "httpx"} & set(loaded)
