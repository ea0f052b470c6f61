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
