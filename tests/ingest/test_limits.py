import gzip
import json
import resource

import pytest

from tests.support.api import record

MEGABYTE = 1 << 20
DEEP = '{"model": "m", "content": ' + "[" * 50_000 + "]" * 50_000 + "}"


@pytest.mark.parametrize(
    ("setting", "fields", "subject"),
    [
        ("MAX_APPS", lambda name: {"app": name}, "app"),
        ("MAX_MODELS", lambda name: {"model": name}, "model"),
        ("MAX_TAG_KEYS", lambda name: {"tags": {name: "x"}}, "a key in tags"),
        ("MAX_TAG_VALUES", lambda name: {"tags": {"user": name}}, "tags.user"),
    ],
)
def test_one_name_too_many_costs_only_its_own_calls(api, settings, setting, fields, subject):
    setattr(settings, setting, 2)
    api.send(record(**fields("a")))
    answer = api.post([record(fresh=-1), *(record(**fields(name)) for name in "bcab")]).json()
    assert answer["accepted"] == 3
    assert answer["rejected"][1:] == [
        {"index": 2, "error": f"{subject} is new, and the project already has its limit of 2 (CACHEMETER_{setting})"}
    ]
    assert api.post(record(**fields("c"))).status_code == 422
    assert api.get("summary")["calls"] == 4


@pytest.mark.parametrize("joined", [lambda parts: b"[" + b", ".join(parts) + b"]", b"\n".join], ids=["array", "lines"])
@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (DEEP.encode(), "nested too deeply"),
        (b'{"fresh": ' + b"9" * 5000 + b"}", "digits"),
        (b'{"app": "\xff"}', "UTF-8"),
    ],
    ids=["nesting", "number", "bytes"],
)
def test_a_record_that_stops_the_parser_costs_only_itself(api, joined, bad, error):
    good = json.dumps(record(app='a ], "quoted" \\ [')).encode()
    answer = api.post(joined([good, bad, good])).json()
    [rejected] = answer["rejected"]
    assert (answer["accepted"], rejected["index"]) == (2, 1) and error in rejected["error"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="a running process can be capped only on Linux")
def test_oversized_bodies_under_a_memory_cap(server):
    key = server.key("limits")
    server.post(key, record())
    serving = max(server.child("web").children(), key=lambda process: process.memory_info().rss)
    unlimited = serving.rlimit(resource.RLIMIT_DATA)
    serving.rlimit(resource.RLIMIT_DATA, (serving.memory_info().data + 250 * MEGABYTE, unlimited[1]))
    bodies = [
        (b"0" * 500 * MEGABYTE, 413, "after decompression"),
        (b"[" + b"{}," * 6_000_000 + b"{}]", 413, "objects and lists"),
        (b"[" * 19 * MEGABYTE, 413, "objects and lists"),
        (b"[" + b"0," * 9_000_000 + b"0]", 413, "10,000 records"),
        (b"{}\n" + b"11\n" * 6_000_000, 413, "10,000 records"),
        (json.dumps(record(app="x" * 19 * MEGABYTE)).encode(), 422, "at most 256 characters"),
    ]
    try:
        for body, status, reason in bodies:
            headers = {"Authorization": f"Bearer {key}", "Content-Encoding": "gzip"}
            reply = server.http.post("/api/v1/usage", content=gzip.compress(body, 1), headers=headers)
            assert (reply.status_code, reason in reply.text) == (status, True), reply.text
        assert server.post(key, [record(content="x" * 1800)] * 10_000).json()["accepted"] == 10_000
        assert serving.is_running()
    finally:
        serving.rlimit(resource.RLIMIT_DATA, unlimited)
