"""The Settings form, and projects' names."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from django.test import Client

from cachemeter.commands.project_names import described
from projects.models import Project, User
from projects.models.project import UnclearName
from tests.support.api import record


def values_in(page):
    """What a browser would send for the form as it is."""
    form = page.text.partition('class="card fields wide"')[2].partition("</form>")[0]
    values = dict(re.findall(r'<input[^>]* name="([^"]+)"(?: value="([^"]*)")?', form))
    values["timezone"] = re.search(r'<option value="([^"]+)" selected', form)[1]
    return {name: html.unescape(value) for name, value in values.items()}


def saved():
    return Project.objects.values_list("name", "timezone", "retention_days").get()


@pytest.fixture
def address(api):
    return f"/projects/{api.project.pk}/settings/"


@pytest.mark.parametrize(
    ("ages", "said"),
    [([], "has no calls yet"), ([1], "has no older calls yet"), ([1, 40, 50], "2 calls from before")],
)
def test_retention_says_what_it_deletes_and_refuses_and_asks(api, browser_client, address, ages, said):
    today = datetime.now(UTC)
    api.send(*(record(timestamp=(today - timedelta(days=age)).isoformat()) for age in ages))
    page = browser_client.post(address, values_in(browser_client.get(address)) | {"retention_days": "30"})
    assert said in page.text and f"any call dated before {today - timedelta(days=30):%-d %b %Y}" in page.text
    shorter = browser_client.post(address, values_in(page) | {"retention_days": "20"})
    assert saved()[2] is None
    browser_client.post(address, values_in(shorter))
    assert saved()[2] == 20
    browser_client.post(address, values_in(browser_client.get(address)) | {"retention_days": "90"})
    assert saved()[2] == 90


def test_a_form_left_open_keeps_newer_changes(browser_client, address):
    Project.objects.update(retention_days=30)
    left_open = values_in(browser_client.get(address))
    browser_client.post(address, left_open | {"timezone": "Asia/Tokyo", "retention_days": ""})
    browser_client.post(address, left_open | {"name": "renamed"})
    assert saved() == ("renamed", "Asia/Tokyo", None)

    page = browser_client.post(address, left_open | {"timezone": "Europe/Paris"})
    assert "changed to “Asia/Tokyo” after you opened" in page.text and saved()[1] == "Asia/Tokyo"
    browser_client.post(address, values_in(page))
    assert saved() == ("renamed", "Europe/Paris", None)


def create(username, name):
    (client := Client()).force_login(User.objects.get_or_create(username=username)[0])
    return client.post("/projects/new/", {"name": name, "timezone": "UTC"})


def test_two_people_can_each_have_a_project_of_one_name(db):
    assert [create(username, "prod").status_code for username in ("first", "second")] == [302, 302]
    assert "You already have" in create("first", "prod").text
    with pytest.raises(UnclearName):
        Project.named("prod")
    for project in Project.objects.all():
        assert Project.named(f"id:{project.pk}") == project


def test_a_list_of_projects_sends_no_control_character_to_the_terminal(db):
    create("stranger", "prod\x1b[2J")
    project = Project.objects.get()
    assert described(project) == rf"id:{project.pk}  'prod\x1b[2J'  (owned by stranger)"


def test_a_command_keeps_its_project_when_someone_takes_the_name(db):
    ours = Project.named("prod")
    create("stranger", "prod")
    assert Project.named("prod") == ours
    ours.delete()
    with pytest.raises(UnclearName):
        Project.named("prod")
