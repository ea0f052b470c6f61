import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client
from playwright.sync_api import expect

from dashboard.tasks import deliver
from projects.models import Invitation, Project, ResetMail, Role, User
from tests.support.api import record
from tests.support.receivers import Inbox, mail_server
from tests.support.servers import eventually, free_port

PASSWORD, OTHER_PASSWORD = "a long pass phrase", "another pass phrase"


def new_account(name):
    return {"username": name, "email": f"{name}@example.com", "password1": PASSWORD, "password2": PASSWORD}


def sign_in(name, password):
    return Client().post("/sign-in/", {"username": name, "password": password})


@pytest.fixture
def owner(client, db):
    client.force_login(User.objects.create_user("owner", "owner@example.com", PASSWORD))
    client.home = client.post("/projects/new/", {"name": "ours", "timezone": "UTC"}).url.removesuffix("setup/")
    return client


def invite(owner, role):
    return re.search(r"/join/[\w-]+/", owner.post(f"{owner.home}team/", {"role": role}).text)[0]


def roles():
    return dict(Project.objects.get().members.values_list("user__username", "role"))


def test_an_invitation_makes_one_account(owner):
    link, guest = invite(owner, "viewer"), Client()
    assert link.split("/")[2] not in str(list(Invitation.objects.values()))
    assert "Join ours" in guest.get(link).text
    assert guest.post(link, new_account("guest")).url == owner.home
    assert Client().post(link, new_account("second")).status_code == 404
    assert roles() == {"owner": "owner", "guest": "viewer"}
    assert 'method="post"' not in guest.get(f"{owner.home}prices/").text.partition("<main")[2]

    guest.post(invite(owner, "member"))
    guest.post(invite(owner, "viewer"))
    assert roles()["guest"] == "member"


def test_an_invitation_ends_with_time_or_with_its_senders_role(owner):
    expired = invite(owner, "viewer")
    Invitation.objects.update(expires_at=F("expires_at") - timedelta(days=7))
    assert Client().get(expired).status_code == 404

    (second := Client()).post(invite(owner, "owner"), new_account("second"))
    second.home = owner.home
    kept = invite(second, "owner")
    owner.post(f"{owner.home}team/{Project.objects.get().members.get(user__username='second').pk}/", {"remove": ""})
    assert (second.get(owner.home).status_code, second.post(kept).status_code) == (404, 404)


def test_the_last_owner_stays(owner):
    mine = f"{owner.home}team/{Project.objects.get().members.get().pk}/"
    for change in ({"remove": "", "role": Role.OWNER}, {"role": Role.MEMBER}):
        assert "needs an owner" in owner.post(mine, change, follow=True).text
    assert roles() == {"owner": "owner"}


def test_changing_a_password_ends_other_sessions(owner):
    (elsewhere := Client()).force_login(User.objects.get())
    change = {"new_password1": OTHER_PASSWORD, "new_password2": OTHER_PASSWORD}
    assert "incorrectly" in owner.post("/account/", {"old_password": "wrong", **change}).text
    owner.post("/account/", {"old_password": PASSWORD, **change})
    assert [client.get("/account/").status_code for client in (owner, elsewhere)] == [200, 302]
    assert sign_in("owner", OTHER_PASSWORD).url == "/"


def test_changing_the_address_needs_the_password(owner):
    for password, address in (("wrong", "owner@example.com"), (PASSWORD, "new@example.com")):
        owner.post("/account/", {"email": "new@example.com", "password": password})
        assert User.objects.get().email == address


def test_a_reset_link_goes_to_the_public_url_and_works_once(owner, settings, mailoutbox):
    guest = Client()
    assert "changepassword" in guest.post("/reset/", {"email": "owner@example.com"}, follow=True).text
    settings.EMAIL_URL, settings.PUBLIC_URL = "smtp://mail.example.com", "http://meter.example.com"
    for address in ("nobody@example.com", "owner@example.com", "owner@example.com"):
        assert "on its way" in guest.post("/reset/", {"email": address}, follow=True).text
    assert not mailoutbox
    deliver()
    [message] = mailoutbox
    link = re.search(r"http://meter.example.com(/\S+)", message.body)[1]
    assert (
        guest.post(guest.get(link).url, {"new_password1": OTHER_PASSWORD, "new_password2": OTHER_PASSWORD}).url == "/"
    )
    assert "no longer works" in Client().get(link).text
    assert sign_in("owner", OTHER_PASSWORD).url == "/"


def test_a_reset_mail_is_tried_until_it_is_sent_and_its_link_lifts_the_lock(owner, settings):
    settings.EMAIL_URL, settings.EMAIL_BACKEND = "smtp://127.0.0.1", "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    guest, inbox = Client(), Inbox()
    assert [sign_in("owner", "a guess").status_code for _ in range(5)][-1] == 429
    guest.post("/reset/", {"email": "owner@example.com"})
    deliver()
    assert ResetMail.objects.filter(attempts=1, sent_at=None).exclude(due_at=None).exists()
    with mail_server(inbox) as settings.EMAIL_PORT:
        for _ in range(2):  # the first brings the next try forward, and the second finds that it was sent
            guest.post("/reset/", {"email": "owner@example.com"})
            deliver()
    [message] = inbox
    link = re.search(r"/reset/\S+", message.get_content())[0]
    guest.post(guest.get(link).url, {"new_password1": OTHER_PASSWORD, "new_password2": OTHER_PASSWORD})
    assert sign_in("owner", OTHER_PASSWORD).status_code == 302


def test_disabling_an_account_ends_its_sessions_and_links_for_good(owner, settings, mailoutbox):
    settings.EMAIL_URL = "smtp://mail.example.com"
    user, invitation = User.objects.get(), invite(owner, "viewer")
    Client().post("/reset/", {"email": user.email})
    deliver()
    user.switch(on=True)
    assert owner.get("/account/").status_code == 200
    user.switch(on=False)
    user.switch(on=True)
    assert (owner.get("/account/").status_code, Client().get(invitation).status_code) == (302, 404)
    assert "no longer works" in Client().get(re.search(r"/reset/\S+", mailoutbox[0].body)[0]).text
    assert sign_in("owner", PASSWORD).status_code == 302


def test_joining_twice_leads_to_the_project(owner):
    link = invite(owner, "viewer")
    # The second request of a double click has not got the first one's cookie.
    first, second = Client(), Client()
    assert [guest.post(link, new_account("guest")).url for guest in (first, second, first)] == [owner.home] * 3
    assert second.get(owner.home).status_code == 200
    assert Client().post(link, new_account("guest") | {"password1": "a guess"}).status_code == 404


def test_a_double_click_on_join_and_removing_the_member(page, server):
    server.key("joined")
    with server.database() as database:
        [(project_id,)] = database.execute("SELECT id FROM projects_project WHERE name = 'joined'")
    page.goto(f"{server.url}/projects/{project_id}/team/")
    page.get_by_role("button", name="Create link").click()
    with page.context.browser.new_context() as elsewhere:
        guest = elsewhere.new_page()
        guest.goto(page.locator("#link").inner_text())
        for name, value in new_account("double").items():
            guest.fill(f"[name={name}]", value)
        guest.get_by_role("button", name="Create account and join").dblclick()
        expect(guest.get_by_text("You have joined joined.")).to_be_visible()

    page.reload()
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("button", name="Remove").click()
    assert "Remove double from joined?" in asked.value.message
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Removed double.")).to_be_visible()


def test_wrong_passwords_lock_the_name_for_a_while(owner):
    User.objects.create_user("colleague", password=PASSWORD)
    assert [sign_in("owner", f"guess {n}").status_code for n in range(5)] == [200, 200, 200, 200, 429]
    assert (sign_in("owner", PASSWORD).status_code, sign_in("colleague", PASSWORD).status_code) == (429, 302)
    assert "guess" not in str(list(AccessAttempt.objects.values()))
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=11))
    assert sign_in("owner", PASSWORD).status_code == 302


def test_a_key_shows_its_last_use_and_stops_when_revoked(owner):
    keys = f"{owner.home}keys/"
    secret = re.search(r"cm_[\w-]{30,}", owner.post(keys, {"scope": "write", "name": "<b>bot</b>"}).text)[0]

    def send():
        return Client().post(
            "/api/v1/usage", record(), "application/json", headers={"Authorization": f"Bearer {secret}"}
        )

    assert "no use on record" in owner.get(keys).text and "by owner" in owner.get(keys).text
    assert send().status_code == 200
    page = owner.get(keys).text
    assert "last used" in page and "&lt;b&gt;bot" in page and secret not in page
    owner.post(re.search(r'action="([^"]+/revoke/)"', page)[1])
    eventually(lambda: send().json() == {"error": "this API key has been revoked"})
    assert "still sent, and refused" in owner.get(keys).text


def test_a_stale_form_is_refused_with_what_to_do(owner):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(User.objects.get())
    reply = browser.post("/projects/new/", {"name": "another", "timezone": "UTC"})
    assert reply.status_code == 403
    assert "reload the page" in reply.text
    assert not Project.objects.filter(name="another").exists()
