"""A pydantic-ai agent, with the manual's recipe or capability."""

import asyncio

import boto3
import manual
from playing import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT, QUESTION, look_up, play
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider


async def read_events(context, events):
    async for _ in events:
        pass


def loop(app, model, ttl=None, **settings):
    agent = app.set_up("MeterCapability", model=model)["agent"] if app.is_metered else Agent(model)
    agent.tool_plain(look_up)
    agent.instructions(lambda: app.instructions())
    app.start()
    if app.is_async:
        asyncio.run(stream_text(app, agent, settings))
        return
    # With a handler for events, the agent streams every request.
    handler = read_events if app.streamed else None
    result = agent.run_sync(QUESTION, model_settings=settings, event_stream_handler=handler)
    if not app.is_metered:
        exec(manual.snippet("docs/sending.md", "new_messages"), app.names | {"result": result, "ttl": ttl})


async def stream_text(app, agent, settings):
    with app.meter.context(user="u-17"):
        async with agent.run_stream(QUESTION, model_settings=settings, conversation_id="c1") as result:
            await result.get_output()


def claude_at(url):
    return AnthropicModel(CLAUDE, provider=AnthropicProvider(base_url=url))


def anthropic(app):
    loop(app, claude_at(app.url), "1h", anthropic_cache_instructions="1h", anthropic_cache_messages="1h")


def fallback(app):
    model = FallbackModel(claude_at(app.url.replace(app.name, "refused")), claude_at(app.url))
    loop(app, model, anthropic_cache_instructions="1h")


def unhooked(app):
    """As with a model on an SDK that the client has no hook for."""
    model = claude_at(app.url)
    model.client._cachemeter_hook = "none is to be added"
    loop(app, WrapperModel(model), anthropic_cache_instructions="1h")


def shared(app):
    """Three agents at once on one model: one with this app's meter, one with another's, and one with none."""
    model, name = claude_at(app.url), app.name
    agents = [Agent(model), app.set_up("MeterCapability", model=model)["agent"]]
    app.name += "-other"
    agents.append(app.set_up("MeterCapability", model=model)["agent"])
    app.name = name

    async def together():
        await agents[1].run(QUESTION, model=TestModel())
        return await asyncio.gather(*(agent.run(QUESTION) for agent in agents))

    app.tell(ids=[result.response.provider_response_id for result in asyncio.run(together())])


def openai_responses(app):
    model = OpenAIResponsesModel(GPT, provider=OpenAIProvider(base_url=f"{app.url}/v1"))
    loop(app, model, "12h", extra_body={"prompt_cache_options": {"ttl": "12h"}})


def gemini(app):
    loop(app, GoogleModel(GEMINI, provider=GoogleProvider(base_url=app.url)))


def bedrock(app):
    provider = BedrockProvider(bedrock_client=boto3.client("bedrock-runtime", endpoint_url=app.url))
    model = BedrockConverseModel(BEDROCK_CLAUDE, provider=provider)
    loop(app, model, "1h", bedrock_cache_instructions="1h", bedrock_cache_messages="1h")


play({route.__name__: route for route in (anthropic, openai_responses, gemini, bedrock, fallback, unhooked, shared)})
