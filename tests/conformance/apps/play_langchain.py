"""LangChain's chat models, by the manual's recipe or callback. Each is imported late: Vertex's is installed apart."""

import asyncio
import copy
import operator
from contextlib import suppress
from functools import reduce

import pydantic
from langchain_core.caches import InMemoryCache
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from playing import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT, QUESTION, look_up, play


def loop(app, model, system=None, ttl=None, **settings):
    model = model.bind_tools([look_up])
    if app.is_metered:
        model = app.set_up("cachemeter_client.langchain", model=model)["model"]
    messages = [HumanMessage(QUESTION)]
    with asyncio.Runner() as runner:
        for _ in app.steps():
            prompt = [SystemMessage((system or app.instructions)()), *messages]
            if app.is_async:
                message = runner.run(ask_async(app, model, prompt, settings))
            elif app.streamed:
                message = reduce(operator.add, model.stream(prompt, **settings))
            else:
                message = model.invoke(prompt, **settings)
            app.follow("LangChain", message=message, ttl=ttl)
            messages.append(message)
            messages += [ToolMessage(look_up(), tool_call_id=call["id"]) for call in message.tool_calls]


async def ask_async(app, model, prompt, settings):
    with app.meter.context(user="u-17"):
        if app.streamed:
            return reduce(operator.add, [chunk async for chunk in model.astream(prompt, **settings)])
        return await model.ainvoke(prompt, **settings)


def anthropic(app):
    from langchain_anthropic import ChatAnthropic

    loop(app, ChatAnthropic(model=CLAUDE, base_url=app.url), app.marked_instructions, "1h")


def anthropic_without_ttl(app):
    from langchain_anthropic import ChatAnthropic

    loop(app, ChatAnthropic(model=CLAUDE, base_url=app.url), app.marked_instructions)


def openai_chat(app):
    from langchain_openai import ChatOpenAI

    loop(app, ChatOpenAI(model=GPT, base_url=f"{app.url}/v1", use_responses_api=False, stream_usage=True), ttl="30m")


def openai_responses(app):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=GPT, base_url=f"{app.url}/v1", use_responses_api=True)
    loop(app, model, ttl="12h", prompt_cache_options={"ttl": "12h"})


def openai_default_ttl(app):
    from langchain_openai import ChatOpenAI

    loop(app, ChatOpenAI(model=GPT, base_url=f"{app.url}/v1", use_responses_api=True))


def gemini(app):
    from langchain_google_genai import ChatGoogleGenerativeAI

    loop(app, ChatGoogleGenerativeAI(model=GEMINI, base_url=app.url))


def gemini_on_vertex(app):
    from google.oauth2.credentials import Credentials
    from langchain_google_genai import ChatGoogleGenerativeAI

    place = {"project": "shop", "location": "europe-west4", "base_url": app.url}
    loop(app, ChatGoogleGenerativeAI(model=GEMINI, credentials=Credentials("none"), **place))


def vertex(app):
    from google.auth.credentials import AnonymousCredentials
    from langchain_google_vertexai import ChatVertexAI

    place = {"project": "shop", "location": "global", "api_endpoint": app.url, "api_transport": "rest"}
    loop(app, ChatVertexAI(model=GEMINI, credentials=AnonymousCredentials(), max_retries=0, **place))


def bedrock(app):
    from langchain_aws import ChatBedrockConverse

    def system():
        return [{"type": "text", "text": app.instructions()}, {"cachePoint": {"type": "default", "ttl": "1h"}}]

    model = ChatBedrockConverse(model=BEDROCK_CLAUDE, endpoint_url=app.url, disable_streaming=False)
    loop(app, model, system, "1h")


class Order(pydantic.BaseModel):
    number: int


def mishaps(app):
    """The first and the last call that the provider answers are to be recorded."""
    from langchain_openai import ChatOpenAI

    def metered(url, **settings):
        model = ChatOpenAI(model=GPT, base_url=url, use_responses_api=False, max_retries=0, **settings)
        return model.with_config(copy.deepcopy(config))

    config = app.set_up("cachemeter_client.langchain", model=ChatOpenAI())["model"].config
    remembering = metered(app.url, cache=InMemoryCache())
    answers = [remembering.invoke(QUESTION).content for _ in range(2)]
    list(metered(app.url, stream_usage=False).stream(QUESTION))
    abandoned = metered(app.url, stream_usage=True).stream(QUESTION)
    next(abandoned)
    abandoned.close()
    with suppress(pydantic.ValidationError):
        metered(app.url).invoke(QUESTION, response_format=Order)
    try:
        metered(app.url.replace(app.name, "refused")).invoke(QUESTION)
    except Exception as error:
        app.tell(answers=answers, status=error.status_code, unmeasured=app.meter.unmeasured)


ROUTES = (anthropic, anthropic_without_ttl, openai_chat, openai_responses, openai_default_ttl)
ROUTES += (gemini, gemini_on_vertex, vertex, bedrock, mishaps)
play({route.__name__: route for route in ROUTES})
