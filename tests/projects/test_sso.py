"""Against a real OpenID provider on loopback."""

import html
import re

import httpx2
import pytest
from django.test import Client
from oidc_provider_mock import run_server_in_thread

from projects.accounts import first_account_path
from projects.models import Invitation, Project, Role, User


@pytest.fixture
def sign_on(db, settings, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # the provider refuses plain HTTP otherwise
    with run_server_in_thread() as provider, httpx2.Client(trust_env=False) as browser:
        settings.OIDC_ISSUER = f"http://127.0.0.1:{provider.server_port}"
        settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = "cachemeter", "a secret"
        settings.OIDC_DOMAINS = ["example.com"]

        def sign_on(client, subject, returning=None, start="/sso/", **claims):
            browser.put(f"{settings.OIDC_ISSUER}/users/{subject}", json=claims).raise_for_status()
            answer = browser.post(client.get(start).url, data={"sub": subject})
            assert answer.is_redirect
            back = answer.headers["Location"]
            return (returning or client).get(back, follow=True)

        yield sign_on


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

    client.get(f"/join/{Invitation.issue(project, Role.MEMBER, local)}/")
    assert sign_on(client, "2", email=email).redirect_chain[0][0] == f"/projects/{project.pk}/"
    assert list(project.members.values_list("user__username", "role")) == [(f"{email}-2", "member")]


def test_an_account_is_linked_by_its_holder(sign_on):
    (client := Client()).force_login(user := User.objects.create(username="local"))
    link = html.unescape(re.search(r'href="(/sso/[^"]+)', client.get("/account/").text)[1])
    assert "no account here" in sign_on(client, "3", start="/sso/?link=guess").text
    sign_on(client, "3", start=link)
    assert "already linked" in sign_on(client, "other", start=link).text
    assert sign_on(Client(), "3").context["user"] == user
    User.objects.update(is_active=False)
    assert "switched off" in sign_on(Client(), "3").text


def test_someone_with_a_password_gets_no_second_account(sign_on):
    User.objects.create(username="local", email="A@example.com")
    assert "link it under Account" in sign_on(Client(), "5", email="a@example.com", email_verified=True).text


def test_an_answer_meant_for_another_browser_is_refused(sign_on):
    page = sign_on(Client(), "4", returning=Client(), email="a@example.com", email_verified=True)
    assert "did not confirm" in page.text and not User.objects.exists()
