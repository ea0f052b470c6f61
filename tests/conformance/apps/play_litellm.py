"""LiteLLM's SDK, with the manual's recipe or callback."""

import asyncio
import gc
import time
from contextlib import nullcontext
from functools import cache

import litellm
import manual
from playing import BEDROCK_CLAUDE, CLAUDE, FUNCTION, GEMINI, GPT, QUESTION, look_up, play

MODELS = {
    "anthropic": f"anthropic/{CLAUDE}",
    "openai": f"openai/{GPT}",
    "gemini": f"gemini/{GEMINI}",
    "bedrock": f"bedrock/{BEDROCK_CLAUDE}",
}
ASKED = [{"role": "user", "content": QUESTION}]


@cache
def meter():
    """The callback holds for the whole process, so the apps that go without it are played first."""
    names = {}
    exec(manual.snippet("docs/integrations.md", "litellm.callbacks"), names)
    return names["meter"]


def loop(app):
    messages = [{"role": "system"}, *ASKED]
    request = {"model": MODELS[app.route], "api_base": app.url, "tools": [{"type": "function", "function": FUNCTION}]}
    request |= {"messages": messages, "user": "u-17", "metadata": {"tags": ["plan:pro"]}}
    if app.streamed:
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    caches_by_itself = app.route in ("openai", "gemini")
    with meter().context(app=app.name) if app.is_metered else nullcontext():
        for _ in app.steps():
            messages[0]["content"] = app.instructions() if caches_by_itself else app.marked_instructions()
            r = asyncio.run(ask_async(request)) if app.is_async else ask(request)
            app.follow("LiteLLM's SDK", r=r)
            message = r.choices[0].message
            messages.append(message)
            for call in message.tool_calls or ():
                messages.append({"role": "tool", "tool_call_id": call.id, "content": look_up()})


def ask(request):
    answer = litellm.completion(**request)
    return litellm.stream_chunk_builder(list(answer)) if "stream" in request else answer


async def ask_async(request):
    answer = await litellm.acompletion(**request)
    return litellm.stream_chunk_builder([chunk async for chunk in answer]) if "stream" in request else answer


def mishaps(app):
    """One call that is recorded, and others that must not be."""
    request = {"model": MODELS["openai"], "api_base": app.url, "messages": ASKED, "metadata": {"app": app.name}}
    unmeasured = meter().unmeasured
    litellm.completion(**request, mock_response="Soon.")
    list(litellm.completion(**request, mock_response="Soon.", stream=True))
    litellm.completion(**request)
    list(litellm.completion(**request, stream=True))
    next(litellm.completion(**request | {"model": MODELS["anthropic"]}, stream=True))
    try:
        litellm.completion(**request | {"api_base": app.url.replace(app.name, "refused")}, stream=True)
    except litellm.NotFoundError as error:
        status = error.status_code
    deadline = time.monotonic() + 30
    while meter().unmeasured < unmeasured + 2 and time.monotonic() < deadline:
        time.sleep(0.1)
        gc.collect()
    app.tell(status=status, unmeasured=meter().unmeasured - unmeasured)


def held(app):
    """The provider holds the history, and the app knows only LiteLLM's ids of its responses."""

    async def converse():
        request = {"model": MODELS["openai"], "api_base": app.url, "instructions": app.instructions()}
        first = await litellm.aresponses(**request, input=QUESTION)
        await asyncio.sleep(0.5)  # as a person reads the answer
        await litellm.aresponses(**request, input="And the other?", previous_response_id=first.id)

    with meter().context(app=app.name):
        asyncio.run(converse())


play(dict.fromkeys(MODELS, loop) | {"mishaps": mishaps, "held": held})
