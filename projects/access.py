"""API keys on requests, and the refusals that every API route shares."""

from contextlib import suppress

from django.db import OperationalError, connection
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from psycopg.errors import DiskFull

from projects.models import ApiKey, Project, Scope

RETRY_SECONDS = 5
FIND_KEY = """
    SELECT project_id, scope, revoked_at IS NOT NULL, used_at > now() - interval '1 minute'
    FROM projects_apikey WHERE digest = %s
"""


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def headers(self) -> dict[str, str]:
        by_status = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_SECONDS)}}
        return by_status.get(self.status, {})

    def as_json(self) -> JsonResponse:
        return JsonResponse({"error": str(self)}, status=self.status, headers=self.headers)


def database_away(error: Exception) -> Refusal:
    problem = (
        "the database's disk is full" if isinstance(error.__cause__, DiskFull) else "the database is not available"
    )
    return Refusal(503, f"{problem}; try again shortly")


def project_id_for(request: HttpRequest, needed: Scope) -> int:
    """Asks the database every time, so that a revoked key stops at once on every server."""
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal(401, "send an API key in the header 'Authorization: Bearer KEY'")
    with connection.cursor() as cursor:
        cursor.execute(FIND_KEY, [digest := ApiKey.digest_of(secret.strip())])
        if (key := cursor.fetchone()) is None:
            raise Refusal(401, "this API key is not known")
    project_id, scope, is_revoked, is_noted = key
    if is_revoked:
        raise Refusal(401, "this API key has been revoked")
    if scope not in (needed, Scope.ALL):
        raise Refusal(403, f"this key's scope is '{scope}'; the route needs '{needed}' or 'all'")
    if not is_noted:
        with suppress(OperationalError):  # a full disk must not stop reading
            ApiKey.objects.filter(digest=digest).update(used_at=timezone.now())
    return int(project_id)


def authorize(request: HttpRequest, needed: Scope) -> Project:
    return Project.objects.get(pk=project_id_for(request, needed))
