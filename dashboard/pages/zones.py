"""The time zone that a reader has picked for a project, which their browser remembers. See pickers.js."""

from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.http import HttpRequest, QueryDict

from dashboard import parameters
from projects.models import Project

COOKIE = "cachemeter_zone"


def in_readers_zone(request: HttpRequest, project: Project) -> QueryDict:
    """The request's parameters, with the reader's zone if they name none.

    In an address with no zone, a date means the project's day to whoever opens it, so that address is left as it is.
    """
    zone = unquote(request.COOKIES.get(COOKIE, ""))
    if request.GET.get("tz") or zone == project.timezone or zone not in parameters.zone_names():
        return request.GET
    for name in ("from", "to", "through", *parameters.COMPARISON_NAMES):
        if parameters.moment(request.GET, name, project.zone) != parameters.moment(request.GET, name, ZoneInfo(zone)):
            return request.GET
    query = request.GET.copy()
    query["tz"] = zone
    return query
