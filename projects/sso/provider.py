"""The trip to the provider and back. Authlib does the protocol."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest
from django.urls import reverse

from projects.links import site_url
from projects.sso import entra
from projects.sso.purposes import Purpose, Refused

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identity:
    """Only the subject says who someone is. People can change the rest at many providers."""

    subject: str
    name: str
    verified_email: str


def client() -> Any:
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


def begin(request: HttpRequest, purpose: Purpose) -> str:
    """Returns the provider's address. The purpose is kept under this trip's `state`, so no other trip has it."""
    oauth, way_back = client(), site_url(request) + reverse("sso-return")
    try:
        trip = oauth.create_authorization_url(way_back)
    except (OSError, ValueError, RuntimeError) as error:
        logger.warning("CACHEMETER_OIDC_ISSUER has no usable discovery document: %s", error)
        raise Refused("The sign-on provider cannot be reached.") from None
    oauth.save_authorize_data(request, redirect_uri=way_back, purpose=asdict(purpose), **trip)
    return str(trip["url"])


def end(request: HttpRequest) -> tuple[Identity, Purpose]:
    oauth = client()
    trip = oauth.framework.get_state_data(request.session, request.GET.get("state")) or {}
    try:
        identity = identity_in(confirmed_claims(oauth, request))
    except Exception as error:  # Authlib, its JWT library and its HTTP library share no base class
        logger.warning("Single sign-on failed: %s", getattr(error, "error", type(error).__name__))
        raise Refused("The provider did not confirm who you are. Try again.") from None
    return identity, Purpose(**trip.get("purpose", {}))


def confirmed_claims(oauth: Any, request: HttpRequest) -> dict[str, Any]:
    metadata = oauth.load_server_metadata()
    issuer = metadata.get("issuer", "")
    if entra.ANY_TENANT in issuer:
        token = oauth.authorize_access_token(request, claims_options={"iss": {"essential": True}})
        entra.check_tenant(issuer, oauth.fetch_jwk_set()["keys"], token["id_token"], token["userinfo"])
    else:
        token = oauth.authorize_access_token(request)
    claims = dict(token["userinfo"])
    # Some providers leave the address out of the ID token. Entra's UserInfo has nothing that its token lacks.
    if "email_verified" in claims or entra.has_issued(claims) or "userinfo_endpoint" not in metadata:
        return claims
    profile = oauth.userinfo(token=token)
    # Its word on one address says nothing of another.
    if profile.get("sub") != claims["sub"] or claims.get("email") not in (None, profile.get("email")):
        return claims
    return {**profile, **claims}


def identity_in(claims: dict[str, Any]) -> Identity:
    verified = claims.get("email_verified", claims.get(entra.DOMAIN_OWNER_VERIFIED))
    # Some providers send a boolean as text.
    is_verified = str(verified).lower() in ("true", "1")
    if verified is None and settings.OIDC_DOMAINS and entra.has_issued(claims):
        logger.warning("To admit people by domain, add the optional claims email and xms_edov to Entra's ID token")
    return Identity(
        subject=f"{claims['iss']} {claims['sub']}",
        name=str(claims.get("email") or claims.get("preferred_username") or claims["sub"]),
        verified_email=str(claims.get("email") or "") if is_verified else "",
    )
