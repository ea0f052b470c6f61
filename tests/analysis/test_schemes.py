"""Fingerprints of different versions, forms and keys are never compared with each other."""

from collections import Counter
from random import Random

import msgspec
import pytest

from analysis.outcomes import rules
from analysis.outcomes.memory import Memory
from analysis.outcomes.turn import Turn
from cachemeter.demo import provider, traffic
from ingest.records import read_record
from pricing import updates
from pricing.book import PriceBook
from tests.support.api import START, openai_record, record
from tests.support.traffic import short_conversations

P = 14_000
RELEASED, OLD_KEY, NEW_KEY = None, "2.messages.aaaaaaaa", "2.messages.bbbbbbbb"
EXPIRED, LIKELY_CHANGED = ("ttl_expired", None), ("prefix_changed", None)
SYSTEM_CHANGED, HISTORY_CHANGED = ("prefix_changed", "system"), ("prefix_changed", "history")


def judged(records):
    """Each call's verdict, and what the rules then remember."""
    book, memory = PriceBook(updates.load(None)), Memory(lambda keys: {})
    verdicts = []
    for number, sent in enumerate(records, 1):
        call = read_record(sent, START)
        call.pk = number
        verdicts.append(rules.judge(Turn(call, book.model_of(call)), memory))
    return verdicts, memory


def prints(scheme, system="s", **history):
    """As with real keys, the same text has another hash in each scheme."""
    parts = [{"name": "tools", "hash": "t", "tokens": 6000}, {"name": "system", "hash": system, "tokens": 8000}]
    if history:
        parts.append({"name": "history", **history})
    for part in parts:
        part |= {name: f"{part[name]} by {scheme}" for name in ("hash", "extends") if name in part}
    return [{**part, "scheme": scheme} for part in parts]


def call(seconds, read, write, scheme, system="s", **fields):
    return record(seconds, read, write, segments=prints(scheme, system), **fields)


def turn(seconds, read, write, scheme, system="s", **history):
    return record(seconds, read, write, conversation="c", segments=prints(scheme, system, **history))


def automatic(seconds, cached, scheme, system="s"):
    return openai_record(seconds, P + 300, cached, segments=prints(scheme, system))


def cases(a, b):
    """The calls, in two schemes, and the last one's outcome and what changed."""
    return {
        "an expiry": ([call(0, 0, P, a), call(900, 0, P, b)], EXPIRED),
        "an expiry in a thread": (
            [turn(0, 0, P, a, hash="1"), turn(900, 0, P + 90, b, hash="2", extends="1")],
            EXPIRED,
        ),
        "a miss inside the TTL": ([call(0, 0, P, a), call(9, 0, P, b)], LIKELY_CHANGED),
        "a miss on a prefix that the other kept alive": (
            [call(0, 0, P, a), call(200, P, 0, b), call(400, P, 0, b), call(450, 0, P, a)],
            LIKELY_CHANGED,
        ),
        "a start beside the other's": (
            [call(0, 0, P, a), call(900, 0, P, b), call(900.1, 0, P, a)],
            ("parallel_start", None),
        ),
        "a timestamp": ([call(9 * n, 0, P, s, f"at {n}") for n, s in enumerate([a, b, a])], SYSTEM_CHANGED),
        "a timestamp in a thread": (
            [turn(9 * n, 0, P + 90 * n, s, f"at {n}") for n, s in enumerate([a, b, a])],
            SYSTEM_CHANGED,
        ),
        "an edit that changed the size": (
            [call(0, 0, P, a), call(9, P, 0, b), call(18, 6000, 8500, a, "edited")],
            SYSTEM_CHANGED,
        ),
        "an expiry after an edit that the other paid for": (
            [call(0, 0, P, a), call(9, 0, P, b, "edited"), call(900, 0, P, a, "edited")],
            EXPIRED,
        ),
        "a change after the switch": ([call(0, 0, P, a), call(9, P, 0, b), call(18, 0, P, b, "new")], SYSTEM_CHANGED),
        "an automatic cache's expiry": ([automatic(0, 0, a), automatic(9, P, a), automatic(9000, 0, b)], EXPIRED),
        "an automatic cache that the other kept alive": (
            [automatic(0, 0, a), automatic(9, P, a), automatic(500, P, b), automatic(900, 0, a)],
            ("unexplained", None),
        ),
        "a change on an automatic cache": (
            [automatic(0, 0, a), automatic(9, P, b), automatic(18, 0, a, "edited")],
            SYSTEM_CHANGED,
        ),
    }


@pytest.mark.parametrize("schemes", [(OLD_KEY, NEW_KEY), (RELEASED, NEW_KEY), (NEW_KEY, RELEASED)])
@pytest.mark.parametrize("name", cases(None, None))
def test_across_schemes(name, schemes):
    records, expected = cases(*schemes)[name]
    verdict = judged(records)[0][-1]
    assert (verdict.outcome, verdict.changed) == expected
    assert verdict.confirmed == bool(verdict.changed)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ({"count": 5, "extends_count": 3, "extends": "3"}, EXPIRED),
        ({"count": 5, "extends_count": 3, "extends": "edited"}, HISTORY_CHANGED),
        ({"count": 7, "extends_count": 5, "extends": "of a call that was never recorded"}, EXPIRED),
        ({"count": 3, "extends_count": 1, "extends": "trimmed"}, HISTORY_CHANGED),
    ],
)
def test_extends_counts_only_if_it_is_of_the_earlier_call(history, expected):
    records = [turn(0, 0, P, NEW_KEY, hash="3", count=3), turn(900, 0, P + 90, NEW_KEY, hash="new", **history)]
    verdict = judged(records)[0][-1]
    assert (verdict.outcome, verdict.changed) == expected


def test_cache_entries_hold_no_blocks_or_names():
    tools = {"name": "tools", "scheme": NEW_KEY, "hash": "kept", "blocks": "Ab3d:Ef5h", "names": ["search"]}
    _, memory = judged([record(0, write=P, conversation="c", segments=[tools])])
    stored = msgspec.msgpack.encode(list(memory.entries.values()))
    assert b"kept" in stored and b"Ab3d" not in stored and b"search" not in stored


def true_prints(request, scheme):
    """The first block is the system prompt, or the first two are. Any later ones are history."""
    fixed = 2 if request.fields["app"] in ("coding-agent", "support-bot") and "agent" not in request.fields else 1
    blocks = request.blocks
    parts = [{"name": "system", "hash": f"{scheme} {blocks[:fixed]}", "tokens": sum(b.tokens for b in blocks[:fixed])}]
    if "conversation" in request.fields:
        digest, earlier = (f"{scheme} {hash(history)}" for history in (blocks, blocks[:-1]))
        tokens = sum(block.tokens for block in blocks[fixed:])
        parts.append({"name": "history", "hash": digest, "extends": earlier, "tokens": tokens})
    return [{**part, "scheme": scheme} for part in parts]


FLEETS = {
    "mixed": lambda random, request: random.choice([RELEASED, OLD_KEY, NEW_KEY]),
    "rotated every hour": lambda random, request: f"2.messages.{request.at // 3600}",
}


@pytest.mark.parametrize("fleet", FLEETS)
def test_on_a_model_of_the_cache_no_change_is_false_and_causes_are_as_right_as_from_counts(fleet):
    random, end = Random(3), START.timestamp()
    requests = [*traffic.requests(end, 3, seed=3), *short_conversations(random, end)]
    requests = sorted((request for request in requests if request.blocks), key=lambda request: request.at)
    answers = provider.play(requests)
    from_counts, _ = judged({**answer.record, "segments": None} for answer in answers)
    verdicts, _ = judged(
        {**answer.record, "segments": true_prints(request, FLEETS[fleet](random, request))}
        for request, answer in zip(requests, answers, strict=True)
    )
    right = Counter()
    for answer, verdict, counted in zip(answers, verdicts, from_counts, strict=True):
        assert not verdict.changed or answer.cause == "prefix_changed"
        right.update(by_prints=verdict.outcome == answer.cause, by_counts=counted.outcome == answer.cause)
        right.update(changes=answer.cause == "prefix_changed", named=verdict.changed == "system")
    assert right["by_prints"] >= right["by_counts"]
    assert right["named"] > right["changes"] / 4
