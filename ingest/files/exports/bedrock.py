"""Bedrock's model invocation logs. They can hold whole prompts and replies, of which only the usage is read."""

from contextlib import suppress

from ingest.call import Call
from ingest.files.exports.entry import Entry
from ingest.records import read_record
from ingest.responses import read_response, usage_block
from ingest.values import Fields, Json, Rejected

NAME = "Bedrock's invocation log"
REQUIRED = ("timestamp", "requestId", "modelId", "input", "output")
SOURCE = "Bedrock's log"
# The caller's `requestMetadata` under these names fills the record's own fields. The rest become tags.
FIELDS_IN_METADATA = ("app", "conversation", "agent", "release", "user")
# The ARN of such a profile does not say which model it stands for.
UNNAMED_MODEL = "application-inference-profile/"


def matches(names: set[str]) -> bool:
    return {"schematype", "modelid"} <= names or {"operation", "requestid", "modelid", "input"} <= names


def read(entry: Entry) -> Call | None:
    sent = Fields(entry.nested("input"), "input.")
    answered = Fields(entry.nested("output"), "output.")
    model = entry.text("modelId") or ""
    if "embed" in model.lower():
        return None
    record = {
        "request_id": entry.id("requestId"),
        "timestamp": entry.start("timestamp").isoformat(),
        "model": model,
        "provider": "bedrock",
        "region": entry.text("region"),
        **labels_of(entry),
    }
    logged = from_counts(record, sent, answered, entry)
    replied = from_reply(record, answered, entry)
    call = more_complete(logged, replied)
    if call:
        call.source = SOURCE
    elif answered.count("outputTokenCount"):
        raise Rejected("input.inputTokenCount is missing")
    return call


def labels_of(entry: Entry) -> Json:
    metadata = entry.nested("requestMetadata")
    labels: Json = {"user": entry.nested("identity").get("arn"), "tags": {}}
    for name, value in metadata.items():
        if name in FIELDS_IN_METADATA:
            labels[name] = value
        else:
            labels["tags"][name] = value
    return labels


def from_counts(record: Json, sent: Fields, answered: Fields, entry: Entry) -> Call | None:
    """Whatever the operation, the log's input count leaves out the cache. A failed call has no counts."""
    if "inputTokenCount" not in sent:
        return None
    usage = {
        "inputTokens": sent.count("inputTokenCount"),
        "cacheReadInputTokens": sent.optional("cacheReadInputTokenCount"),
        "cacheWriteInputTokens": sent.optional("cacheWriteInputTokenCount"),
        "outputTokens": answered.count("outputTokenCount"),
    }
    return read_record({**record, "usage": usage}, entry.options.now)


def from_reply(record: Json, answered: Fields, entry: Entry) -> Call | None:
    """Only the reply has the response's id, the tier and the TTL of writes, and sometimes the cache counts."""
    # A reply is in the model's own format, which need not be one that we know.
    with suppress(Rejected):
        reply = read_response(answered.data.get("outputBodyJson"), "outputBodyJson")
        if usage_block(reply) is None:
            return None
        if UNNAMED_MODEL in record["model"] and "model" in reply:
            record = {**record, "model": reply.text("model")}
        return read_record({**record, "response": reply.data}, entry.options.now)
    return None


def more_complete(logged: Call | None, replied: Call | None) -> Call | None:
    if logged is None or replied is None:
        return logged or replied
    has_all_counts = replied.prompt >= logged.prompt and replied.read >= logged.read and replied.write >= logged.write
    if has_all_counts and replied.output >= logged.output:
        return replied
    logged.id, logged.model, logged.tier = replied.id, replied.model, replied.tier
    if replied.write == logged.write:
        logged.state_ttls(replied.tokens.split)
    return logged
