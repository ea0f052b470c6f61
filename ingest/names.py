"""Limits how many different apps, models and tags a project has, since each one multiplies its rollups."""

from collections import Counter
from collections.abc import Iterator

from django.conf import settings
from django.db import transaction
from django.db.models import Count

from ingest import labels
from ingest.call import Call
from ingest.models import KnownName
from projects.locks import Lock

APP, MODEL, TAG = "app", "model", "tag"

# A kind and a value. The kind of a tag's values is "tags." and its key.
Name = tuple[str, str]


def names_of(call: Call) -> Iterator[Name]:
    yield APP, call.app
    yield MODEL, call.model
    for key, value in (call.tags or {}).items():
        yield TAG, key
        yield f"tags.{key}", value


def limit_of(kind: str) -> tuple[int, str]:
    setting = {APP: "MAX_APPS", MODEL: "MAX_MODELS", TAG: "MAX_TAG_KEYS"}.get(kind, "MAX_TAG_VALUES")
    return getattr(settings, setting), f"CACHEMETER_{setting}"


def admit(project_id: int, calls: list[Call]) -> dict[int, str]:
    """Registers new names. Returns the reason for each call that would go over a limit, by its index."""
    asked = {name for call in labels.unfamiliar(project_id, calls) for name in names_of(call)}
    unknown = asked and not_registered(project_id, asked)
    return register(project_id, calls, unknown) if unknown else {}


def not_registered(project_id: int, names: set[Name]) -> set[Name]:
    kinds, values = map(set, zip(*names, strict=True))
    rows = KnownName.objects.filter(project_id=project_id, kind__in=kinds, value__in=values)
    return names - set(rows.values_list("kind", "value"))


@transaction.atomic
def register(project_id: int, calls: list[Call], asked: set[Name]) -> dict[int, str]:
    Lock.NAMES.take(project_id)
    unknown = not_registered(project_id, asked)
    rows = KnownName.objects.filter(project_id=project_id, kind__in={kind for kind, _ in unknown})
    counts = Counter(dict(rows.values_list("kind").annotate(Count("value"))))
    refused, added = {}, []
    for index, call in enumerate(calls):
        new = [name for name in names_of(call) if name in unknown]
        if full := next((kind for kind, _ in new if counts[kind] >= limit_of(kind)[0]), None):
            most, setting = limit_of(full)
            subject = "a key in tags" if full == TAG else full
            refused[index] = f"{subject} is new, and the project already has its limit of {most:,} ({setting})"
        else:
            counts.update(kind for kind, _ in new)
            unknown.difference_update(new)
            added += new
    KnownName.objects.bulk_create(KnownName(project_id=project_id, kind=kind, value=value) for kind, value in added)
    return refused
