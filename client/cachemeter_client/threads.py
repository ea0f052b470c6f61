"""Requests that send only a new turn, because the provider holds the rest of the thread."""

from collections.abc import Mapping
from typing import Any


def previous_response(request: Mapping[str, Any]) -> str | None:
    """The response that it carries on from, by Anthropic's `thread` or OpenAI's `previous_response_id`."""
    thread = request.get("thread")
    if isinstance(thread, Mapping):
        return as_id(thread.get("previous_message_id"))
    return as_id(request.get("previous_response_id"))


def held_conversation(request: Mapping[str, Any]) -> str | None:
    """The id of OpenAI's `conversation`."""
    conversation = request.get("conversation")
    if isinstance(conversation, Mapping):
        return as_id(conversation.get("id"))
    return as_id(getattr(conversation, "id", conversation))


def is_continued(request: Mapping[str, Any]) -> bool:
    return bool(previous_response(request) or held_conversation(request))


def can_be_continued(request: Mapping[str, Any]) -> bool:
    return isinstance(request.get("thread"), Mapping) or not request.keys() & {"messages", "contents"}


def as_id(value: Any) -> str | None:
    """The SDKs mark an argument that was not given with an object of their own."""
    return value if isinstance(value, str) and value else None
