"""Where a prompt changed, from the Python client's fingerprints to the words on a page."""

from random import Random

import msgspec
import pytest
from django.urls import reverse

from analysis.places.finding import places_of
from cachemeter_client.fingerprints import Fingerprints
from cachemeter_client.prompt import Prompt
from dashboard.pages.places import every_change, where
from ingest.models import StoredCall
from ingest.records import read_record
from tests.support.api import START, record

MARKER = {"cache_control": {"type": "ephemeral"}}
WORDS = "word "


def segments(requests, tool_names=False):
    """Of requests in one conversation."""
    fingerprints = Fingerprints("key", tool_names)
    return [fingerprints.describe(one, Prompt.of(one, "messages"), "c", None)["segments"] for one in requests]


def places(part, *requests, tool_names=False):
    earlier, later = (read_record(record(segments=one), START) for one in segments(requests, tool_names))
    return places_of(part, earlier, later)


def tools(names):
    """A name with a star is the same tool with another description."""
    listed = [{"name": str(name).rstrip("*"), "description": f"Does {name}."} for name in names]
    return {"tools": listed, "system": "Rules."}


def system(*texts):
    return {"system": [{"type": "text", "text": text} for text in texts]}


def history(texts):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]}


def turns(count):
    """Each message's line has 400 bytes or a few more, so about 100 tokens."""
    return [f"{number:5}{WORDS * 68}" for number in range(count)]


MANY = list(range(1, 301))
TOOL_CASES = [
    ("abc", "abxc", "Tool 3 was added."),
    ("abc", "ac", "The former tool 2 was removed."),
    ("abcd", "bcda", "Tool 1 was moved to position 4."),
    ("abcd", "dabc", "Tool 4 was moved to position 1."),
    ("abc", ["a", "b*", "c"], "Tool 2 was edited."),
    ("abc", ["x", "a", "b*", "c"], "Tool 1 was added; tool 3 was edited."),
    ("abc", "axc", "The former tool 2 was removed; tool 2 was added."),
    ("aab", "ab", "The former tool 2 was removed."),
    ("a", "", "The former tool 1 was removed."),
    ("", "abcde", "Tool 1 was added; tool 2 was added; tool 3 was added; and there are 2 more changes."),
    (MANY, [*MANY[:249], "250*", *MANY[250:]], "Tool 250 was edited."),
    (MANY, [*MANY[:9], *MANY[10:280], 10, *MANY[280:]], "Tool 10 was moved to position 280."),
    (range(600), ["new", *range(600)], "Tool 1 was added."),
    (range(600), range(1, 600), "The former tool 1 was removed."),
]


@pytest.mark.parametrize(("before", "now", "sentence"), TOOL_CASES)
def test_tools(before, now, sentence):
    assert where("tools", places("tools", tools(before), tools(now))) == sentence


def test_a_calls_page_lists_the_changes_that_its_sentence_leaves_out():
    assert every_change(places("tools", tools("a"), tools("abcd"))) == []
    assert every_change(places("tools", tools("a"), tools("abcde")))[-1] == "tool 5 was added"


def test_a_tool_past_the_limit_has_no_place():
    assert places("tools", tools(range(600)), tools([*range(599), "599*"])) == []


def test_names_are_sent_only_if_asked_for():
    requests = tools(["search", "refund"]), tools(["search"])
    assert "refund" not in repr(segments(requests))
    found = places("tools", *requests, tool_names=True)
    assert where("tools", found) == "The former tool 2 (“refund”) was removed."


@pytest.mark.parametrize(("before", "after"), [(0, 3000), (1700, 1700), (3000, 0), (40_000, 9000), (30, 30)])
def test_a_timestamp_in_one_block_is_placed_within_an_eighth_of_it(before, after):
    requests = (system(f"{WORDS * before}{time}{WORDS * after}") for time in ("9:59:59", "10:00:00"))
    [place] = places("system", *requests)
    assert place.position == place.last_position == 1
    assert place.from_token <= (len('{"text":"') + len(WORDS) * before) // 4 <= place.to_token
    assert place.to_token - place.from_token <= max(256, len(WORDS) * (before + after) / 4 / 8)


def test_a_block_that_outgrows_its_pieces_is_not_placed_at_its_start():
    [place] = places("system", system(WORDS * 3200), system(WORDS * 3400))
    assert place.from_token <= 4000 <= place.to_token


@pytest.mark.parametrize(
    ("now", "sentence"),
    [
        (["a", "x", "c"], "The first difference is in block 2, about 1,000 to 1,300 tokens into the system prompt."),
        (["x", "a", "b", "c"], "Block 1 was added, at the start of the system prompt."),
        (["a", "c"], "Block 2 was removed, about 1,000 tokens into the system prompt."),
        (["a", "b", "c", "d", "e"], "Blocks 4 to 5 were added, about 3,000 tokens into the system prompt."),
        (["a"], "Blocks 2 to 3 were removed, about 1,000 tokens into the system prompt."),
    ],
)
def test_system_blocks(now, sentence):
    requests = (system(*(letter * 4000 for letter in letters)) for letters in ("abc", now))
    assert where("system", places("system", *requests)) == sentence


def test_memory_is_counted_as_the_request_has_it():
    def request(notes):
        return {"system": [{"type": "text", "text": text, **MARKER} for text in (WORDS * 1600, notes)]}

    [place] = places("memory", request("Likes tea."), request("Likes coffee."))
    assert (place.position, round(place.from_token, -2)) == (2, 2000)


@pytest.mark.parametrize("count", [3, 21, 23, 47, 95, 2001])
def test_an_edited_message_is_within_the_place_given(count):
    for edited in {0, count - 1, *Random(count).sample(range(count), 3)}:
        now = turns(count + 2)
        now[edited] = now[edited].replace("word", "edit", 1)
        [place] = places("history", history(turns(count)), history(now))
        assert place.change == "edited" and place.position <= edited + 1 <= place.last_position
        assert place.from_token <= edited * 102 and edited * 99 <= place.to_token
        if count < 22 or edited in (0, count - 1):
            assert place.position == place.last_position
        elif count == 2001:
            assert place.last_position - place.position < 128


@pytest.mark.parametrize("count", [9, 2001])
def test_a_sliding_window(count):
    found = places("history", history(turns(count)), history(turns(count + 2)[2:]))
    assert where("history", found) == "Messages 1 to 2 were removed, at the start of the history."


def test_a_history_that_only_grew_has_no_place():
    assert places("history", history(turns(99)), history(turns(101))) == []


def test_fingerprints_are_bounded():
    huge = tools(range(2000)) | system(*[WORDS * 5000] * 24) | history(turns(3000))
    assert len(msgspec.json.encode(segments([huge]))) < 8000


def send_changed_tools(api, name):
    """Two calls on different days, so that a list of one day has to fetch the other."""
    before, now = segments([tools(["search", name]), tools(["search", f"{name}*"])], tool_names=True)
    api.send(record(0, write=9000, conversation="c", segments=before))
    api.send(record(200_000, write=9010, conversation="c", segments=now))


def test_the_api_gives_the_place(api):
    send_changed_tools(api, "refund")
    place = {"change": "edited", "position": 2, "last_position": 2, "name": "refund"}
    place |= {"moved_from": None, "from_token": None, "to_token": None}
    assert [call["changed_at"] for call in api.calls()] == [[], [place]]
    assert [call["changed_at"] for call in api.calls(outcome="lost")] == [[place]]


def test_pages_give_the_place_and_a_name_stays_text(api, browser_client):
    send_changed_tools(api, "<img src=x>")
    api.get("summary")
    miss = StoredCall.objects.latest("started_at")
    pages = reverse("call", args=[api.project.pk, miss.id]), reverse("misses", args=[api.project.pk])
    for url in pages:
        page = browser_client.get(url, {"from": "2026-11-01", "to": "2026-11-09"}).text
        assert "The tool definitions changed. Tool 2 (“&lt;img src=x&gt;”) was edited." in page
        assert "<img src=x>" not in page
