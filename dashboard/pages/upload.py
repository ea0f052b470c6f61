"""Each file is one request's body, read as it arrives: logs hold prompts, which must never reach our disk."""

import io
from dataclasses import asdict
from datetime import UTC
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse

from dashboard import parameters
from dashboard.pages.frame import project_page, show
from dashboard.scope import Scope
from ingest import rejections, values
from ingest.files import COMPRESSED, SUFFIXES
from ingest.files.reading import Options
from ingest.importer import Importer
from ingest.store import store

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
    if request.method != "POST":
        return show(request, scope, "upload", {"suffixes": ",".join((*SUFFIXES, *COMPRESSED))})
    project, query = scope.selection.project, request.GET
    order = query.get("date_order")
    app = (parameters.text(query, "app") or "")[: values.MAX_TEXT] or None
    user = (parameters.text(query, "user") or "")[: values.MAX_TEXT] or None
    zone = project.zone if query.get("local") else UTC
    options = Options(app, order if order in ("dmy", "mdy") else None, zone, user=user)
    importer = Importer(partial(store, project.pk))
    name = parameters.text(query, "name") or "upload"
    importer.add(name, Body(request), options, named="in_folder" not in query)  # type: ignore[arg-type]
    importer.flush()
    while request.read(CHUNK):  # a browser takes an early answer for a broken connection
        pass
    rejections.note(project.pk, "Upload", importer.score.errors)
    return JsonResponse(asdict(importer.score))
