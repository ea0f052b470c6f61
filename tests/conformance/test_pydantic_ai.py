import pytest

from tests.conformance import metered
from tests.conformance.rig import both_ways

# pydantic-ai refuses tools with this model's reasoning over OpenAI Chat.
APPS = both_ways("anthropic", "openai_responses", "gemini", "bedrock")
RUN_STREAM = "metered_async_anthropic-streamed"
METERED = [*(f"metered_{app}" for app in APPS), RUN_STREAM]
FALLING_BACK = both_ways("metered_fallback")
UNHOOKED = both_ways("metered_unhooked")
BROKEN = ["metered_broken_anthropic-streamed", "metered_broken_bedrock-plain", "metered_broken_unhooked-plain"]
SHARED = "metered_shared-plain"


@pytest.fixture(scope="module")
def played(rig, wiretap):
    apps = [*APPS, *METERED, *FALLING_BACK, *UNHOOKED, *BROKEN, SHARED]
    rig.run("frameworks", "play_pydantic_ai.py", *apps, CACHEMETER_URL=wiretap.url)
    return rig


@pytest.mark.parametrize("app", APPS)
def test_each_matches_the_bill(played, app):
    played.assert_conforms(app)


@pytest.mark.parametrize("app", METERED)
def test_the_capability_matches_the_bill_and_shows_no_change(played, wiretap, app):
    metered.assert_healthy(played, wiretap, app)


@pytest.mark.parametrize("app", FALLING_BACK)
def test_only_the_model_that_answers_is_recorded(played, wiretap, app):
    played.assert_conforms(app)
    metered.assert_hashes_what_the_provider_got(played, wiretap.records(app), app)


@pytest.mark.parametrize("app", UNHOOKED)
def test_a_model_without_a_hook_is_recorded_from_its_messages(played, wiretap, app):
    metered.assert_healthy(played, wiretap, app, sees_the_body=False, times_first_token=False)
    assert all(".pydantic-ai." in record["segments"][0]["scheme"] for record in wiretap.records(app))


@pytest.mark.parametrize("app", BROKEN)
def test_a_timestamp_shows_as_a_changed_system_prompt(played, app):
    metered.assert_system_prompt_changed(played, app)


def test_calls_have_the_context_and_the_runs_conversation(played):
    assert {(call["user"], call["conversation"]) for call in played.calls(RUN_STREAM)} == {("u-17", "c1")}


def test_agents_that_share_a_model_keep_their_own_meters(played):
    _, own, others = metered.told(played, SHARED)["ids"]
    assert [call["id"] for call in played.calls(SHARED)] == [own]
    assert [call["id"] for call in played.calls(f"{SHARED}-other")] == [others]
