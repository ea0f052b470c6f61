from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers, patch_vary_headers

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


def polls_are_not_pages(rest: Handler) -> Handler:
    """A poll has its page's address. If the browser kept its answer, Back would show that in place of the page."""

    def handle(request: HttpRequest) -> HttpResponse:
        response = rest(request)
        patch_vary_headers(response, ["HX-Request"])
        if "HX-Request" in request.headers:
            add_never_cache_headers(response)
        return response

    return handle


def behind_https_proxy(rest: Handler) -> Handler:
    """A proxy that does not say which protocol it was reached by would otherwise be redirected for ever."""

    def handle(request: HttpRequest) -> HttpResponse:
        request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")
        return rest(request)

    return handle
