"""Every request ends at a receiver on loopback. No real service's name is looked up."""

import base64
import json
import re
import ssl
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
import trustme
from django.utils import timezone
from requests.adapters import HTTPAdapter

from dashboard.alerts import watch
from dashboard.models import Delivery, Destination
from dashboard.notifications import deliveries, failures
from tests.support.api import START, record
from tests.support.receivers import HANG_UP, SLOW, TRICKLE, webhook_receiver
from tests.support.servers import free_port

HOSTILE = "<!channel> @everyone <@U1> [pay](https://evil.example/x) evil.example <at>Al</at> **b** {{DATE(1)}}"
LINK = "https://meter.example.com/projects/1/calls/?app=a&outcome=b"
SLACK = "https://hooks.slack.com/services/T000/B000/XXXX"
DISCORD = "https://discord.com/api/webhooks/123456/ab-c_D?thread_id=77"
TEAMS = (
    "https://default1.2a.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/ab12"
    "/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=a-b_C"
)


@pytest.fixture(autouse=True)
def on_loopback(settings):
    settings.ALLOW_PRIVATE_DESTINATIONS = True


@pytest.fixture
def send(api):
    def send(address, subject="A subject", body="A body"):
        destination = Destination.objects.create(project=api.project, address=address, site_url="")
        destination.queue(subject, body, LINK)
        deliveries.send_next()
        return destination.deliveries.get()

    return send


@pytest.fixture
def chat(send, monkeypatch):
    """Sends to a service's URL, with the local receiver in the place of its host. Gives the URL and the body."""
    real_send, urls = HTTPAdapter.send, []

    with webhook_receiver() as (local, received):

        def send_locally(adapter, request, **options):
            urls.append(request.url)
            request.url = local + request.path_url
            return real_send(adapter, request, **options | {"proxies": {}})

        def send_to_chat(address, text=HOSTILE):
            assert send(address, f"Hit rate fell in {text}", f"It fell.\n\nFirst bad release: {text}").error == ""
            assert received[-1].headers["Content-Type"].startswith("application/json")
            return urls[-1], received[-1].body

        monkeypatch.setattr(HTTPAdapter, "send", send_locally)
        yield send_to_chat


def retry_all():
    while Delivery.objects.exclude(due_at=None).update(due_at=timezone.now()):
        deliveries.send_next()


@pytest.mark.parametrize(
    "target", ["/hook?token=a%2Fb%7E&x=1&x=2&empty=&flag&q=a+b", "/a%20b//c/?method=get&verify=no&-k=v", "/?a=1"]
)
def test_the_url_is_used_as_written(send, target):
    with webhook_receiver() as (url, received):
        assert send(url.replace("//", "//me:p%40ss%C3%A9@") + target).sent_at
    [request] = received
    assert (request.method, request.target) == ("POST", target)
    assert request.headers["Authorization"] == "Basic " + base64.b64encode("me:p@ssé".encode()).decode()


def test_a_webhook_gets_the_alerts_fields_beside_the_released_ones(api):
    with webhook_receiver() as (url, received):
        Destination.objects.create(project=api.project, address=url, site_url="http://127.0.0.1:8000")
        api.send(*(record(n * 60, write=200_000, app="@shop", release="7") for n in range(-40, 0))).get("summary")
        watch.check(api.project, START)
        [listed] = api.get("alerts")["results"]
        watch.check(api.project, datetime(2026, 11, 6, tzinfo=UTC))
        retry_all()
    fired, resolved = (request.body for request in received)
    assert (fired["version"], fired["type"], fired["attachments"]) == ("1.0", "info", [])
    assert fired["title"] == "test: Misses are expensive in @shop" and fired["message"].endswith(fired["url"])
    assert fired["alert"] == {"project": "test", **listed} and listed["release"] == "7"
    assert (resolved["alert"]["id"], resolved["alert"]["state"]) == (listed["id"], "resolved")
    assert fired["id"] != resolved["id"]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (SLOW, "did not answer in 0.3 seconds"),
        (TRICKLE, "took over 0.6 seconds"),
        (HANG_UP, "hung up"),
        (500, "500 Internal Server Error"),
        (504, "504 Gateway Timeout"),
        (404, "404 Not Found"),
        (307, "307 Temporary Redirect. Redirects are not followed"),
    ],
)
def test_a_receiver_that_fails_gets_one_message(send, monkeypatch, answer, error):
    if answer in (SLOW, TRICKLE):
        monkeypatch.setattr(failures, "STEP_SECONDS", 0.3)
    if answer == TRICKLE:
        monkeypatch.setattr(failures, "WHOLE_SECONDS", 0.6)
    with webhook_receiver(answer) as (url, received):
        delivery = send(f"{url}/secret?key=secret")
        retry_all()
    assert len(received) == 1 and error in delivery.error and "secret" not in delivery.error


def test_a_message_that_was_not_taken_is_sent_again_with_its_id_and_in_order(api, send):
    with webhook_receiver(429, 503) as (url, received):
        destination = Destination.objects.create(project=api.project, address=url, site_url="")
        for subject in ("fired", "resolved"):
            destination.queue(subject, "", "/", alert={"id": 1})
        assert [deliveries.send_next(), deliveries.send_next()] == [True, False]
        assert "429 Too Many Requests" in Delivery.objects.earliest("pk").error
        retry_all()
    assert [request.body["title"] for request in received] == ["fired", "fired", "fired", "resolved"]
    assert {request.headers["Idempotency-Key"] for request in received[:3]} == {received[0].body["id"]}

    unreachable = send(f"http://127.0.0.1:{free_port()}/secret")
    assert unreachable.due_at and unreachable.error == "The receiver could not be reached."


def test_retry_now_sends_only_that_message(api, send, browser_client):
    with webhook_receiver(500, 500) as (url, received):
        first = send(url, "first")
        first.destination.queue("second", "", "/")
        deliveries.send_next()
        page = f"/projects/{api.project.pk}/delivery/"
        assert "500 Internal Server Error" in browser_client.get(page).text
        browser_client.post(f"{page}{first.destination_id}/", {"retry": first.pk})
        retry_all()
    assert [request.body["title"] for request in received] == ["first", "second", "first"]


def test_a_certificate_must_be_trusted(send, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with webhook_receiver(tls=tls) as (url, received), authority.cert_pem.tempfile() as trusted:
        assert "certificate" in send(url).error and not received
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", trusted)
        assert send(url).sent_at


def assert_is_inert(text):
    assert "channel" in text and "evil" in text
    assert not re.search(r"<[!@a]|@\w|\]\(|://|evil\.example|\{\{", text)


def test_slack(chat):
    url, body = chat(SLACK)
    header, section, link = (block["text"] for block in body["blocks"])
    assert url == SLACK and [block["type"] for block in body["blocks"]] == ["header", "section", "section"]
    assert header["type"] == section["type"] == "plain_text"
    for text in (body["text"], header["text"], section["text"]):
        assert_is_inert(text)
        assert "<" not in text and "&lt;" in text
    assert link == {"type": "mrkdwn", "text": f"<{LINK.replace('&', '&amp;')}|Open in Cachemeter>"}

    header, section, _ = (block["text"]["text"] for block in chat(SLACK, "<" * 4000)[1]["blocks"])
    assert len(header) <= 150 and len(section) <= 3000
    assert list(chat("https://hooks.slack.com/triggers/T000/123/abc")[1]) == ["text"]


def test_discord(chat):
    url, body = chat(DISCORD)
    text, _, link = body["content"].rpartition("\n")
    assert (url, link, body["allowed_mentions"]) == (DISCORD, f"<{LINK}>", {"parse": []})
    assert_is_inert(text)
    assert r"\*\*b\*\*" in text

    content = chat(DISCORD, "😀" * 3000)[1]["content"]
    assert len(content.encode("utf-16-le")) <= 2 * 2000 and content.endswith(link)


def test_teams(chat):
    url, body = chat(TEAMS)
    [attachment] = body["attachments"]
    assert (url, body["type"]) == (TEAMS, "message")
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert (card["type"], card["actions"][0]["url"]) == ("AdaptiveCard", LINK)
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}
    assert_is_inert(" ".join(run["text"] for block in card["body"] for run in block["inlines"]))
    assert "mention" not in json.dumps(card)


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("slack://T000/B000/XXXX/#alerts", "hooks.slack.com"),
        ("discord://123456/abcD", "discord.com"),
        ("https://discord.com/api/webhooks/123456/abcD?thread=77", "discord.com"),
        ("workflow://prod.example.com/ab12/signature", "prod.example.com"),
    ],
)
def test_a_chat_in_apprises_notation_still_works(chat, address, host):
    url, body = chat(address)
    assert urlsplit(url).hostname == host and "It fell" in json.dumps(body) and "@everyone" not in json.dumps(body)


def test_a_webhook_in_apprises_notation_keeps_its_options(send):
    with webhook_receiver() as (url, received):
        send(url.replace("http://", "json://me:pw@") + "/hook?method=put&+X-Key=k&-token=t&:message=text&:team=a")
    [request] = received
    assert (request.method, request.target, request.headers["X-Key"]) == ("PUT", "/hook?token=t", "k")
    assert request.body["text"].startswith("A body") and request.body["team"] == "a" and "message" not in request.body
    assert request.headers["Authorization"] == "Basic bWU6cHc="


def test_a_webhook_in_apprises_notation_keeps_its_format(send):
    with webhook_receiver() as (url, received):
        send(url.replace("http://", "json://") + "/hook?format=html", body="<b>")
    assert received[0].body["message"].startswith("&lt;b&gt;<br/>")


def test_loopback_is_refused_in_every_notation(send, settings):
    settings.ALLOW_PRIVATE_DESTINATIONS = False
    with webhook_receiver() as (url, received):
        port = urlsplit(url).port
        for start in ("http://127.0.0.1", "json://127.0.0.1", "http://a:b@127.0.0.1", "http://[::ffff:127.0.0.1]"):
            assert "private or loopback" in send(f"{start}:{port}/hook").error
        assert "private or loopback" in send(f"workflow://127.0.0.1:{port}/ab12/signature").error
    assert received == []
