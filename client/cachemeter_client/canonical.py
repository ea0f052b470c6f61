"""The text that is hashed for a tool, a system block or a message. See docs/fingerprints.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from cachemeter_client.spelling import array_of, in_javascript_order, plain, quoted, spelled, utf8

# The model reads these as JSON, so their keys keep their order, and their nulls.
DATA = frozenset(
    ("args", "arguments", "input", "input_examples", "input_schema", "json", "output_schema", "parameters")
)
GEMINI_DATA = frozenset(("args", "default", "example", "parametersJsonSchema", "response", "responseJsonSchema"))
# Markers, and what SDKs add to a reply.
IGNORED = frozenset(
    (
        *("cache_control", "prompt_cache_breakpoint", "annotations", "index", "logprobs"),
        *("parsed", "parsed_arguments", "parsed_output", "provider_specific_fields"),
    )
)
EMPTY = (None, "null", '""', "[]")
DEFAULTS = {"caller": '{"type":"direct"}', "defer_loading": "false", "detail": '"auto"', "is_error": "false"}
TEXT_TYPES = ("text", "input_text", "output_text")
# On the Responses API, these items are the same with or without their `id`.
WITH_OPTIONAL_ID = (None, "message", "function_call", "function_call_output")
STANDARD_BASE64 = str.maketrans("-_", "+/")


@dataclass(frozen=True)
class Rules:
    defaults: Mapping[str, str] = field(default_factory=dict)
    data: frozenset[str] = DATA
    ignored: frozenset[str] = IGNORED


RULES = {
    "messages": Rules(DEFAULTS | {"strict": "false", "type": '"custom"'}),
    "chat": Rules(DEFAULTS | {"strict": "false"}),
    "responses": Rules(DEFAULTS | {"type": '"message"'}, ignored=IGNORED | {"status"}),
    "gemini": Rules({"args": "{}", "role": '"user"', "thought": "false"}, GEMINI_DATA),
    "converse": Rules({"status": '"success"', "strict": "false", "type": '"tool_use"'}),
}
OTHER_FORMS = Rules(DEFAULTS)


class Canonical:
    def __init__(self, form: str) -> None:
        self.form, self.rules = form, RULES.get(form, OTHER_FORMS)

    def line(self, item: Any) -> bytes:
        return utf8(f"{self.text(item) or 'null'}\n")

    def text(self, value: Any) -> str | None:
        if isinstance(value, str):
            return quoted(value)
        if isinstance(value, list | tuple):
            return array_of([self.text(item) for item in value if not is_cache_point(item)])
        if not isinstance(value, dict):
            value = plain(value)
            if not isinstance(value, Mapping):
                return spelled(value)
        return self.envelope(value)

    def envelope(self, value: Mapping[str, Any]) -> str:
        if self.form == "gemini":
            value = camel_cased(value)
        elif self.form == "responses" and "id" in value and is_whole_without_id(value):
            value = {**value, "id": None}
        members = []
        for key in sorted(value, key=code_units):
            if key in self.rules.ignored:
                continue
            text = self.member(key, value[key])
            if text not in EMPTY and text != self.rules.defaults.get(key):
                members.append(f"{quoted(key)}:{text}")
        return "{" + ",".join(members) + "}"

    def member(self, key: str, value: Any) -> str | None:
        if key in self.rules.data:
            return spelled(value)
        if isinstance(value, str):
            return self.string_member(key, value)
        if key == "properties" and isinstance(value, Mapping):
            members = [f"{quoted(name)}:{self.text(schema) or 'null'}" for name, schema in in_javascript_order(value)]
            return "{" + ",".join(members) + "}"
        return self.text(value)

    def string_member(self, key: str, value: str) -> str:
        if key in ("content", "output") and value:
            return f'[{{"text":{quoted(value)},"type":"text"}}]'
        if self.form == "gemini":
            if key == "type":
                value = value.upper()
            elif key in ("data", "thoughtSignature"):
                value = value.translate(STANDARD_BASE64)
        elif key == "type" and value in TEXT_TYPES:
            value = "text"
        return quoted(value)


def is_cache_point(block: Any) -> bool:
    """Converse's marker is a block of its own."""
    return isinstance(block, dict) and "cachePoint" in block


def is_whole_without_id(item: Mapping[str, Any]) -> bool:
    """An `id` with no type and no role is a reference to an item."""
    return item.get("type") in WITH_OPTIONAL_ID and bool(item.get("type") or item.get("role"))


@lru_cache(maxsize=1000)
def code_units(key: str) -> bytes:
    return key.encode("utf-16-be", "surrogatepass")


@lru_cache(maxsize=1000)
def camel_case(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key)


def camel_cased(value: Mapping[str, Any]) -> dict[str, Any]:
    """Gemini takes both spellings of a field, and its Python SDK sends some of each."""
    return {camel_case(key): member for key, member in value.items()}
