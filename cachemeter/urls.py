from django.urls import include, path

from dashboard import client_wheel
from dashboard.api import reference, routes
from dashboard.api.metrics import metrics

urlpatterns = [
    path("", include("ingest.urls")),
    path("client/<str:name>", client_wheel.download),
    path("metrics", metrics),
    path("api/v1/", routes.urls),
    path("api/", reference.page, {"api": routes.api}, name="reference"),
    path("", include("projects.urls")),
    path("", include("dashboard.urls")),
]
