"""A LangChain callback handler. See docs/integrations.md."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler  # type: ignore[import-not-found]

from cachemeter_client import langchain_calls as calls
from cachemeter_client.faults import harmless
from cachemeter_client.meter import Meter
from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json

# Some runs never end, such as the rest of a batch after one has failed, so the oldest are forgotten.
MOST_OPEN_RUNS = 10_000


@dataclass
class Run:
    observation: Observation
    # For a reply that does not name its model.
    asked_model: str | None

    def finish(self, message: Any) -> None:
        if message is not None:
            calls.complete_fields(self.observation.fields, message, self.asked_model)
            self.observation.see(message)
        self.observation.finish()


class MeterCallback(BaseCallbackHandler):  # type: ignore[misc]
    """Records each call of a chat model, with fingerprints of LangChain's own messages."""

    # In async code too, since a thread would cost more than the work does.
    run_inline = True

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.open_runs: OrderedDict[UUID, Run] = OrderedDict()

    def on_chat_model_start(self, serialized: Json, messages: list[list[Any]], *, run_id: UUID, **more: Any) -> None:
        with harmless():
            settings = calls.settings_of(serialized, more.get("invocation_params"))
            metadata = more.get("metadata") or {}
            request: Json = {}
            with harmless("read a prompt"):
                request = calls.request_of(messages[0], settings)
            defaults = calls.seller(settings, metadata) | calls.graph_thread(metadata)
            observation = self.meter._begin(request, defaults, "langchain")
            self.open_runs[run_id] = Run(observation, metadata.get("ls_model_name"))
            if len(self.open_runs) > MOST_OPEN_RUNS:
                self.open_runs.popitem(last=False)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **_: Any) -> None:
        if run := self.open_runs.get(run_id):
            run.observation.note_first_token()

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> None:
        self.on_llm_new_token(event, run_id=run_id)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        with harmless():
            run, message = self.open_runs.pop(run_id, None), calls.message_with_usage(response)
            if run and not calls.is_from_own_cache(message):
                run.finish(message)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, response: Any = None, **_: Any) -> None:
        """Also called for a stream that the app stops reading. A request that was refused cost nothing."""
        with harmless():
            run = self.open_runs.pop(run_id, None)
            if run is None:
                return
            if answer := calls.unparsed_answer(response):
                run.observation.see(answer)
                run.observation.finish()
            elif "first_token_ms" in run.observation.fields:
                run.observation.fields["unfinished"] = True
                run.finish(calls.message_with_usage(response))
