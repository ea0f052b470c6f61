"""Labels that only a gateway with a database, or a graph, would give. The conformance suite runs the libraries."""

import pytest

from cachemeter_client import Meter, langchain_calls, litellm_details
from ingest.litellm import read_payload
from ingest.records import read_record
from tests.support.api import START

KEY = {"user_api_key_alias": "search-key", "user_api_key_team_alias": "search", "user_api_key_end_user_id": "u-17"}
USAGE = {"prompt_tokens": 9, "completion_tokens": 1}


@pytest.mark.parametrize(
    ("metadata", "app"),
    [
        (KEY, "search-key"),
        (KEY | {"user_api_key_alias": None}, "search"),
        (KEY | {"requester_metadata": {"app": "bot", "session_id": "s1", "agent": "a", "release": "1.4"}}, "bot"),
        (KEY | {"session_id": "made-up", "litellm_session_id_generated": True}, "search-key"),
    ],
)
def test_both_litellm_callbacks_label_a_call_alike(receiver, metadata, app):
    url = "https://europe-west4-aiplatform.googleapis.com/v1/models/gemini-3.5-flash:generateContent"
    tags = ["plan: pro", "beta", "User-Agent: curl", "k" * 65, *(f"n{number}:x" for number in range(30))]
    payload = {"id": "x" * 300, "model": "vertex_ai/gemini-3.5-flash", "custom_llm_provider": "vertex_ai"}
    payload |= {"api_base": url, "request_tags": tags, "metadata": metadata | {"usage_object": USAGE}}
    details = {"litellm_params": {"metadata": metadata}}
    implied, given = litellm_details.implied_fields(details, url), litellm_details.given_fields(details)
    meter = Meter(receiver.url, "key")
    observation = meter._begin({}, implied, None, given)
    litellm_details.complete_fields(observation.fields, payload)
    observation.see({"usage": USAGE})
    observation.finish()

    assert meter.flush()
    by_client, by_server = read_record(receiver.records()[0], START.replace(year=2100)), read_payload(payload, START)
    assert (by_client.app, by_client.user, by_client.region, len(by_client.tags)) == (app, "u-17", "europe-west4", 20)
    for name in ("id", "model", "provider", "app", "conversation", "agent", "release", "user", "tags", "region"):
        assert getattr(by_client, name) == getattr(by_server, name)


def test_each_node_of_a_langgraph_thread_is_an_agent():
    node = {"thread_id": 7, "langgraph_node": "model", "langgraph_checkpoint_ns": "tools:1f0a|model:9c2e"}
    assert langchain_calls.graph_thread(node) == {"conversation": "7", "agent": "tools/model"}
    assert langchain_calls.graph_thread(node | {"lc_agent_name": "finder"})["agent"] == "finder:tools/model"
    assert langchain_calls.graph_thread({"thread_id": 7}) == {}
