import json
import os
import time
import urllib.parse
import urllib.request
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from cachemeter_client.counts import TIMES, field, has_placeholder_output, is_batch_result, response_counts
from cachemeter_client.faults import harmless
from cachemeter_client.fingerprints import Fingerprints
from cachemeter_client.hooks import Hook
from cachemeter_client.leaving import LEAVING
from cachemeter_client.observation import Observation
from cachemeter_client.prompt import Json, Prompt
from cachemeter_client.sender import Losses, sender_for
from cachemeter_client.threads import can_be_continued
from cachemeter_client.warming import KeepWarm, ping_arguments
from cachemeter_client.wrapping import instrument

Client = TypeVar("Client")


class Meter:
    """Records model calls. `fields`, such as app, release and tags, go with every record."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        hash_key: str | None = None,
        tool_names: bool | None = None,
        max_queued: int = 10_000,
        **fields: Any,
    ) -> None:
        self.url = (url or os.environ.get("CACHEMETER_URL", "")).rstrip("/")
        self.key = (key or os.environ.get("CACHEMETER_KEY", "")).strip()
        if not self.url.startswith(("http://", "https://")) or not self.key:
            raise ValueError("Meter needs an http(s) URL and a key, or CACHEMETER_URL and CACHEMETER_KEY.")
        self._fields: ContextVar[Json] = ContextVar("cachemeter", default=fields)
        if tool_names is None:
            tool_names = os.environ.get("CACHEMETER_TOOL_NAMES", "").strip().lower() in ("true", "1")
        self._fingerprints = Fingerprints(hash_key or os.environ.get("CACHEMETER_HASH_KEY") or self.key, tool_names)
        self._sender = sender_for(f"{self.url}/api/v1/usage", self.key, max_queued)
        self._losses_by_process: dict[int, Losses] = {}
        self._keeper: KeepWarm | None = None
        LEAVING.prepare()

    def __deepcopy__(self, _: Any) -> "Meter":
        """Frameworks copy a model together with its callbacks."""
        return self

    @property
    def dropped(self) -> int:
        """Records that this process could not deliver, or that the server refused."""
        return self._losses.count

    @property
    def unmeasured(self) -> int:
        """Calls of wrapped clients and frameworks that have no record, because their usage never came."""
        return self._losses.unmeasured

    @property
    def _losses(self) -> Losses:
        """A forked child counts from zero."""
        return self._losses_by_process.setdefault(os.getpid(), Losses())

    def wrap(self, client: Client, *, ask_for_usage: bool = True) -> Client:
        """Records the calls of this Anthropic, OpenAI, google-genai or boto3 client. Returns the same client."""
        instrument(client, Hook(self._begin_wrapped, ask_for_usage))
        return client

    @contextmanager
    def context(self, **fields: Any) -> Iterator[None]:
        """Adds fields to the calls made inside, in this thread or task only."""
        token = self._fields.set(merged(self._fields.get(), fields))
        try:
            yield
        finally:
            self._fields.reset(token)

    def record(self, response: Any, **fields: Any) -> None:
        """Takes an SDK's response, a dictionary, a usage block, or the list of a stream's events."""
        with self._counting_faults():
            counts = response_counts(response)
            implied: Json = {}
            if not any(field(counts, name) for name in TIMES):
                implied["timestamp"] = time.time()
            if is_batch_result(response):
                implied["service_tier"] = "batch"
            if has_placeholder_output(response):
                implied["unfinished"] = True
            self._send({**implied, **merged(self._fields.get(), fields), "response": counts})

    def flush(self, timeout: float = 10) -> bool:
        """Waits until everything so far has been sent.

        False if time ran out, or if a record has been dropped since the last flush.
        """
        losses = self._losses
        reported = losses.reported
        is_done = self._sender.flush(time.monotonic() + timeout)
        losses.reported = losses.count
        return is_done and losses.reported == reported

    def warm_up(self, client: Any, **request: Any) -> int:
        """Fills the cache with a marked request's prefix, through a wrapped Anthropic client.

        Returns the tokens written: 0 if it was warm already, or too short to cache.
        """
        with self.context(kind="warmup"):
            return written(client.messages.create(**ping_arguments(request)))

    async def warm_up_async(self, client: Any, **request: Any) -> int:
        with self.context(kind="warmup"):
            return written(await client.messages.create(**ping_arguments(request)))

    def keep_warm(self, client: Any, max_pings: int | None = None, *, every: float | None = None) -> KeepWarm:
        """From now on, pings idle prompts through this wrapped, synchronous Anthropic client.

        By default `max_pings` is what replay recommends for the app, looked up in the background.
        """

        def ping(arguments: Json, fields: Json) -> None:
            with self.context(**fields, kind="keep_warm"):
                client.messages.create(**arguments)

        if self._keeper:
            self._keeper.stop()
        self._keeper = KeepWarm(ping, self.recommended_pings if max_pings is None else lambda: max_pings, every)
        return self._keeper

    def recommended_pings(self, timeout: float = 60) -> int:
        """By replay of the app's last 30 days. 0 if keeping warm is not its best policy."""
        since = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 30 * 86_400))
        query = urllib.parse.urlencode({"app": self._fields.get().get("app", "default"), "from": since})
        request = urllib.request.Request(
            f"{self.url}/api/v1/replay?{query}", headers={"Authorization": f"Bearer {self.key}"}
        )
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with urllib.request.urlopen(request, timeout=timeout) as reply:
                if reply.status == 200:
                    answer = json.load(reply)
                    return int(answer["policies"]["keep_warm"]["max_pings"]) if answer["best"] == "keep_warm" else 0
            time.sleep(1)
        raise TimeoutError("The replay is still running. Pass max_pings, or try again.")

    def _begin_wrapped(self, request: Json, seller: Json, form: str | None) -> Observation:
        observation = self._begin(request, seller, form)
        keeper, fields = self._keeper, observation.fields
        if keeper and form == "messages" and not fields.get("kind"):  # it pings through an Anthropic client
            with harmless("read a prompt"):
                keeper.note(request, Prompt.of(request, form), fields)
        return observation

    def _begin(self, request: Json, defaults: Json, form: str | None, overrides: Json | None = None) -> Observation:
        """Where every integration in this package starts a call. The meter's fields rank between the two given."""
        fields = merged(merged(stated(defaults), self._fields.get()), stated(overrides or {}))
        observation = Observation(fields, self._finish)
        with harmless("read a prompt"):  # counts are still worth having without it
            self._describe(request, form, observation)
        return observation

    def _describe(self, request: Json, form: str | None, observation: Observation) -> None:
        fields, prompt = observation.fields, Prompt.of(request, form)
        conversation = fields.get("conversation")
        described = self._fingerprints.describe(request, prompt, conversation, fields.get("agent"))
        if fields.get("kind"):  # a call that is made only for a shared prefix starts no conversation
            described["conversation"] = conversation
        fields.update(described)
        fields.setdefault("ttl", ttl_asked(request, prompt))
        if request and can_be_continued(request):
            held = self._fingerprints.held_after(request, described)
            observation.on_id = lambda response_id: self._fingerprints.remember(response_id, held)

    def _finish(self, record: Json | None) -> None:
        if record is None:
            self._losses.add_unmeasured()
            return
        with self._counting_faults():
            self._send(record)

    @contextmanager
    def _counting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # only its type is logged: a message could quote the prompt
            self._losses.add(f"a record could not be serialised ({type(error).__name__})")

    def _send(self, record: Json) -> None:
        record = {name: value for name, value in record.items() if value is not None}
        record.setdefault("request_id", f"client-{uuid.uuid4().hex}")  # so that a retry is safe
        self._sender.add(json.dumps(record, default=str).encode(), self._losses)
        LEAVING.after_record()


def ttl_asked(request: Json, prompt: Prompt) -> Any:
    if prompt.markers:
        return prompt.markers[-1].get("ttl", "5m")
    if prompt.breakpoints and prompt.breakpoints[-1].get("ttl"):
        return prompt.breakpoints[-1]["ttl"]
    return field(request.get("prompt_cache_options"), "ttl")


def stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def merged(outer: Json, inner: Json) -> Json:
    both = isinstance(outer.get("tags"), Mapping) and isinstance(inner.get("tags"), Mapping)
    return {**outer, **inner, **({"tags": {**outer["tags"], **inner["tags"]}} if both else {})}


def written(response: Any) -> int:
    return int(response.usage.cache_creation_input_tokens or 0)
