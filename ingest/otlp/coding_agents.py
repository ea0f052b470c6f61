"""The fields that every coding agent's telemetry gives in the same way, named as its log's reader names them."""

from typing import Any

from cachemeter_client.logs import names as log_names
from ingest.call import MAX_TAGS
from ingest.otlp import names
from ingest.otlp.attributes import label, pick
from ingest.otlp.labels import shared_fields
from ingest.otlp.wire import Signal
from ingest.values import Json

# Claude Code's `user.id` is of an installation, so whatever names a person comes before it.
USER = ("cachemeter.user", "enduser.id", "user.email", *names.USER, "user.account_id")


def agent_fields(signal: Signal, found: Json, coding_agent: str, agent_type: Any = None) -> Json:
    fields = shared_fields(signal, found)
    repository = label(found.get("vcs.repository.name"))
    repository = repository or log_names.repository_name(None, label(found.get("vcs.repository.url.full")))
    own_tags = log_names.tags(repository, label(found.get("vcs.ref.head.name")), agent_type)
    tags = {key: value for key, value in fields["tags"].items() if value != ""}
    for key, value in own_tags.items():
        if len(tags) < MAX_TAGS:  # the user's own tags come first, and one too many would cost the call
            tags.setdefault(key, value)
    return fields | {"coding_agent": coding_agent, "user": pick(found, USER), "tags": tags}
