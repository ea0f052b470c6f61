"""Other products' exports of single calls. Dollars are worked out from list prices."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from ingest.files import read_file
from ingest.files.reading import Options
from ingest.importer import Importer
from ingest.store import store
from ingest.values import Rejected

WHEN = datetime(2026, 11, 3, 9, tzinfo=UTC)


def results(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return [found.result for found in read_file(io.BytesIO(data), Options(**options))]


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def table(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    for row in rows:
        writer.writerow({name: json.dumps(cell) if isinstance(cell, dict) else cell for name, cell in row.items()})
    return text.getvalue()


def counts(call):
    return call.fresh, call.read, call.write, call.output


def import_into(api, content):
    importer = Importer(partial(store, api.project.pk))
    importer.add("export", io.BytesIO(content.encode()), Options(), named=True)
    importer.flush()
    return importer.score


# Bedrock

LOGGED = {"inputTokenCount": 10, "cacheReadInputTokenCount": 5000, "cacheWriteInputTokenCount": 2000}
CLAUDE_USAGE = {
    "input_tokens": 10,
    "cache_read_input_tokens": 5000,
    "cache_creation_input_tokens": 2000,
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 2000},
    "output_tokens": 100,
}
CLAUDE_REPLY = {"id": "msg_bdrk_01", "model": "claude-sonnet-4-6", "role": "assistant", "usage": CLAUDE_USAGE}
CONVERSE_REPLY = {
    "output": {"message": {"role": "assistant", "content": [{"text": "a secret reply"}]}},
    "usage": {
        "inputTokens": 10,
        "cacheReadInputTokens": 5000,
        "cacheWriteInputTokens": 2000,
        "cacheDetails": [{"ttl": "1h", "inputTokens": 2000}],
        "outputTokens": 100,
    },
}
CLAUDE_STREAM = [
    {"type": "message_start", "message": {**CLAUDE_REPLY, "usage": {**CLAUDE_USAGE, "output_tokens": 1}}},
    {"type": "content_block_delta", "delta": {"text": "a secret reply"}},
    {"type": "message_delta", "usage": {"output_tokens": 100}},
    {"type": "message_stop", "amazon-bedrock-invocationMetrics": {"inputTokenCount": 10, "outputTokenCount": 100}},
]


def invocation(sent=LOGGED, reply=None, **fields):
    return {
        "schemaType": "ModelInvocationLog",
        "schemaVersion": "1.0",
        "timestamp": "2026-11-03T09:00:00Z",
        "region": "us-east-1",
        "requestId": "request-1",
        "operation": "Converse",
        "modelId": "global.anthropic.claude-sonnet-4-6",
        "identity": {"arn": "arn:aws:iam::111122223333:role/support"},
        "input": {"inputBodyJson": {"messages": [{"content": "a secret prompt"}]}, **sent},
        "output": {"outputBodyJson": reply, "outputTokenCount": 100},
        **fields,
    }


@pytest.mark.parametrize(
    ("sent", "reply", "ttl"),
    [
        (LOGGED, None, None),
        (LOGGED, {"generation": "a secret reply"}, None),
        (LOGGED, CONVERSE_REPLY, "1h"),
        (LOGGED, CLAUDE_REPLY, "1h"),
        (LOGGED, CLAUDE_STREAM, "1h"),
        (LOGGED, CLAUDE_STREAM[:2], "1h"),
        ({"inputTokenCount": 10}, CONVERSE_REPLY, "1h"),
    ],
    ids=["no body", "unknown body", "Converse", "InvokeModel", "stream", "cut stream", "cache in the body alone"],
)
def test_bedrock_counts_come_from_the_log_and_its_reply(sent, reply, ttl):
    [call] = results(lines(invocation(sent, reply)))
    assert (counts(call), call.write_ttl) == ((10, 5000, 2000, 100), ttl)
    assert (call.provider, call.region, call.request_id, call.started_at) == ("bedrock", "us-east-1", "request-1", WHEN)
    assert "secret" not in repr(call)


def test_bedrocks_chat_completions_count_the_cache_once():
    usage = {"prompt_tokens": 5010, "prompt_tokens_details": {"cached_tokens": 5000}, "completion_tokens": 100}
    sent = {"inputTokenCount": 10, "cacheReadInputTokenCount": 5000}
    [call] = results(lines(invocation(sent, {"usage": usage}, operation="ChatCompletions")))
    assert counts(call) == (10, 5000, 0, 100)


def test_bedrocks_metadata_gives_fields_and_tags():
    [plain] = results(lines(invocation()))
    [call] = results(lines(invocation(requestMetadata={"app": "bot", "user": "u-17", "team": "search"})))
    assert plain.user == "arn:aws:iam::111122223333:role/support"
    assert (call.app, call.user, call.tags) == ("bot", "u-17", {"team": "search"})


def test_an_application_profile_takes_its_model_from_the_reply():
    profile = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/abc123"
    [call] = results(lines(invocation(reply=CLAUDE_REPLY, modelId=profile)))
    assert call.model == "claude-sonnet-4-6"


def test_failed_calls_and_embeddings_are_left_out():
    failed = invocation({}, errorCode="ThrottlingException", output={})
    embedding = invocation({"inputTokenCount": 5}, modelId="amazon.titan-embed-text-v2:0")
    assert len(results(lines(failed, embedding, invocation()))) == 1
    assert [str(result) for result in results(lines(invocation({})))] == ["input.inputTokenCount is missing"]


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(lines(invocation()).encode()),
        json.dumps([invocation()], indent=2),
        json.dumps({"events": [{"timestamp": 1, "message": json.dumps(invocation())}]}, indent=4),
        lines({"messageType": "DATA_MESSAGE", "logEvents": [{"message": json.dumps(invocation())}]}),
    ],
    ids=["S3", "array", "filter-log-events", "subscription"],
)
def test_bedrocks_log_is_read_from_s3_and_from_cloudwatch(saved):
    assert results(saved) == results(lines(invocation()))


def test_a_logged_call_is_priced_and_is_the_call_that_the_app_sent(api):
    api.send({"timestamp": WHEN.isoformat(), "model": "global.anthropic.claude-sonnet-4-6", "response": CLAUDE_REPLY})
    log = lines(invocation(reply=CLAUDE_REPLY), invocation(requestId="request-2"))
    assert [import_into(api, log).accepted for _ in range(2)] == [1, 0]
    # 10 × $3, 5,000 × $0.30 and 100 × $15 a million, with 2,000 written at $3.75 and at $6.
    assert sorted(Decimal(call["cost_usd"]) for call in api.calls()) == [Decimal("0.01053"), Decimal("0.01503")]


# OpenRouter


def generation(**cells):
    return {
        "generation_id": "gen-1793696400-abc",
        "created_at": "2026-11-03 09:00:00.000",
        "cost_total": "0.010530",
        "cost_cache": "-0.012",
        "byok_usage_inference": "0",
        "tokens_prompt": 7010,
        "tokens_completion": 100,
        "tokens_reasoning": 40,
        "tokens_cached": 5000,
        "model_permaslug": "anthropic/claude-4.6-sonnet-20260217",
        "provider_name": "Google",
        "variant": "standard",
        "user": "u-17",
        "generation_time_ms": 1200,
        "app_name": "Support bot",
        "api_key_name": "production",
        **cells,
    }


def test_openrouters_row_is_a_call_with_its_bill():
    [call] = results(table(generation()), zone=ZoneInfo("Asia/Tokyo"))
    assert (counts(call), call.billed_usd, call.started_at) == ((2010, 5000, 0, 100), Decimal("0.01053"), WHEN)
    assert (call.provider, call.host, call.app, call.user) == ("openrouter", "Google", "Support bot", "u-17")
    assert results(table(generation()), app="mine")[0].app == "mine"


@pytest.mark.parametrize(
    ("cells", "field", "right"),
    [
        ({"cost_total": ""}, "billed_usd", None),
        ({"cost_total": "1.234"}, "billed_usd", Decimal("1.234")),
        ({"cost_total": "0,0105"}, "billed_usd", Decimal("0.0105")),
        ({"cost_total": "0.001", "byok_usage_inference": "0.02"}, "billed_usd", Decimal("0.021")),
        ({"tokens_cached": 9000}, "read", 7010),
        ({"variant": "free"}, "model", "anthropic/claude-4.6-sonnet-20260217:free"),
    ],
)
def test_openrouters_odd_cells(cells, field, right):
    [call] = results(table(generation(**cells)))
    assert getattr(call, field) == right


def test_openrouters_uncounted_writes_show_as_a_bill_that_differs(api):
    cancelled = generation(generation_id="gen-2", tokens_prompt="", tokens_completion="", cost_total="")
    assert import_into(api, table(generation(), cancelled)).accepted == 1
    [call] = api.calls()
    # 2,010 × $3, 5,000 × $0.30 and 100 × $15 a million. The bill also has the premium on 2,000 written tokens.
    assert (Decimal(call["cost_usd"]), Decimal(call["billed_usd"])) == (Decimal("0.00903"), Decimal("0.01053"))
    assert call["doubts"] == ["bill_differs"]


def test_an_export_that_lacks_columns_is_refused_with_their_names():
    row = generation()
    del row["created_at"], row["tokens_prompt"]
    with pytest.raises(Rejected, match="OpenRouter's activity, but lacks these columns: created_at, tokens_prompt"):
        results(table(row))
    with pytest.raises(Rejected, match="Parquet"):
        results(b"PAR1\x15\x04\x00\x00")


def test_a_cut_row_is_rejected():
    [rejected] = results(table(generation()).split(",5000,")[0])
    assert "the row has 8 cells" in str(rejected)


# Langfuse

DETAILS = {"input": 10, "input_cache_read": 5000, "input_cache_creation": 2000, "output": 100, "total": 7110}
FROM_API = {
    "id": "a1b2c3d4e5f60718",
    "traceId": "trace-1",
    "parentObservationId": None,
    "type": "GENERATION",
    "startTime": "2026-11-03T09:00:00.000Z",
    "endTime": "2026-11-03T09:00:01.500Z",
    "latency": 1.5,
    "model": "claude-sonnet-4-6",
    "input": "a secret prompt",
    "sessionId": "c1",
    "userId": "u-17",
    "traceName": "support",
    "usageDetails": DETAILS,
}
FROM_STORAGE = {
    "id": "a1b2c3d4e5f60718",
    "trace_id": "trace-1",
    "type": "GENERATION",
    "start_time": "2026-11-03 09:00:00.000000",
    "end_time": "2026-11-03 09:00:01.500000",
    "provided_model_name": "claude-sonnet-4-6",
    "model_id": "an-internal-id",
    "session_id": "c1",
    "user_id": "u-17",
    "trace_name": "support",
    "usage_details": {name: str(count) for name, count in DETAILS.items()},
}
PARENT = {**FROM_API, "id": "parent", "type": "AGENT"}


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps({"data": [PARENT, FROM_API], "meta": {"cursor": "next"}}),
        lines({"data": [], "meta": {"cursor": "next"}}, {"data": [FROM_API], "meta": {}}),
        lines(FROM_STORAGE),
        table(FROM_STORAGE),
        json.dumps([PARENT, {**FROM_API, "latency": 1500}], indent=2),
        table(PARENT, {**FROM_API, "startTime": '"2026-11-03T09:00:00.000Z"', "latency": 1500}),
    ],
    ids=["page", "pages", "storage", "storage CSV", "download", "download CSV"],
)
def test_langfuses_forms_give_the_same_call(saved):
    [call] = results(saved, zone=ZoneInfo("Asia/Tokyo"))
    assert (counts(call), call.model, call.started_at) == ((10, 5000, 2000, 100), "claude-sonnet-4-6", WHEN)
    assert (call.id, call.app, call.conversation, call.user) == ("a1b2c3d4e5f60718", "support", "c1", "u-17")
    assert (call.duration_ms, call.note) == (1500, None)
    assert "secret" not in repr(call)


@pytest.mark.parametrize(
    ("details", "right", "is_noted"),
    [
        ("input=6000 input_cached_tokens=4000 output=60 output_reasoning_tokens=40", (6000, 4000, 0, 100), False),
        ("input=10 input_cache_creation=0 input_ephemeral_1h_input_tokens=2000 output=100", (10, 0, 2000, 100), False),
        (
            "input=0 input_cache_creation=2000 input_ephemeral_5m_input_tokens=2000 output=100 total=2110",
            (10, 0, 2000, 100),
            False,
        ),
        (
            "input=5010 input_priority=10 input_priority_cache_read=5000 "
            "output=100 output_priority=60 output_priority_reasoning=40",
            (10, 5000, 0, 100),
            False,
        ),
        (
            "input=0 input_modality_1=10 cached_modality_1=5000 cached_content_token_count=5000 "
            "output=0 output_modality_1=60 thoughts_token_count=40 total=5110",
            (10, 5000, 0, 100),
            False,
        ),
        ("input=5010 cached_content_token_count=5000 output=60 thoughts_token_count=40", (10, 5000, 0, 100), False),
        ("input=10 cache_read_input_tokens=5000 cache_creation_input_tokens=20 output=100", (10, 5000, 20, 100), False),
        ("input=5010 cached_tokens=5000 output=100 reasoning_tokens=40 total=10150", (10, 5000, 0, 100), False),
        ("input=5010 cache_read_input_tokens=5000 output=100 total=5110", (10, 5000, 0, 100), True),
        ("input=5010 cache_read_input_tokens=5000 output=100 total=10110", (5010, 5000, 0, 100), True),
        ("input=10 output=100 total=500", (10, 0, 0, 100), True),
    ],
    ids=range(11),
)
def test_langfuses_usage_under_each_senders_names(details, right, is_noted):
    usage = {name: int(count) for name, count in (pair.split("=") for pair in details.split())}
    [call] = results(lines({**FROM_API, "usageDetails": usage}))
    assert (counts(call), bool(call.note)) == (right, is_noted)


def test_entries_are_known_without_the_fields_that_only_name_their_kind():
    observation = {name: value for name, value in FROM_API.items() if name not in ("type", "traceId")}
    span = {**observation, "id": "the sum of its generations", "model": None}
    logged = {name: value for name, value in invocation().items() if name != "schemaType"}
    for saved in (lines(observation, span), table(observation), lines(logged)):
        assert list(map(counts, results(saved))) == [(10, 5000, 2000, 100)]


def test_langfuse_observations_that_cannot_be_counted_say_why():
    without_usage = {name: value for name, value in FROM_API.items() if name != "usageDetails"}
    unknown_cache = {**FROM_API, "usageDetails": {"input": 10, "my_cache": 5}}
    failed = {**FROM_API, "usageDetails": {}}
    first, second, third = results(lines(without_usage, unknown_cache, failed, {**FROM_API, "type": "GENERATON"}))
    assert "GENERATON" in str(third)
    assert "fields=basic,time,model,usage" in str(first)
    assert "mycache" in str(second)


def test_a_langfuse_export_is_priced_and_counts_once_in_two_forms(api):
    assert [import_into(api, saved).accepted for saved in (lines(FROM_API), table(FROM_STORAGE))] == [1, 0]
    [call] = api.calls()
    assert (Decimal(call["cost_usd"]), call["doubts"]) == (Decimal("0.01053"), ["ttl_unstated"])
