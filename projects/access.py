"""API keys on requests, and the refusals that every API route shares."""

from contextlib import suppress
from datetime import timedelta

from cachetools.func import ttl_cache
from django.db import OperationalError
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from psycopg.errors import DiskFull

from projects.models import ApiKey, KeyScope, Project

RETRY_SECONDS = 5
# A revoked key works for at most this long.
KEY_SECONDS = 2
NOTE_USE_EVERY = timedelta(minutes=1)


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def headers(self) -> dict[str, str]:
        by_status = {
            401: {"WWW-Authenticate": "Bearer"},
            405: {"Allow": "POST"},
            503: {"Retry-After": str(RETRY_SECONDS)},
        }
        return by_status.get(self.status, {})

    def as_json(self) -> JsonResponse:
        return JsonResponse({"error": str(self)}, status=self.status, headers=self.headers)


def database_away(error: Exception) -> Refusal:
    problem = (
        "the database's disk is full" if isinstance(error.__cause__, DiskFull) else "the database is not available"
    )
    return Refusal(503, f"{problem}; try again shortly")


@ttl_cache(maxsize=1000, ttl=KEY_SECONDS)
def key_with(digest: str) -> ApiKey:
    if (key := ApiKey.objects.filter(digest=digest).first()) is None:
        raise Refusal(401, "this API key is not known")
    # A revoked key's use is noted too, so that its page can tell that an app still sends it.
    if key.used_at is None or key.used_at < max(timezone.now() - NOTE_USE_EVERY, key.revoked_at or key.used_at):
        with suppress(OperationalError):  # a full disk must not stop reading
            ApiKey.objects.filter(pk=key.pk).update(used_at=timezone.now())
    if key.revoked_at:
        raise Refusal(401, "this API key has been revoked")
    return key


def project_id_for(request: HttpRequest, needed: KeyScope) -> int:
    # OTEL_EXPORTER_OTLP_HEADERS spells a space as %20, which Claude Code sends without decoding it.
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").replace("%20", " ", 1).partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal(401, "send an API key in the header 'Authorization: Bearer KEY'")
    key = key_with(ApiKey.digest_of(secret.strip()))
    if key.scope not in (needed, KeyScope.ALL):
        raise Refusal(403, f"this key's scope is '{key.scope}'; the route needs '{needed}' or 'all'")
    return key.project_id


def authorize(request: HttpRequest, needed: KeyScope) -> Project:
    if (project := Project.objects.filter(pk=project_id_for(request, needed)).first()) is None:
        raise Refusal(401, "this API key's project has been deleted")
    return project
