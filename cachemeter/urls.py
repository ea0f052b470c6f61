from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from dashboard import api
from dashboard.metrics import metrics
from projects.accounts import first_account

urlpatterns = [
    path("", include("ingest.urls")),
    path("metrics", metrics),
    path("api/v1/", api.urls),
    path("welcome/<token>/", first_account, name="first-account"),
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("", include("dashboard.urls")),
]
