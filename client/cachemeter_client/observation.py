"""One model call, from its request to its record. A fault in here never reaches the app."""

import inspect
import os
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from cachemeter_client.counts import counts_of, field, has_placeholder_output, has_usage, is_gemini_without_counts
from cachemeter_client.faults import harmless
from cachemeter_client.prompt import Json

# These open a stream before the model has produced anything.
OPENING_EVENTS = ("response.created", "response.in_progress", "response.queued", "ping")
# An app may stop reading at one of these, and never close the stream.
CLOSING_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
# An event that has none of these has no usage.
USAGE_HOLDERS = ("usage", "message", "response", "x_groq", "usageMetadata", "metadata")

OPEN_STREAMS: "weakref.WeakValueDictionary[int, Observation]" = weakref.WeakValueDictionary()


def finish_open_streams() -> None:
    for reference in OPEN_STREAMS.valuerefs():
        if observation := reference():
            observation.finish()


def disown_open_streams() -> None:
    """After a fork they are the parent's to record."""
    for reference in OPEN_STREAMS.valuerefs():
        if observation := reference():
            observation.is_finished = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=disown_open_streams)


def before_close(response: Any, action: Callable[[], None]) -> None:
    close, close_async = response.close, response.aclose

    def closing() -> None:
        action()
        close()

    async def closing_async() -> None:
        action()
        await close_async()

    response.close, response.aclose = closing, closing_async


class Observation:
    def __init__(self, fields: Json, done: Callable[[Json | None], None]) -> None:
        """`done` gets the record, or None for a call that was answered without usage."""
        self.fields, self.done = {"timestamp": time.time(), **fields}, done
        self.began = time.monotonic()
        # Set by a caller that hears of the call's end only later.
        self.duration_ms: int | None = None
        self.events: list[Json] = []
        # Called with the response's id as soon as it is known, since the next request may name it.
        self.on_id: Callable[[str], None] | None = None
        self.hides_usage = False
        # A background response has no usage until the app fetches it, in a request that says nothing of its timing.
        self.is_background = self.is_fetched = False
        # Of a Chat or Gemini stream, which may have running counts in every chunk.
        self.has_open_choice = self.has_closed_choice = False
        self.is_reading = self.is_finished = self.is_watched = False

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.began) * 1000)

    def note_first_token(self) -> None:
        if "first_token_ms" not in self.fields:
            self.fields["first_token_ms"] = self.elapsed_ms()

    def watch(self, result: Any) -> None:
        with harmless():
            if hasattr(result, "http_response"):
                self.watch_raw(result)
            elif self.is_watched:
                return
            elif hasattr(result, "_iterator"):
                self.is_watched = True
                self.watch_stream(result)
            else:
                self.see(result)
                self.finish(getattr(result, "_request_id", None))

    def watch_parser(self, parser: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The SDKs' `parse` raises for an answer that is cut off or malformed, which has been paid for all the same."""

        def parse(response: Any) -> Any:
            try:
                return parser(response)
            except Exception:
                self.watch(response)
                raise

        return parse

    def watch_raw(self, raw: Any) -> None:
        """For `with_raw_response` and `with_streaming_response`."""
        response, parse = raw.http_response, raw.parse
        if response.is_closed:
            self.see(response.json())
            self.finish()
            return

        def parse_and_watch(**options: Any) -> Any:
            self.watch(parsed := parse(**options))
            return parsed

        async def parse_and_watch_async(**options: Any) -> Any:
            self.watch(parsed := await parse(**options))
            return parsed

        def read_whole() -> None:
            with suppress(Exception):  # a body that was only iterated over is gone
                self.see(response.json())
            # The response also closes itself, before a body that is being read can be had.
            if response.is_closed or not response.is_stream_consumed:
                self.closed()

        raw.parse = parse_and_watch_async if inspect.iscoroutinefunction(parse) else parse_and_watch
        before_close(response, read_whole)

    def watch_stream(self, stream: Any) -> None:
        """The SDKs' stream helpers read through this iterator too, but some close only the HTTP response."""
        stream._iterator = (self.tap_async if hasattr(stream, "__aiter__") else self.tap)(stream._iterator)
        before_close(stream.response, self.closed)
        OPEN_STREAMS[id(self)] = self

    def finish_with(self, stream: Any) -> None:
        """For a stream that may be dropped, or left open at exit, without a word."""
        weakref.finalize(stream, self.finish).atexit = False
        OPEN_STREAMS[id(self)] = self

    def closed(self) -> None:
        if not self.is_reading:  # else the body has simply ended, and events may still be buffered
            self.finish()

    def tap(self, events: Any) -> Iterator[Any]:
        try:
            self.is_reading = True
            for event in events:
                if self.see_event(event):
                    self.is_reading = False
                    yield event
                    self.is_reading = True
            self.has_open_choice = False
        finally:
            self.finish()
            events.close()

    async def tap_async(self, events: Any) -> AsyncIterator[Any]:
        try:
            self.is_reading = True
            async for event in events:
                if self.see_event(event):
                    self.is_reading = False
                    yield event
                    self.is_reading = True
            self.has_open_choice = False
        finally:
            self.finish()
            await events.aclose()

    def see_event(self, event: Any) -> bool:
        """False for the extra chunk that only we asked for."""
        with harmless():
            if field(event, "type") not in OPENING_EVENTS:
                self.note_first_token()
            if any(field(event, name) is not None for name in USAGE_HOLDERS):
                self.see(event)
            self.see_choices(field(event, "choices") or field(event, "candidates") or ())
            if field(event, "type") in CLOSING_EVENTS:
                self.finish()
            return not (self.hides_usage and field(event, "usage") and not field(event, "choices"))
        return True

    def see_choices(self, choices: Any) -> None:
        for choice in choices:
            if field(choice, "finish_reason") or field(choice, "finishReason"):
                self.has_closed_choice = True
            else:
                self.has_open_choice = True

    def see(self, response: Any) -> None:
        whole = field(response, "response") or field(response, "message") or response
        if self.on_id and isinstance(response_id := field(whole, "id"), str):
            self.on_id(response_id)
            self.on_id = None
        if field(whole, "background") is True:
            self.is_background = True
        if has_usage(counts := counts_of(response)) and not is_gemini_without_counts(counts):
            self.events[2:] = []  # counts are cumulative, so the middle of a long stream adds nothing
            self.events.append(counts)

    def finish(self, request_id: str | None = None) -> None:
        """An abandoned or failed stream is recorded with the counts that had arrived, if any."""
        if self.is_finished:
            return
        self.is_finished = True
        with harmless():
            if self.is_fetched and not self.is_background:
                return  # it was recorded when it was made
            if self.events:
                self.done(self.as_record(request_id))
            elif not self.is_background:
                self.done(None)

    def as_record(self, request_id: str | None) -> Json:
        duration_ms = self.elapsed_ms() if self.duration_ms is None else self.duration_ms
        record = {"request_id": request_id, **self.fields, "duration_ms": duration_ms, "response": self.events}
        if self.is_fetched:
            record.update(timestamp=None, duration_ms=None, first_token_ms=None)
        if has_placeholder_output(self.events) or (self.has_open_choice and not self.has_closed_choice):
            record["unfinished"] = True
        return record
