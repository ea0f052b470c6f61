from django.conf import settings
from django.http import HttpRequest


def site_url(request: HttpRequest) -> str:
    """This server's address, for links that are used elsewhere."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
