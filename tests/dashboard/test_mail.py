import asyncio
import ssl

import environ
import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from dashboard.models import Destination
from dashboard.notifications import deliveries
from tests.support.receivers import Inbox, mail_server

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")


@pytest.fixture
def send(api, settings):
    def send(url, subject="A subject"):
        settings.EMAIL_URL = url
        for name, value in environ.Env.email_url_config(url).items():
            setattr(settings, name, value)
        destination = Destination.objects.create(project=api.project, address="team@example.com", site_url="")
        destination.queue(subject, "A body", "/")
        deliveries.send_next()
        return destination.deliveries.get()

    return send


def authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"me@example.com", b"p:ss/word"), handled=False)


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_tls_and_a_password(send, monkeypatch, scheme):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    options = {"tls_context": tls, "require_starttls": True}
    if scheme == "smtp+ssl":  # aiosmtpd counts only STARTTLS as TLS
        options = {"ssl_context": tls, "auth_require_tls": False}
    inbox = Inbox()
    with (
        mail_server(inbox, authenticator=authenticate, auth_required=True, **options) as port,
        authority.cert_pem.tempfile() as trusted,
    ):
        url = f"{scheme}://me%40example.com:p%3Ass%2Fword@127.0.0.1:{port}"
        assert "certificate verify failed" in send(url).error
        monkeypatch.setenv("SSL_CERT_FILE", trusted)
        refused = send(url.replace("word", "wrong"))
        assert "535" in refused.error and "wrong" not in refused.error and refused.due_at and not inbox
        assert send(url).sent_at
    assert [(message["To"], message["Subject"]) for message in inbox] == [("team@example.com", "A subject")]


def test_a_password_is_not_sent_to_a_server_without_starttls(send):
    with mail_server(inbox := Inbox()) as port:
        assert "STARTTLS" in send(f"smtp+tls://me:pw@127.0.0.1:{port}").error and not inbox


def test_a_name_stays_text_in_the_subject(send):
    with mail_server(inbox := Inbox()) as port:
        send(f"smtp://127.0.0.1:{port}", "Zürich\r\nBcc: other@example.com")
        send(f"smtp://127.0.0.1:{port}", "=?utf-8?q?Paid?=")
    subjects = [message["Subject"].replace("\u200b", "") for message in inbox]
    assert subjects == ["Zürich Bcc: other@example.com", "=?utf-8?q?Paid?="] and "Bcc" not in inbox[0]


class SlowInbox(Inbox):
    async def handle_DATA(self, *arguments):
        await super().handle_DATA(*arguments)
        await asyncio.sleep(10)


def test_a_server_that_does_not_confirm_gets_one_message(send, settings):
    settings.EMAIL_TIMEOUT = 0.5
    with mail_server(inbox := SlowInbox()) as port:
        delivery = send(f"smtp://127.0.0.1:{port}")
    assert len(inbox) == 1 and "may have arrived" in delivery.error and delivery.due_at is None
