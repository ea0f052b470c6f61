"""Against a real OpenID provider on loopback."""

import html
import re
from contextlib import nullcontext
from uuid import uuid4

import httpx2
import pytest
from django.test import Client
from django.utils.http import urlsafe_base64_encode
from oidc_provider_mock import run_server_in_thread

from projects.accounts import first_account_path
from projects.models import Invitation, Project, Role, User
from projects.sso import admission, entra, provider
from projects.sso.purposes import Purpose, Refused

PASSWORD = "a long pass phrase"
ENTRA, TENANT = "https://login.microsoftonline.com/{}/v2.0", "aaaabbbb-0000-cccc-1111-dddd2222eeee"


@pytest.fixture
def sign_on(db, settings, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # the provider refuses plain HTTP otherwise
    with run_server_in_thread() as mock, httpx2.Client(trust_env=False) as browser:
        settings.OIDC_ISSUER = f"http://127.0.0.1:{mock.server_port}"
        settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = "cachemeter", "a secret"
        settings.OIDC_DOMAINS = ["example.com"]

        def sign_on(client, subject, returning=None, start="/sso/", **claims):
            browser.put(f"{settings.OIDC_ISSUER}/users/{subject}", json=claims).raise_for_status()
            answer = browser.post(client.get(start).url, data={"sub": subject})
            assert answer.is_redirect
            back = answer.headers["Location"]
            return (returning or client).get(back, follow=True)

        yield sign_on


def sso_link(page):
    return html.unescape(re.search(r'href="(/sso/[^"]+)', page.text)[1])


def test_a_colleague_gets_an_account_and_no_projects(sign_on):
    Project.named("private")
    for _ in range(2):
        page = sign_on(
            Client(), "1", start="/sso/?next=//elsewhere.example", email="a@example.com", email_verified=True
        )
        assert page.redirect_chain[0][0] == "/" and "Sign out" in page.text and "private" not in page.text
    user = User.objects.get()
    assert (user.username, user.is_superuser, user.has_usable_password()) == ("a@example.com", False, False)
    assert first_account_path()  # the installation still needs its administrator


@pytest.mark.parametrize(("email", "verified"), [("a@example.com", False), ("a@example.com.example.org", True)])
def test_others_need_an_invitation(sign_on, email, verified):
    client, project = Client(), Project.named("ours")
    local = User.objects.create(username=email, email=email, is_superuser=True)
    assert "no account here" in sign_on(client, "2", email=email, email_verified=verified).text

    invitation = client.get(f"/join/{Invitation.issue(project, Role.MEMBER, local)}/")
    # Having opened it is not enough: the next person at this browser may be someone else.
    assert "no account here" in sign_on(client, "2", email=email).text and Invitation.objects.exists()

    assert "Do you already have an account" in sign_on(client, "2", start=sso_link(invitation), email=email).text
    assert client.post("/sso/choose/", {"choice": "create"}).url == f"/projects/{project.pk}/"
    assert list(project.members.values_list("user__username", "role")) == [(f"{email}-2", "member")]


def test_an_invitation_cannot_be_used_without_its_link(sign_on):
    client = Client()
    token = Invitation.issue(Project.named("ours"), Role.OWNER, User.objects.create(username="local"))
    assert "out of date" in Client().get(sso_link(client.get(f"/join/{token}/")), follow=True).text


def test_an_account_is_linked_by_its_holder(sign_on):
    (client := Client()).force_login(user := User.objects.create(username="local"))
    link = sso_link(client.get("/account/"))
    assert "no account here" in sign_on(client, "3", start="/sso/?link=guess").text
    sign_on(client, "3", start=link)
    assert "already linked" in sign_on(client, "other", start=link).text
    assert sign_on(Client(), "3").context["user"] == user
    User.objects.update(is_active=False)
    assert "switched off" in sign_on(Client(), "3").text


@pytest.mark.parametrize("address", ["A@example.com", ""])
def test_someone_with_a_password_is_asked_and_can_link_and_unlink(sign_on, address):
    user, client = User.objects.create_user("local", address, PASSWORD), Client()
    page = sign_on(client, "5", email="a@example.com", email_verified=True)
    assert "Do you already have an account" in page.text and ("one has your address" in page.text) == bool(address)
    client.post("/sso/choose/", {"choice": "link"})  # before signing in
    assert User.objects.get().sso_subject is None

    sign_on(client, "5", email="a@example.com", email_verified=True)
    client.post("/sign-in/", {"username": "local", "password": PASSWORD})
    client.post("/sso/choose/", {"choice": "link"})
    assert sign_on(Client(), "5").context["user"] == user == User.objects.get()

    assert "not your password" in client.post("/account/", {"unlink": "", "password": "wrong"}).text
    client.post("/account/", {"unlink": "", "password": PASSWORD})
    assert "no account here" in sign_on(Client(), "5").text


def test_unlinking_leaves_a_way_in(sign_on):
    sign_on(client := Client(), "6", email="a@example.com", email_verified=True)
    client.post("/account/", {"unlink": ""})
    assert User.objects.get().sso_subject
    client.post("/account/", {"unlink": "", "new_password1": PASSWORD, "new_password2": PASSWORD})
    assert User.objects.get().sso_subject is None
    assert Client().post("/sign-in/", {"username": "a@example.com", "password": PASSWORD}).url == "/"


@pytest.mark.parametrize(
    ("claims", "is_admitted"),
    [({"xms_edov": True}, True), ({"xms_edov": "1"}, True), ({"xms_edov": False}, False), ({}, False)],
)
def test_entra_vouches_for_a_domain_with_a_claim_of_its_own(claims, is_admitted, db, settings):
    settings.OIDC_DOMAINS = ["example.com"]
    token = {"iss": ENTRA.format(TENANT), "sub": "s", "tid": TENANT, "oid": "o", "email": "a@example.com", **claims}
    with nullcontext() if is_admitted else pytest.raises(Refused, match="did not verify"):
        admission.check_newcomer(provider.identity_in(token), Purpose())


def test_entras_shared_endpoint_ties_a_token_and_its_key_to_one_tenant():
    issuer, other = ENTRA.format("{tenantid}"), ENTRA.format(uuid4())
    id_token = urlsafe_base64_encode(b'{"kid": "k"}') + ".."
    claims = {"iss": ENTRA.format(TENANT), "tid": TENANT}
    entra.check_tenant(issuer, [{"kid": "k", "issuer": issuer}], id_token, claims)
    for keys, said in (([], claims | {"iss": other}), ([{"kid": "k", "issuer": other}], claims)):
        with pytest.raises(entra.WrongIssuer):
            entra.check_tenant(issuer, keys, id_token, said)


def test_an_answer_meant_for_another_browser_is_refused(sign_on):
    page = sign_on(Client(), "4", returning=Client(), email="a@example.com", email_verified=True)
    assert "did not confirm" in page.text and not User.objects.exists()
