"""Where Microsoft Entra ID departs from OpenID Connect.

https://learn.microsoft.com/entra/identity-platform/access-tokens#validate-the-issuer
https://learn.microsoft.com/entra/identity-platform/optional-claims-reference
"""

import json
from typing import Any
from uuid import UUID

from django.utils.http import urlsafe_base64_decode

# The `common` and `organizations` endpoints serve every tenant, and have this in their issuer.
ANY_TENANT = "{tenantid}"
# Entra's `email` can be set to any text. This optional claim says that the owner of its domain is verified.
DOMAIN_OWNER_VERIFIED = "xms_edov"


class WrongIssuer(Exception):
    pass


def has_issued(claims: dict[str, Any]) -> bool:
    return "tid" in claims and "oid" in claims


def check_tenant(issuer: str, keys: list[dict[str, Any]], id_token: str, claims: dict[str, Any]) -> None:
    """Ties a token, whose signature has been checked, to one tenant, and its signing key to that tenant too."""
    tenant = str(UUID(claims["tid"]))
    key_id = json.loads(urlsafe_base64_decode(id_token.partition(".")[0])).get("kid")
    signers = [key.get("issuer", issuer) for key in keys if key_id in (None, key.get("kid"))]
    for expected in (issuer, *signers):
        if claims["iss"] != expected.replace(ANY_TENANT, tenant):
            raise WrongIssuer
