from datetime import UTC, datetime, timedelta

import psutil
import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone

from dashboard.models import Delivery, Destination
from dashboard.notifications import deliveries
from tests.support.api import record
from tests.support.receivers import Inbox
from tests.support.servers import Server, eventually, free_port, mock_provider


@pytest.fixture
def add(api, browser_client):
    return lambda address: browser_client.post(
        f"/projects/{api.project.pk}/delivery/", {"address": address, "alerts": True}
    )


def test_loopback_needs_a_setting_both_to_save_and_to_send(add, api, browser_client, settings):
    received = []
    with mock_provider({}, received) as url:
        assert "private or loopback" in add(f"{url}/hook").text
        assert "not an email address" in add("syslog://").text
        settings.ALLOW_PRIVATE_DESTINATIONS = True
        add(f"{url}/secret-hook")
        browser_client.post(f"/projects/{api.project.pk}/delivery/{Destination.objects.get().pk}/")

        settings.ALLOW_PRIVATE_DESTINATIONS = False
        assert [deliveries.send_next(), deliveries.send_next(), received] == [True, False, []]
        text = browser_client.get(f"/projects/{api.project.pk}/delivery/").text
        assert "Trying again at" in text and "secret-hook" not in text

        settings.ALLOW_PRIVATE_DESTINATIONS = True
        Delivery.objects.update(due_at=timezone.now())
        deliveries.send_next()
    assert b"a test from Cachemeter" in received[0] and Delivery.objects.get().error == ""


def test_a_message_is_given_up_visibly(add, api, browser_client):
    add("team@example.com")
    for destination in Destination.objects.all():
        destination.queue("subject", "body", "/")
    while Delivery.objects.exclude(due_at=None).update(due_at=timezone.now()):
        deliveries.send_next()
    assert "Given up after 6 attempts" in browser_client.get(f"/projects/{api.project.pk}/delivery/").text


def test_a_destination_is_not_added_twice_or_for_nothing(add, api, browser_client, settings):
    settings.ALLOW_PRIVATE_DESTINATIONS = True
    for address in ("team@example.com", "http://127.0.0.1:1/hook", "http://127.0.0.1:1/HOOK"):
        assert add(address).status_code == 302
    for address in (" Team@Example.com ", "HTTP://127.0.0.1:1/hook/"):
        assert "already a destination" in add(address).text
    for address in ("http://", "http://127.0.0.1:port/", "http://[127.0.0.1/"):
        assert 'class="error"' in add(address).text
    page = browser_client.post(f"/projects/{api.project.pk}/delivery/", {"address": "other@example.com"})
    assert "gets nothing" in page.text and Destination.objects.count() == 3


SET_UP = """
from dashboard.models import Destination
from projects.models import Project
Project.objects.update(created_at="{made}")
for address in ("finance@example.com", "{hook}"):
    Destination.objects.create(project=Project.objects.get(), address=address, site_url="http://127.0.0.1")
"""
# Runs every task once more, beside the workers, so that the test need not wait for their schedule.
RUN_AGAIN = """
from dashboard import tasks
from dashboard.models import Delivery
from projects.models import Project
tasks.issue_reports(), tasks.check_project(Project.objects.get().pk), tasks.deliver()
print(Delivery.objects.exclude(sent_at=None).count(), Delivery.objects.count())
"""


def test_one_delivery_with_two_workers_and_a_restart(migrated_home):
    inbox, hooks, port = Inbox(), [], free_port()
    smtp = Controller(inbox, hostname="127.0.0.1", port=port)
    smtp.start()
    environment = {"CACHEMETER_EMAIL_URL": f"smtp://127.0.0.1:{port}", "CACHEMETER_ALLOW_PRIVATE_DESTINATIONS": "true"}
    ended = datetime.now(UTC).replace(day=1) - timedelta(days=40)
    with mock_provider({}, hooks) as hook, Server(migrated_home("mail"), **environment) as server:
        second = server.spawn("worker")
        try:
            key = server.key("shop\nfront")
            server.post(
                key, [record(timestamp=ended.isoformat(), read=100_000), record(timestamp=None, model="brand-new")]
            )
            server.get(key)
            server.run("manage", "shell", "-c", SET_UP.format(made=ended.isoformat(), hook=hook))
            eventually(lambda: inbox)
            server.run("manage", "shell", "-c", RUN_AGAIN)
            eventually(lambda: len(inbox) == len(hooks) == 2)

            second.kill()
            [first] = [child for child in psutil.Process(server.process.pid).children() if "worker" in child.cmdline()]
            first.kill()
            server.post(key, record(timestamp=None))
            server.get(key)  # the launcher has started another
            assert server.run("manage", "shell", "-v0", "-c", RUN_AGAIN).stdout.split() == ["4", "4"]
        finally:
            second.kill()
            second.wait()
            smtp.stop()
    assert len(inbox) == len(hooks) == 2
    [report] = [message for message in inbox if "savings report" in message["Subject"]]
    assert report.get_payload()[1].get_payload(decode=True).startswith(b"%PDF")
