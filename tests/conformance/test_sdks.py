"""The providers' own SDKs, with the manual's recipes and through the client's `wrap`."""

import pytest

from tests.conformance import metered
from tests.conformance.rig import both_ways

ROUTES = (
    *("claude", "claude_on_vertex", "claude_on_bedrock", "openai_chat", "openai_responses"),
    *("gemini", "gemini_on_vertex", "converse"),
)
BY_RECIPE = [*both_ways(*ROUTES), "claude_events-streamed"]
WRAPPED = [f"metered_{app}" for app in (*BY_RECIPE, *both_ways("gemini_chat", "async_gemini_chat"))]
BROKEN = [
    f"metered_broken_{route}-plain" for route in ("claude", "openai_chat", "openai_responses", "gemini", "converse")
]


@pytest.fixture(scope="module")
def played(rig, wiretap):
    rig.run("frameworks", "play_sdks.py", *BY_RECIPE, *WRAPPED, *BROKEN, CACHEMETER_URL=wiretap.url)
    return rig


@pytest.mark.parametrize("app", BY_RECIPE + WRAPPED)
def test_each_matches_the_bill(played, app):
    played.assert_conforms(app)
    assert [call["id"] for call in played.calls(app)] == [charge.id or charge.request_id for charge in played.bill(app)]


@pytest.mark.parametrize("app", WRAPPED)
def test_a_healthy_loop_shows_no_change(played, wiretap, app):
    metered.assert_healthy(played, wiretap, app)


@pytest.mark.parametrize("app", BROKEN)
def test_a_timestamp_shows_as_a_changed_system_prompt(played, app):
    metered.assert_system_prompt_changed(played, app)
