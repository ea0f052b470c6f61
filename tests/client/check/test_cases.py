import base64
import io
import struct

import pytest
from anthropic import NOT_GIVEN, omit
from anthropic.types import TextBlock, ToolUseBlock
from pypdf import PdfWriter

from cachemeter_client import assert_caches, assert_same_prefix, check_requests, with_cache_markers
from pricing.caches import known_cache
from tests.client.check.cases import CASES

MARKER = {"type": "ephemeral"}


@pytest.mark.parametrize("name", CASES)
def test_the_shared_cases(name):
    case = CASES[name]
    report = check_requests(case["requests"], model=case.get("model"))
    found = [{"request": one.request, "kind": one.kind, "place": one.place} for one in report.findings]
    assert found == case["faults"]
    assert [None if usage.read is None else usage.read > 0 for usage in report.usage] == case["hits"]
    if "says" in case:
        assert case["says"] in report.findings[0].problem
    if "note" in case:
        assert case["note"] in " ".join(report.notes)


def request_with(content, model="claude-sonnet-4-6"):
    return {"model": model, "messages": [{"role": "user", "content": content}], "cache_control": MARKER}


def test_the_assertion_names_the_request_the_place_and_the_fix():
    with pytest.raises(AssertionError, match=r"(?s)Request 2, system\[0\]: .*a timestamp differs.*Fix: Move what"):
        assert_caches(CASES["a timestamp in the system prompt"]["requests"])


@pytest.mark.parametrize("name", ["no marker", "a conversation never reaches the minimum", "effort changes"])
def test_it_fails_what_the_older_assertion_passes(name):
    assert_same_prefix(*CASES[name]["requests"])
    with pytest.raises(AssertionError):
        assert_caches(CASES[name]["requests"])


@pytest.mark.parametrize(
    ("requests", "error"),
    [([], "no requests"), ([request_with("a"), {"usage": {}}], "Item 2 is not"), (request_with("a"), "a list")],
)
def test_what_is_not_a_list_of_requests_is_an_error(requests, error):
    with pytest.raises((ValueError, TypeError), match=error):
        assert_caches(requests)


def test_the_sdks_own_objects_and_our_markers_pass():
    reply = [TextBlock(type="text", text="Let me look."), ToolUseBlock(type="tool_use", id="t1", name="f", input={})]
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "Found."}]}
    history = [{"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": reply}, result]
    request = {"model": "claude-sonnet-4-6", "system": "word" * 2000}
    first = with_cache_markers(request | {"messages": history[:1], "thinking": NOT_GIVEN}, history=True)
    second = with_cache_markers(request | {"messages": history, "tool_choice": omit}, history=True)
    assert [usage.read for usage in assert_caches(iter([first, second])).usage] == [0, 2003]


def test_media_count_by_what_they_show():
    pdf, writer = io.BytesIO(), PdfWriter()
    for _ in range(3):
        writer.add_blank_page(600, 800)
    writer.write(pdf)

    def tokens(kind, content):
        source = {"type": "base64", "data": base64.b64encode(content).decode()}
        return check_requests([request_with([{"type": kind, "source": source}])]).usage[0].tokens

    def png(width, height):
        return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(300_000)

    # Anthropic's figures: 1,334 tokens for a megapixel, about 1,600 at most, and 1,500 to 3,000 for a page.
    assert tokens("image", png(1000, 1000)) == pytest.approx(1334, abs=20)
    assert tokens("image", png(4000, 3000)) == pytest.approx(1600, abs=20)
    assert 4500 < tokens("document", pdf.getvalue()) < 9000


@pytest.mark.parametrize(("model", "minimum"), [("claude-opus-5", 512), ("claude-opus-4-7", 2048), ("gpt-4o", 1024)])
def test_the_server_and_the_check_have_one_minimum(model, minimum):
    [finding] = check_requests([request_with("Hi", model)]).findings
    assert f"minimum of {minimum:,}" in finding.problem
    assert known_cache(model).minimum == minimum
