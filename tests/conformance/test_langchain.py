import pytest

from tests.conformance import metered
from tests.conformance.rig import both_ways

APPS = both_ways("anthropic", "openai_chat", "openai_responses", "gemini", "bedrock")
VERTEX_APPS = both_ways("vertex", "metered_vertex")
ASYNC = both_ways("metered_async_anthropic", "metered_async_openai_chat")
METERED = [f"metered_{app}" for app in (*APPS, "gemini_on_vertex-plain", "openai_default_ttl-plain")] + ASYNC
BROKEN = ["metered_broken_anthropic-streamed", "metered_broken_bedrock-plain"]
MISHAPS = "metered_mishaps-plain"


@pytest.fixture(scope="module")
def played(rig, wiretap):
    apps = [*APPS, *both_ways("anthropic_without_ttl"), *METERED, *BROKEN, MISHAPS]
    rig.run("frameworks", "play_langchain.py", *apps, CACHEMETER_URL=wiretap.url)
    return rig


@pytest.fixture(scope="module")
def played_on_vertex(rig):
    rig.run("vertex", "play_langchain.py", *VERTEX_APPS)
    return rig


@pytest.mark.parametrize("app", APPS)
def test_each_matches_the_bill(played, app):
    played.assert_conforms(app)


@pytest.mark.parametrize("app", VERTEX_APPS)
def test_chat_vertex_ai_matches_the_bill(played_on_vertex, app):
    played_on_vertex.assert_conforms(app)
    assert {call["provider"] for call in played_on_vertex.calls(app)} == {"vertex"}


def test_only_a_stream_needs_the_ttl_and_its_calls_say_so(played):
    played.assert_conforms("anthropic_without_ttl-plain")
    app = "anthropic_without_ttl-streamed"
    played.assert_played(app)
    assert played.overcharge(app) < 0
    assert ["Send ttl" in call["adjustment"] for call in played.calls(app)] == [True] * 3


@pytest.mark.parametrize("app", METERED)
def test_the_callback_matches_the_bill_and_shows_no_change(played, wiretap, app):
    metered.assert_healthy(played, wiretap, app, sees_the_body=False)
    assert {call["user"] for call in played.calls(app)} == {"u-17" if app in ASYNC else None}


@pytest.mark.parametrize("app", BROKEN)
def test_a_timestamp_shows_as_a_changed_system_prompt(played, app):
    metered.assert_system_prompt_changed(played, app)


def test_cached_and_refused_calls_are_left_out_and_streams_without_usage_are_counted(played):
    assert metered.told(played, MISHAPS) == {"answers": ["It has shipped."] * 2, "status": 404, "unmeasured": 2}
    first, _, _, unparsed = played.bill(MISHAPS)
    calls = [(call["id"], call["tokens"]) for call in played.calls(MISHAPS)]
    assert calls == [(first.id, first.tokens), (unparsed.id, unparsed.tokens)]
