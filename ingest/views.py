from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from ingest.bodies import split_records
from ingest.litellm import read_payload
from ingest.models import StoredCall
from ingest.receive import Reader, receive
from ingest.records import read_record
from projects.access import Refusal, database_away


def usage(request: HttpRequest) -> JsonResponse:
    return answer(request, "API", read_record)


def litellm(request: HttpRequest) -> JsonResponse:
    return answer(request, "LiteLLM", read_payload)


def answer(request: HttpRequest, source: str, read: Reader) -> JsonResponse:
    try:
        receipt = receive(request, source, split_records, read)
    except Refusal as refusal:
        return refusal.as_json()
    stored = receipt.stored
    body = {
        "accepted": stored.accepted,
        "duplicates": stored.duplicates,
        "rejected": [{"index": index, "error": error} for index, error in receipt.rejected.items()],
        **({"skipped": receipt.skipped} if receipt.skipped else {}),
        **({"kept_app": stored.kept_app} if stored.kept_app else {}),
    }
    all_rejected = receipt.rejected and not (stored.accepted or stored.duplicates or receipt.skipped)
    return JsonResponse(body, status=422 if all_rejected else 200, json_dumps_params={"ensure_ascii": False})


@require_safe
def health(request: HttpRequest) -> JsonResponse:
    try:
        StoredCall.objects.filter(project_id=0).exists()
    except (DatabaseError, InterfaceError) as error:
        return database_away(error).as_json()
    return JsonResponse({"status": "ok"})
