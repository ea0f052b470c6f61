"""What one trip to the provider is for: signing in, joining by an invitation, or linking an account."""

from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from projects.models import Invitation


class Refused(Exception):
    """The text is shown to the person."""


@dataclass(frozen=True)
class Purpose:
    destination: str = "/"
    invitation_id: int | None = None
    user_to_link: int | None = None


def proof(request: HttpRequest, action: str) -> str:
    """Stands in for a form's CSRF token, since the content security policy lets no form lead to the provider."""
    return salted_hmac(action, request.session.session_key or "", algorithm="sha256").hexdigest()


def link_url(request: HttpRequest) -> str:
    return reverse("sso") + "?" + urlencode({"next": reverse("account"), "link": proof(request, "link")})


def join_url(request: HttpRequest, invitation: Invitation) -> str:
    if request.session.session_key is None:
        request.session.create()
    query = {"join": str(invitation.pk), "proof": proof(request, f"join {invitation.pk}")}
    return reverse("sso") + "?" + urlencode(query)


def purpose_of(request: HttpRequest) -> Purpose:
    destination = request.GET.get("next", "")
    if not destination.startswith("/") or not url_has_allowed_host_and_scheme(destination, None):
        destination = "/"
    if invitation_id := request.GET.get("join"):
        if not is_proved(request, f"join {invitation_id}", request.GET.get("proof", "")):
            raise Refused("That page was out of date. Open your invitation's link again.")
        return Purpose(invitation_id=int(invitation_id))
    if request.user.is_authenticated and is_proved(request, "link", request.GET.get("link", "")):
        return Purpose(destination, user_to_link=request.user.pk)
    return Purpose(destination)


def is_proved(request: HttpRequest, action: str, given: str) -> bool:
    return bool(request.session.session_key) and constant_time_compare(given, proof(request, action))
