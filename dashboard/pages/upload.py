"""Each file is one request's body, read as it arrives: logs hold prompts, which must never reach our disk."""

import io
from dataclasses import asdict
from datetime import UTC
from functools import partial
from typing import Any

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
from ingest.files import COMPRESSED, SUFFIXES
from ingest.files.reading import Options
from ingest.importer import Importer
from ingest.store import store
from projects.models import Project

CHUNK = 1 << 16


class Body(io.RawIOBase):
    def __init__(self, request: HttpRequest) -> None:
        self.request = request

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self.request.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@project_page
def upload(request: HttpRequest, scope: Scope) -> HttpResponse:
    project = scope.selection.project
    if request.method != "POST":
        context = {"suffixes": ",".join((*SUFFIXES, *COMPRESSED)), "bills": listing(project.pk)}
        return show(request, scope, "upload", context)
    if "remove" in request.POST:
        return remove_bill(request, scope)

    name = parameters.text(request.GET, "name") or "upload"
    options = chosen_options(request, project)
    body = io.BufferedReader(Body(request), HEAD_BYTES)
    importer = Importer(partial(store, project.pk))
    said = []
    if is_bill(body.peek(HEAD_BYTES)):
        try:
            said = import_bill(project.pk, name, body, options)
        except values.Rejected as error:
            importer.score.reject(f"{name}: {error}. Nothing of it was stored.")
    else:
        importer.add(name, body, options, named="in_folder" not in request.GET)
        importer.flush()
    while request.read(CHUNK):  # a browser takes an early answer for a broken connection
        pass
    rejections.note(project.pk, "Upload", importer.score.errors)
    return JsonResponse(asdict(importer.score) | {"bill": said})


def chosen_options(request: HttpRequest, project: Project) -> Options:
    query = request.GET
    order = query.get("date_order")
    app = (parameters.text(query, "app") or "")[: values.MAX_TEXT] or None
    user = (parameters.text(query, "user") or "")[: values.MAX_TEXT] or None
    zone = project.zone if query.get("local") else UTC
    return Options(app, order if order in ("dmy", "mdy") else None, zone, user=user)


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
