import json

import anthropic
import openai
import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage

from cachemeter_client import first_difference
from cachemeter_client.fingerprints import Fingerprints
from cachemeter_client.prompt import Prompt
from tests.support.api import record

MARKER = {"cache_control": {"type": "ephemeral"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def describe(request, fingerprints=None):
    return (fingerprints or Fingerprints("key")).describe(request, Prompt.of(request), None, None)


def marked_last(api, length, has_strings, first_words="Hi"):
    """The first messages of a conversation, with a breakpoint on the last of them."""
    key, kind = ("messages", "text") if api == "chat" else ("input", "input_text")
    result = ({"role": "tool"}, "content") if api == "chat" else ({"type": "function_call_output"}, "output")
    turns = [({"role": "developer"}, "content"), ({"role": "user"}, "content"), result, ({"role": "user"}, "content")]
    messages = []
    for index, (message, place) in enumerate(turns[:length]):
        text = first_words if index == 1 else f"Text {index}"
        if index == length - 1:
            content = [{"text": text, "type": kind, **BREAKPOINT}]
        else:
            content = text if has_strings else [{"text": text, "type": kind}]
        messages.append({**message, place: content})
    return {key: messages}


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("has_strings", [False, True])
@pytest.mark.parametrize("length", [2, 3])
def test_a_moved_breakpoint_is_no_change(api, has_strings, length):
    earlier, later = marked_last(api, length, has_strings), marked_last(api, length + 1, has_strings)
    edited = marked_last(api, length + 1, has_strings, "Bye")
    fingerprints = Fingerprints("key")
    before, after = describe(earlier, fingerprints), describe(later, fingerprints)
    assert before["conversation"] == after["conversation"]
    assert after["segments"][0] == before["segments"][0] == describe(marked_last(api, 1, has_strings))["segments"][0]
    assert after["segments"][-1]["extends"] == before["segments"][-1]["hash"]
    assert describe(edited)["segments"][-1]["hash"] != after["segments"][-1]["hash"]
    assert first_difference(earlier, later) is None
    assert first_difference(earlier, edited).startswith("messages[0].content[0] differs")


def test_in_explicit_mode_what_follows_the_last_breakpoint_may_change():
    def request(mode, day):
        blocks = [{"type": "text", "text": "Rules.", **BREAKPOINT}, {"type": "text", "text": day}]
        return {"messages": [{"role": "system", "content": blocks}], "prompt_cache_options": {"mode": mode}}

    assert first_difference(request("explicit", "Monday"), request("explicit", "Friday")) is None
    assert first_difference(request("implicit", "Monday"), request("implicit", "Friday")).startswith("system[1]")


def test_a_marker_inside_a_tool_result_is_no_content():
    def request(marker):
        result = {"type": "tool_result", "content": [{"type": "text", "text": "Done.", **marker}]}
        return {"messages": [{"role": "user", "content": [result]}]}

    assert describe(request(MARKER))["segments"] == describe(request({}))["segments"]


def hashes(request):
    return [segment["hash"] for segment in describe(request)["segments"]]


def test_what_only_python_can_pass_is_hashed_as_the_json_that_is_sent():
    def request(*blocks, **tool):
        return {"tools": ({"name": "t", **tool},), "messages": [{"role": "assistant", "content": blocks}]}

    sent = request(
        {"type": "text", "text": "😀"},
        {"type": "tool_use", "id": "1", "name": "t", "input": {"1": 2, "b": None}},
        {"type": "image", "source": {"bytes": "+/8="}},
    )
    passed = request(
        TextBlock(citations=None, text="😀", type="text"),
        ToolUseBlock(id="1", input={"b": None, "1": 2.0}, name="t", type="tool_use", caller={"type": "direct"}),
        {"type": "image", "source": {"bytes": b"\xfb\xff"}},
        description=anthropic.NOT_GIVEN,
        strict=openai.omit,
    )
    assert hashes(passed) == hashes(json.loads(json.dumps(sent)))
    assert hashes(request({"type": "text", "text": "\ud83d\ude00"})) == hashes(request({"type": "text", "text": "😀"}))
    echoed = ChatCompletionMessage(content="Hi", refusal=None, role="assistant", annotations=[])
    assert hashes({"messages": [echoed]}) == hashes({"messages": [{"role": "assistant", "content": "Hi"}]})


def test_a_generator_is_left_for_the_sdk():
    blocks = iter([{"type": "text", "text": "Hi"}])
    describe({"messages": [{"role": "user", "content": blocks}]})
    assert list(blocks)


@pytest.mark.parametrize(
    "make",
    [
        lambda keys: {"tools": [{"name": key} for key in keys], "messages": []},
        lambda keys: {"tools": [{"name": "t", "input_schema": dict.fromkeys(keys, 1)}], "messages": []},
        lambda keys: {"messages": [{"content": [{"type": "tool_use", "input": dict.fromkeys(keys, 1)}]}]},
        lambda keys: {"tools": [{"function": {"parameters": dict.fromkeys(keys, 1)}}], "messages": []},
        lambda keys: {"contents": [{"parts": [{"functionCall": {"args": dict.fromkeys(keys, 1)}}]}]},
        lambda keys: {"modelId": "m", "system": [{"text": key} for key in keys]},
    ],
)
def test_the_order_that_the_model_reads_is_kept(make):
    assert hashes(make("ab")) != hashes(make("ba"))


@pytest.mark.parametrize(
    ("form", "body"),
    [
        ("messages", {"model": "claude-sonnet-4-6", "messages": [{"role": "user", "content": "Hi"}]}),
        ("messages", {"model": "m", "system": "Rules.", "messages": []}),
        ("chat", {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}),
        ("chat", {"model": "anthropic/claude-sonnet-4.6", "messages": [{"role": "system", "content": "Rules."}]}),
        ("responses", {"model": "gpt-4o", "input": "Hi"}),
        ("gemini", {"contents": [], "toolConfig": {}}),
        ("converse", {"system": [{"text": "Rules."}], "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}),
    ],
)
def test_a_form_that_is_not_given_is_recognised(form, body):
    assert Prompt.of(body).form == form


def chat(length, time="9:00"):
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Text {n}"} for n in range(length)]
    return {"model": "claude-sonnet-4-6", "system": f"Rules, as of {time}.", "messages": messages, **MARKER}


def test_a_client_that_has_seen_other_prompts_makes_the_same_segments():
    shared, block = Fingerprints("key"), {"type": "text", "text": "Rules."}
    for request in ({"tools": [block]}, {"system": [block]}, {"system": "Others."}, {"tools": [block]}):
        assert describe(request, shared) == describe(request)


def links(*lengths, conversation=None):
    """Each call's conversation, numbered from 0, and its `extends_count`."""
    fingerprints, numbers, found = Fingerprints("key"), {}, []
    for request in map(chat, lengths):
        described = fingerprints.describe(request, Prompt.of(request), conversation, None)
        number = numbers.setdefault(described["conversation"], len(numbers))
        found.append((number, described["segments"][-1].get("extends_count")))
    return found


@pytest.mark.parametrize("conversation", [None, "c"])
def test_a_request_that_is_sent_again_keeps_its_conversation_and_previous_length(conversation):
    assert links(1, 3, 3, 3, 5, conversation=conversation) == [(0, None), (0, 1), (0, 1), (0, 1), (0, 3)]


def test_a_repeat_does_not_join_a_conversation_that_has_just_opened_with_the_same_greeting():
    assert links(1, 3, 5, 1, 5) == [(0, None), (0, 1), (0, 3), (1, None), (0, 3)]


@pytest.mark.parametrize(
    ("lengths", "conversations"), [((1, 1, 1), [0, 1, 2]), ((3, 3, 3), [0, 1, 2]), ((1, 3, 1, 3), [0, 0, 1, 1])]
)
def test_conversations_that_begin_alike_stay_apart(lengths, conversations):
    assert [number for number, _ in links(*lengths)] == conversations


def test_the_call_that_was_answered_comes_before_a_longer_match():
    # The call of two messages ends with a prefilled reply. The third call answers the first message.
    assert [number for number, _ in links(2, 1, 3)] == [0, 1, 1]


def as_released(length, time="9:00"):
    """What the client of release 0.2.0 made of `chat`, with the key "key"."""
    system = {"9:00": "e35a841eb4c47c039c75eecf", "9:01": "e334ff8d7eeab54359b4c705"}
    history = {
        1: "049e8481841d902b6969d534",
        3: "4fbb746fa780d2b0bc98348d",
        5: "6ae9a7240586c2f7fa415bc8",
        7: "0e47004e86f31f3921473e73",
    }
    return [
        {"name": "system", "hash": system[time], "tokens": 11},
        {"name": "history", "hash": history[length], "extends": history.get(length - 2)},
    ]


def made_by(fingerprints, request):
    return fingerprints.describe(request, Prompt.of(request), "c", None)["segments"]


def causes(api, prints, seconds):
    """Of one conversation, in which every call writes everything."""
    api.send(*(record(n * seconds, 0, 9000 + n * 20, conversation="c", segments=one) for n, one in enumerate(prints)))
    return [(call["outcome"], call["changed"]) for call in api.calls()[1:]]


def test_expiries_stay_expiries_between_released_and_new_clients_and_after_a_new_key(api):
    new, rotated = Fingerprints("key"), Fingerprints("another key")
    prints = [as_released(1), made_by(new, chat(3)), as_released(5), as_released(7)]
    prints += [made_by(new, chat(9)), made_by(rotated, chat(11))]
    assert causes(api, prints, 900) == [("ttl_expired", None)] * 5


def test_released_fingerprints_still_show_a_change_with_new_ones_between_them(api):
    prints = [as_released(1), as_released(3, "9:01"), made_by(Fingerprints("key"), chat(5, "9:02")), as_released(7)]
    assert [changed for _, changed in causes(api, prints, 9)] == ["system", None, "system"]


def test_two_processes_that_take_turns_show_an_edit_and_nothing_else(api):
    clients, edited = [Fingerprints("key"), Fingerprints("key")], chat(9)
    edited["messages"][2]["content"] = "Edited"
    requests = [chat(1), chat(3), chat(5), chat(7), edited]
    prints = [made_by(clients[n % 2], request) for n, request in enumerate(requests)]
    assert causes(api, prints, 900) == [*[("ttl_expired", None)] * 3, ("prefix_changed", "history")]


def test_markers_that_move_within_the_system_prompt_are_no_change(api):
    def request(*marked):
        system = [{"type": "text", "text": text, **(MARKER if text in marked else {})} for text in "abc"]
        return {"system": system, "messages": [{"role": "user", "content": "Hi"}]}

    prints = [made_by(Fingerprints("key"), request(*marked)) for marked in ("c", "ac", "bc", "b", "c")]
    assert causes(api, prints, 900) == [("ttl_expired", None)] * 4
