"""LiteLLM's SDK, with the manual's recipe and with its callback."""

import pytest

from tests.conformance import metered
from tests.conformance.rig import both_ways

BY_RECIPE = both_ways("anthropic", "openai", "gemini", "bedrock")
# The last of them ends the process as soon as its answer has come.
METERED = [f"metered_{app}" for app in (*BY_RECIPE, *both_ways("async_openai", "async_anthropic"))]
BROKEN = ["metered_broken_anthropic-streamed", "metered_async_broken_bedrock-plain"]
MISHAPS, HELD = "metered_mishaps-plain", "metered_held-plain"


@pytest.fixture(scope="module")
def played(rig, wiretap):
    rig.run("frameworks", "play_litellm.py", *BY_RECIPE, MISHAPS, HELD, *BROKEN, *METERED, CACHEMETER_URL=wiretap.url)
    return rig


@pytest.mark.parametrize("app", BY_RECIPE)
def test_the_recipe_matches_the_bill(played, app):
    played.assert_conforms(app)


@pytest.mark.parametrize("app", METERED)
def test_the_callback_matches_the_bill_and_shows_no_change(played, wiretap, app):
    metered.assert_healthy(played, wiretap, app)
    assert [(call["user"], call["tags"]) for call in played.calls(app)] == [("u-17", {"plan": "pro"})] * 3


@pytest.mark.parametrize("app", BROKEN)
def test_a_timestamp_shows_as_a_changed_system_prompt(played, app):
    metered.assert_system_prompt_changed(played, app)


def test_a_refused_call_is_left_out_and_streams_without_usage_are_counted(played):
    assert metered.told(played, MISHAPS) == {"status": 404, "unmeasured": 2}
    assert [call["id"] for call in played.calls(MISHAPS)] == [played.bill(MISHAPS)[0].id]


def test_a_history_that_the_provider_holds_is_one_conversation(played, wiretap):
    metered.assert_carried_on(wiretap, HELD)
