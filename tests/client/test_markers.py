import copy
from itertools import product

import pytest

from cachemeter_client import assert_same_prefix, first_difference, unstable_content, with_cache_markers

SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
REQUEST = {
    "model": "m",
    "tools": [{"name": "a"}, {"name": "b"}],
    "system": "Rules.",
    "messages": [{"role": "user", "content": "Hi"}],
}


def markers(request):
    blocks = [*request["tools"], *request["system"]]
    blocks += [
        block for message in request["messages"] if isinstance(message["content"], list) for block in message["content"]
    ]
    return [block["cache_control"] for block in (*blocks, request) if "cache_control" in block]


def test_a_deferred_tool_is_never_marked():
    deferred = {"name": "b", "defer_loading": True}
    marked = with_cache_markers(REQUEST | {"tools": [{"name": "a", "defer_loading": False}, deferred]})
    assert marked["tools"] == [{"name": "a", "defer_loading": False, "cache_control": SHORT}, deferred]
    assert with_cache_markers(REQUEST | {"tools": [deferred]})["tools"] == [deferred]


def test_all_four_places():
    marked = with_cache_markers(REQUEST, ttl="1h", memory="Likes tea.", history=True)
    assert marked["tools"] == [{"name": "a"}, {"name": "b", "cache_control": LONG}]
    assert marked["system"] == [
        {"type": "text", "text": text, "cache_control": LONG} for text in ("Rules.", "Likes tea.")
    ]
    assert marked["messages"][0]["content"] == [{"type": "text", "text": "Hi", "cache_control": LONG}]


@pytest.mark.parametrize(
    ("ttl", "on_tool", "on_message"), [*product(["5m", "1h"], [None, LONG], [None, SHORT, LONG]), ("1h", SHORT, SHORT)]
)
def test_existing_markers_the_limit_and_the_order(ttl, on_tool, on_message):
    earlier = {
        "role": "user",
        "content": [{"type": "text", "text": "x", **({"cache_control": on_message} if on_message else {})}],
    }
    tool = {"name": "a", **({"cache_control": on_tool} if on_tool else {})}
    request = {**REQUEST, "tools": [tool], "messages": [earlier, *REQUEST["messages"]]}
    before = copy.deepcopy(request)
    marked = with_cache_markers(request, ttl=ttl, memory="m", history=True)
    ttls = [marker.get("ttl", "5m") for marker in markers(marked)]
    assert request == before and marked["messages"][0] == earlier
    assert len(ttls) == 4 and ttls == sorted(ttls)


def test_where_a_prefix_first_differs():
    first = with_cache_markers(REQUEST)
    assert_same_prefix(first, with_cache_markers({**REQUEST, "messages": [{"role": "user", "content": "At 12:00:01"}]}))
    assert "another order" in first_difference(first, with_cache_markers({**REQUEST, "tools": REQUEST["tools"][::-1]}))
    assert first_difference(first, with_cache_markers({**REQUEST, "system": "Rulez."})).startswith("system[0] differs")
    assert first_difference(first, {**first, "model": "n"}).startswith("model")


@pytest.mark.parametrize("text", ["2026-11-03T09:00", "123e4567-e89b-12d3-a456-426614174000"])
def test_unstable_content(text):
    request = with_cache_markers({**REQUEST, "system": f"Now {text}."})
    assert text in unstable_content(request)[0]
    with pytest.raises(AssertionError, match=r"system\[0\] has a"):
        assert_same_prefix(request, request)
