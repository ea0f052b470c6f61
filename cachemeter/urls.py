from django.urls import include, path

from dashboard import api, reference
from dashboard.metrics import metrics

urlpatterns = [
    path("", include("ingest.urls")),
    path("metrics", metrics),
    path("api/v1/", api.urls),
    path("api/", reference.page(api.api), name="reference"),
    path("", include("projects.urls")),
    path("", include("dashboard.urls")),
]
