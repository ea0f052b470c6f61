"""The packed JavaScript client, in TypeScript apps: through `wrap`, through the middleware, and beside Python's."""

import json

import anthropic
import pytest

from cachemeter_client import Meter, with_cache_markers
from cachemeter_client.fingerprints import Fingerprints
from cachemeter_client.prompt import Prompt
from client.examples import mock_anthropic
from tests.conformance import metered
from tests.conformance.apps.manual import snippet
from tests.conformance.generated_requests import FORMS, Requests
from tests.conformance.javascript import Project, install_client, on_set_up, segments_of
from tests.conformance.rig import both_ways
from tests.conformance.scenario import CLAUDE

WRAPPED = both_ways("claude", "claude_on_vertex", "claude_on_bedrock", "openai_chat", "openai_responses")
BROKEN = [f"broken-{app}" for app in both_ways("claude", "openai_chat", "openai_responses")]
MODELS = both_ways("anthropic", "bedrock", "openai_chat", "openai_responses", "gemini")
BROKEN_MODELS = [f"broken-{app}" for app in both_ways("anthropic", "openai_responses")]
MANUAL = "docs/javascript.md"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install_client(tmp_path_factory.mktemp("javascript"))


@pytest.fixture(scope="module")
def sdks(rig, wiretap, installed):
    project = Project(rig, installed, "javascript", "client_sdks.ts", "client_turn.ts")
    project.run("client_sdks.js", *WRAPPED, *BROKEN, CACHEMETER_URL=wiretap.url)
    return project


@pytest.fixture(scope="module", params=["ai5", "ai6", "ai7"])
def ai_sdk(request, rig, wiretap, installed):
    project = Project(rig, installed, request.param, "client_middleware.ts")
    apps = [f"{request.param}-{app}" for app in MODELS + BROKEN_MODELS]
    # Version 5 can ask OpenAI only for its default.
    ttl = "30m" if request.param == "ai5" else "12h"
    project.run("client_middleware.js", *apps, CACHEMETER_URL=wiretap.url, OPENAI_TTL=ttl)
    return project


@pytest.fixture
def claude():
    """A provider whose cache follows the prompt's text."""
    with mock_anthropic.serve() as url:
        yield url


@pytest.mark.parametrize("app", WRAPPED)
def test_wrap_matches_the_bill_and_pythons_fingerprints(rig, wiretap, sdks, app):
    metered.assert_healthy(rig, wiretap, app)


@pytest.mark.parametrize("app", BROKEN)
def test_wrap_shows_a_changed_system_prompt(rig, sdks, app):
    metered.assert_system_prompt_changed(rig, app)


@pytest.mark.parametrize("app", MODELS)
def test_the_middleware_matches_the_bill_and_pythons_fingerprints(rig, wiretap, ai_sdk, app):
    name = f"{ai_sdk.environment}-{app}"
    if name.startswith("ai5-bedrock"):  # version 5 drops the TTL from Bedrock's markers
        rig.assert_conforms(name, claude_ttl="5m")
    else:
        metered.assert_healthy(rig, wiretap, name)


@pytest.mark.parametrize("app", BROKEN_MODELS)
def test_the_middleware_shows_a_changed_system_prompt(rig, ai_sdk, app):
    metered.assert_system_prompt_changed(rig, f"{ai_sdk.environment}-{app}")


def test_a_conversation_passes_between_the_two_clients(rig, sdks, claude):
    meter = Meter(rig.server.url, rig.key, app="relay", conversation="relay")
    client = meter.wrap(anthropic.Anthropic(base_url=claude, api_key="none"))
    # Python writes 1.0 and keeps these keys in their order. JavaScript does neither.
    schema = {"type": "object", "properties": {"b": {"maximum": 1.0}, "2": {"minimum": 1e-7}, "a": {"title": "é😀"}}}
    request = {"model": CLAUDE, "max_tokens": 9, "system": "Réponds.\u2028" * 600, "messages": []}
    request["tools"] = [{"name": "look_up", "input_schema": schema}]
    for turn in range(6):
        request["messages"].append({"role": "user", "content": f"Question {turn}. " * 400})
        if turn == 5:
            request["system"] += "Be brief."
        marked = with_cache_markers(request, history=True)
        if turn % 2:
            content = json.loads(sdks.run("client_turn.js", "relay", json.dumps(marked), ANTHROPIC_BASE_URL=claude))
        else:
            content = [block.model_dump() for block in client.messages.create(**marked).content]
        request["messages"].append({"role": "assistant", "content": content})
    assert meter.flush()
    calls = rig.calls("relay")
    assert [call["changed"] for call in calls] == [None] * 5 + ["system"]
    assert [bool(call["changed_at"]) for call in calls] == [False] * 5 + [True]
    assert calls[5]["certainty"] == "confirmed"


@pytest.mark.parametrize("form", FORMS)
def test_both_clients_give_generated_requests_the_same_segments(installed, form):
    generator = Requests(form)
    requests = [generator.request(form) for _ in range(100)]
    for request, segments in zip(requests, segments_of(requests, form, installed), strict=True):
        described = Fingerprints("key", tool_names=True).describe(request, Prompt.of(request, form), None, None)
        assert segments == described["segments"], request


def test_the_snippet_on_set_up(rig, sdks, claude):
    key = rig.server.key("set-up's JavaScript")
    code = on_set_up("javascript").replace("{{ url }}", rig.server.url).replace("{{ key }}", key)
    sdks.run_snippet(code, ANTHROPIC_BASE_URL=claude)
    assert [(call["app"], call["model"]) for call in rig.server.get(key, "calls")["results"]] == [
        ("support-bot", CLAUDE)
    ]


def test_the_manuals_snippets(rig, sdks, claude):
    key = rig.server.key("the manual's JavaScript")
    request = {"model": CLAUDE, "max_tokens": 9, "system": "Be brief. " * 2000}
    request["messages"] = [{"role": "user", "content": "Hello"}]
    given = f"""
        const [url, key, request, notes] = {json.dumps([rig.server.url, key, request, "Likes tea."])};
        const response = await new Anthropic().messages.create(request);
        const pending = [], waitUntil = (work) => pending.push(work);
    """
    code = "".join(snippet(MANUAL, text) for text in ("meter.wrap", "warmUp", "waitUntil"))
    ending = "keeper.stop(); await handle('u-18'); await Promise.all(pending); process.exit();"
    sdks.run_snippet(given + code + ending, ANTHROPIC_BASE_URL=claude)
    calls = rig.server.get(key, "calls")["results"][::-1]
    assert [(call["conversation"], call["user"], call["release"], call["kind"]) for call in calls[:3]] == [
        ("c1", "u-17", None, None),
        (None, None, "1.4.0", None),
        (None, None, None, "warmup"),
    ]
    assert [call["user"] for call in calls[3:]] == ["u-18"]


def test_the_manuals_middleware(rig, ai_sdk):
    app = f"{ai_sdk.environment}-manual"
    code = snippet(MANUAL, "wrapLanguageModel").replace("support-bot", app)
    ai_sdk.run_snippet(code, ANTHROPIC_BASE_URL=f"{rig.provider.url}/{app}/v1")
    assert [call["tokens"] for call in rig.calls(app)] == [charge.tokens for charge in rig.bill(app)] != []
