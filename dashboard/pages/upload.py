"""Each file is one request's body, read as it arrives: logs hold prompts, which must never reach our disk."""

import io
from dataclasses import asdict
from datetime import UTC
from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from bills import ledger
from bills.files import HEAD_BYTES, is_bill
from bills.importer import import_bill
from bills.wording import listing
from dashboard import parameters
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from ingest import rejections, values
from ingest.files import COMPRESSED, SUFFIXES, check_start
from ingest.files.gauge import Counted, TooLarge
from ingest.files.reading import Options
from ingest.importer import Importer
from ingest.store import store
from projects.access import Refusal
from projects.models import Project

CHUNK = 1 << 16


@project_page
def upload(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    if request.method != "POST":
        context = {"suffixes": ",".join((*SUFFIXES, *COMPRESSED)), "bills": listing(project.pk)}
        return show(request, scope, "upload", context)
    if "remove" in request.POST:
        return remove_bill(request, scope)

    name = parameters.text(request.GET, "name") or "upload"
    importer = Importer(partial(store, project.pk))
    said = []
    try:
        said = import_upload(request, project, name, importer)
        while request.read(CHUNK):  # a browser takes an early answer for a broken connection
            pass
        status = 413 if importer.was_too_large else 200
    except Refusal as refusal:
        importer.score.reject(f"{name}: {refusal}")
        status = refusal.status
    rejections.note(project.pk, "Upload", importer.score.errors)
    return JsonResponse(asdict(importer.score) | {"bill": said}, status=status)


def import_upload(request: HttpRequest, project: Project, name: str, importer: Importer) -> list[str]:
    """Gives what there is to say of a bill. A file of calls is counted in the importer's score."""
    options = chosen_options(request, project)
    body = io.BufferedReader(Counted(request), HEAD_BYTES)
    head = body.peek(HEAD_BYTES)
    try:
        check_start(head)
        if is_bill(head):
            return import_bill(project.pk, name, body, options)
    except values.Rejected as error:
        importer.was_too_large = isinstance(error, TooLarge)
        importer.score.reject(f"{name}: {error}. Nothing of it was stored.")
        return []
    importer.add(name, body, options, named="in_folder" not in request.GET)
    importer.flush()
    return []


def chosen_options(request: HttpRequest, project: Project) -> Options:
    query = request.GET
    order = query.get("date_order")
    app = (parameters.text(query, "app") or "")[: values.MAX_TEXT] or None
    user = (parameters.text(query, "user") or "")[: values.MAX_TEXT] or None
    zone = project.zone if query.get("local") else UTC
    return Options(app, order if order in ("dmy", "mdy") else None, zone, user=user, is_upload=True)


def remove_bill(request: HttpRequest, scope: Scope) -> HttpResponse:
    number = request.POST["remove"]
    export = None
    if number.isdecimal() and len(number) < 19:
        export = ledger.remove(scope.selection.project.pk, int(number))
    if export is None:
        messages.error(request, "That import is no longer in the ledger.")
    else:
        messages.success(request, f"Removed {export.name}.")
    return redirect(scope.url("upload"))
