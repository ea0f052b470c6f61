from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from ingest import urls

Handler = Callable[[HttpRequest], HttpResponse]


def ingest_first(rest: Handler) -> Handler:
    """Ingest needs no session, cookie or page header, and those would take longer than storing a call."""
    views = {f"/{route.pattern}": route.callback for route in urls.urlpatterns}

    def handle(request: HttpRequest) -> HttpResponse:
        if (view := views.get(request.path_info)) is None:
            return rest(request)
        response: HttpResponse = view(request)
        response["Content-Length"] = len(response.content)
        return response

    return handle


def behind_https_proxy(rest: Handler) -> Handler:
    """A proxy that does not say which protocol it was reached by would otherwise be redirected for ever."""

    def handle(request: HttpRequest) -> HttpResponse:
        request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")
        return rest(request)

    return handle
