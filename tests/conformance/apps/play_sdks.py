"""The providers' own SDKs, with the manual's recipes or through the client's `wrap`."""

import asyncio
import os

import anthropic
import boto3
import openai
from google import genai
from google.oauth2.credentials import Credentials
from playing import BEDROCK_CLAUDE, CLAUDE, FUNCTION, GEMINI, GPT, NO_ARGUMENTS, QUESTION, look_up, play

from cachemeter_client import Meter

LOCATION = "europe-west4"


def wrap(app, client):
    return Meter(app=app.name).wrap(client) if app.is_metered else client


def messages_loop(app, client, model, source):
    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"name": "look_up", "input_schema": NO_ARGUMENTS}]
    request = {"model": model, "max_tokens": 8000, "tools": tools, "messages": messages}
    for _ in app.steps():
        request["system"] = app.marked_instructions()
        if app.streamed:
            with client.messages.stream(**request) as stream:
                r = stream.get_final_message()
        else:
            r = client.messages.create(**request)
        app.follow(source, r=r, client=client, model_id=model)
        add_claude_turn(messages, r.content[-1])


def add_claude_turn(messages, block):
    if block.type == "tool_use":
        result = {"type": "tool_result", "tool_use_id": block.id, "content": look_up()}
        messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def claude(app):
    messages_loop(app, wrap(app, anthropic.Anthropic(base_url=app.url)), CLAUDE, "Anthropic")


def claude_events(app):
    """The raw events, where `claude` has the SDK put them together."""
    client = wrap(app, anthropic.Anthropic(base_url=app.url))
    messages = [{"role": "user", "content": QUESTION}]
    request = {"model": CLAUDE, "max_tokens": 8000, "system": app.marked_instructions(), "messages": messages}
    request["tools"] = [{"name": "look_up", "input_schema": NO_ARGUMENTS}]
    for _ in app.steps():
        events = list(client.messages.create(**request, stream=True))
        app.follow("Any other stream", events=events)
        blocks = [event.content_block for event in events if event.type == "content_block_start"]
        add_claude_turn(messages, blocks[-1])


def claude_on_vertex(app):
    client = anthropic.AnthropicVertex(base_url=app.url, region="us-east5", project_id="shop", access_token="none")
    messages_loop(app, wrap(app, client), CLAUDE, "Claude on Vertex")


def claude_on_bedrock(app):
    messages_loop(app, wrap(app, anthropic.AnthropicBedrock(base_url=app.url)), BEDROCK_CLAUDE, "Claude on Bedrock")


def openai_chat(app):
    client = wrap(app, openai.OpenAI(base_url=f"{app.url}/v1"))
    messages = [{"role": "system"}, {"role": "user", "content": QUESTION}]
    request = {"model": GPT, "messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}
    for _ in app.steps():
        messages[0]["content"] = app.instructions()
        if app.streamed:
            events = list(
                client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
            )
            app.follow("Any other stream", events=events)
            message = events[0].choices[0].delta
        else:
            r = client.chat.completions.create(**request)
            app.follow("OpenAI Chat and Responses", r=r)
            message = r.choices[0].message
        messages.append(message.to_dict())
        messages += [
            {"role": "tool", "tool_call_id": call.id, "content": look_up()} for call in message.tool_calls or ()
        ]


def openai_responses(app):
    client = wrap(app, openai.OpenAI(base_url=f"{app.url}/v1"))
    items = [{"role": "user", "content": QUESTION}]
    request = {"model": GPT, "input": items, "tools": [{"type": "function", **FUNCTION}]}
    request["prompt_cache_options"] = {"ttl": "12h"}
    for _ in app.steps():
        request["instructions"] = app.instructions()
        if app.streamed:
            events = list(client.responses.create(**request, stream=True))
            app.follow("Any other stream", events=events)
            r = events[-1].response
        else:
            r = client.responses.create(**request)
            app.follow("OpenAI Chat and Responses", r=r)
        [item] = r.output
        if item.type == "function_call":
            items += [item, {"type": "function_call_output", "call_id": item.call_id, "output": look_up()}]


def gemini_client(app):
    os.environ["GOOGLE_GEMINI_BASE_URL"] = app.url
    return app.set_up("genai.Client")["client"] if app.is_metered else genai.Client()


def gemini(app):
    contents_loop(app, gemini_client(app), "Any other stream" if app.streamed else "Gemini")


def gemini_chat(app):
    """One message, for which automatic function calling makes all three requests."""
    client = gemini_client(app)
    settings = {"model": GEMINI, "config": {"tools": [look_up], "system_instruction": app.instructions()}}
    if app.is_async:
        asyncio.run(send_async(app, client.aio.chats.create(**settings)))
    elif app.streamed:
        list(client.chats.create(**settings).send_message_stream(QUESTION))
    else:
        client.chats.create(**settings).send_message(QUESTION)


async def send_async(app, chat):
    if app.streamed:
        async for _ in await chat.send_message_stream(QUESTION):
            pass
    else:
        await chat.send_message(QUESTION)


def gemini_on_vertex(app):
    place = {"project": "shop", "location": LOCATION, "http_options": {"base_url": app.url}}
    client = genai.Client(vertexai=True, credentials=Credentials("none"), **place)
    contents_loop(app, wrap(app, client), "Gemini on Vertex")


def contents_loop(app, client, source):
    contents = [{"role": "user", "parts": [{"text": QUESTION}]}]
    request = {"model": GEMINI, "contents": contents, "config": {"tools": [{"function_declarations": [FUNCTION]}]}}
    for _ in app.steps():
        request["config"]["system_instruction"] = app.instructions()
        if app.streamed:
            events = list(client.models.generate_content_stream(**request))
        else:
            events = [client.models.generate_content(**request)]
        r = events[-1]
        app.follow(source, r=r, events=events, location=LOCATION)
        result = {"function_response": {"name": "look_up", "response": {"status": look_up()}}}
        contents += [r.candidates[0].content, {"role": "user", "parts": [result]}]


def converse(app):
    os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] = app.url
    client = app.set_up("boto3.client")["client"] if app.is_metered else boto3.client("bedrock-runtime")
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    request = {
        "modelId": BEDROCK_CLAUDE,
        "toolConfig": {"tools": [{"toolSpec": {"name": "look_up", "inputSchema": {"json": NO_ARGUMENTS}}}]},
        "messages": messages,
    }
    for _ in app.steps():
        request["system"] = [{"text": app.instructions()}, {"cachePoint": {"type": "default", "ttl": "1h"}}]
        if app.streamed:
            r = client.converse_stream(**request)
            events = list(r["stream"])
            app.follow("Bedrock ConverseStream", r=r, events=events, model_id=BEDROCK_CLAUDE)
            block = events[1].get("contentBlockStart", {}).get("start", {})
        else:
            r = client.converse(**request)
            app.follow("Bedrock Converse", r=r, model_id=BEDROCK_CLAUDE)
            [block] = r["output"]["message"]["content"]
        if call := block.get("toolUse"):
            result = {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": look_up()}]}}
            messages.append({"role": "assistant", "content": [{"toolUse": call | {"input": {}}}]})
            messages.append({"role": "user", "content": [result]})


ROUTES = (claude, claude_events, claude_on_vertex, claude_on_bedrock, openai_chat, openai_responses)
ROUTES += (gemini, gemini_on_vertex, gemini_chat, converse)
play({route.__name__: route for route in ROUTES})
