"""The baseline for single POSTs: Django with no middleware, and a view that inserts one row."""

import json

import django
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cachemeter.settings import DATABASES

INSERT = """
    INSERT INTO bench_baseline (project_id, started_at, call_id, label_id, fresh, read, write, output, reported)
    VALUES (1, %(timestamp)s, %(id)s, 1, 1, 1, 1, 1, 2)
"""


def insert(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute(INSERT, json.loads(request.body))
    return HttpResponse(b"{}", headers={"Content-Length": "2"})


urlpatterns = [path("insert", insert)]
settings.configure(ROOT_URLCONF=__name__, DATABASES={"default": {**DATABASES["default"], "CONN_HEALTH_CHECKS": False}})
django.setup()
application = WSGIHandler()
