"""Single sign-on through OpenID Connect. Authlib does the protocol; this decides who gets in."""

import logging
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme

from projects.accounts import INVITED, PASSWORD_BACKEND
from projects.links import site_url
from projects.models import Invitation, User

# In the session: where to go afterwards, and whether the Account page asked for its account to be linked.
NEXT, LINKING = "after sign-on", "linking"

logger = logging.getLogger(__name__)


class Refused(Exception):
    pass


def provider() -> Any:
    if not settings.OIDC_ISSUER:
        raise Http404
    from authlib.integrations.django_client import OAuth  # late, because it loads a cryptography library

    return OAuth().register(
        "sso",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET,
        server_metadata_url=f"{settings.OIDC_ISSUER}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "default_timeout": 10},
    )


def link_proof(request: HttpRequest) -> str:
    """Stands in for a form's CSRF token, since the content security policy lets no form lead to the provider."""
    return salted_hmac("link", request.session.session_key or "", algorithm="sha256").hexdigest()


def failed(request: HttpRequest, problem: str) -> HttpResponse:
    messages.error(request, problem)
    return redirect("account" if request.user.is_authenticated else "sign-in")


@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("next", "")
    request.session[NEXT] = wanted if url_has_allowed_host_and_scheme(wanted, None) and wanted[:1] == "/" else "/"
    request.session[LINKING] = request.user.is_authenticated and request.GET.get("link") == link_proof(request)
    try:
        response: HttpResponse = provider().authorize_redirect(request, site_url(request) + reverse("sso-return"))
    except (OSError, ValueError, RuntimeError) as error:
        logger.warning("CACHEMETER_OIDC_ISSUER has no usable discovery document: %s", error)
        return failed(request, "The sign-on provider cannot be reached.")
    return response


@login_not_required
def finish(request: HttpRequest) -> HttpResponse:
    client = provider()
    try:
        token = client.authorize_access_token(request)
        claims = token["userinfo"]
        # Some providers leave the address out of the ID token.
        if "email_verified" not in claims and "userinfo_endpoint" in client.server_metadata:
            profile = client.userinfo(token=token)
            claims = {**profile, **claims} if profile.get("sub") == claims["sub"] else claims
    except Exception as error:  # Authlib, its JWT library and its HTTP library share no base class
        logger.warning("Single sign-on failed: %s", getattr(error, "error", type(error).__name__))
        return failed(request, "The provider did not confirm who you are. Try again.")
    try:
        user = user_for(request, claims)
    except Refused as refusal:
        return failed(request, str(refusal))
    destination = request.session.pop(NEXT, "/")  # before signing in, which can empty the session
    login(request, user, PASSWORD_BACKEND)
    return redirect(destination)


@transaction.atomic
def user_for(request: HttpRequest, claims: dict[str, Any]) -> User:
    """Accounts are never matched by email address, since nobody has checked the ones typed in here."""
    subject = f"{claims['iss']} {claims['sub']}"
    user = User.objects.filter(sso_subject=subject).first()
    if request.session.pop(LINKING, False):
        if user or not User.objects.filter(pk=request.user.pk or 0, sso_subject=None).update(sso_subject=subject):
            raise Refused("That identity, or this account, is already linked.")
        return User.objects.get(sso_subject=subject)
    invitation = Invitation.open().select_for_update().filter(pk=request.session.get(INVITED, 0)).first()
    if user is None:
        email = str(claims.get("email", ""))
        is_colleague = (
            claims.get("email_verified") is True and email.rpartition("@")[2].lower() in settings.OIDC_DOMAINS
        )
        if not invitation and not is_colleague:
            raise Refused("You have no account here yet. Ask a project's owner for an invitation.")
        if not invitation and User.objects.filter(email__iexact=email, sso_subject=None).exists():
            raise Refused("An account with your address exists. Sign in with its password, and link it under Account.")
        user = User.objects.create_user(free_name(email or str(claims["sub"])), email[:254], sso_subject=subject)
    if not user.is_active:
        raise Refused("This account is switched off.")
    if invitation:
        invitation.accept(user)
        request.session[NEXT] = reverse("overview", args=[invitation.project_id])
    return user


def free_name(wanted: str) -> str:
    name, number = wanted[:140], 1
    while User.objects.filter(username=name).exists():
        name = f"{wanted[:140]}-{(number := number + 1)}"
    return name
