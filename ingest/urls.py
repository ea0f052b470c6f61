from django.urls import path

from ingest import views
from ingest.otlp import views as otlp

urlpatterns = [
    path("healthz", views.health),
    path("api/v1/usage", views.usage, name="usage"),
    path("api/v1/litellm", views.litellm),
    path("v1/traces", otlp.traces),
    path("v1/logs", otlp.logs),
]
