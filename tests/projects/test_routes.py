"""Walks every route as each kind of visitor. A new route fails here until it is listed or guarded."""

import re

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from projects.models import ApiKey, Project, Role, User
from tests.support.api import record

PUBLIC = {
    *("healthz", "api/", "api/v1/", "api/v1/openapi.json", "welcome/<token>/", "join/<token>/", "sign-in/"),
    *("sso/", "sso/return/", "sso/choose/", "reset/", "reset/<uidb64>/<token>/", "client/<str:name>"),
}
SENDING = {"api/v1/usage", "api/v1/litellm", "v1/traces", "v1/logs"}
# For anyone who is signed in. They must show nothing of other people's projects.
PERSONAL = {"", "sign-out/", "account/", "calculator/", "organization/", "projects/new/"}
OWNERS_CHANGE = ("settings/", "delete/", "team/", "delivery/")
IN_PROJECT = "projects/<int:project_id>/"
NAME = "Confidential"


def all_routes(resolver=None, prefix=""):
    for entry in (resolver or get_resolver()).url_patterns:
        route = prefix + str(entry.pattern)
        yield from all_routes(entry, route) if isinstance(entry, URLResolver) else [route]


def visitor(name, project=None, role=None):
    client, user = Client(), User.objects.create(username=name)
    if project:
        project.members.create(user=user, role=role)
    client.force_login(user)
    return client


def ask(client, method, url, **options):
    """Whatever it changes is undone, so that each visitor finds the same project."""
    with transaction.atomic():
        reply = getattr(client, method)(url, **options)
        text = b"".join(reply.streaming_content).decode() if reply.streaming else reply.content.decode("latin-1")
        transaction.set_rollback(True)
    return reply.status_code, reply.headers.get("Location", "") + text


@pytest.mark.parametrize("route", sorted(set(all_routes())))
def test_who_may_use(api, route):
    project, other = api.project, Project.named("other")
    Project.objects.filter(pk=project.pk).update(name=NAME)
    api.send(record(app=NAME)).get("summary")
    url = "/" + re.sub(r"<[^>]*(month|name)>", "2026-11", route.replace("<int:project_id>", str(project.pk)))
    url = re.sub(r"<[^>]+>", "1", url)
    stranger, outsider = Client(), visitor("outsider", other, Role.OWNER)
    roles = {role: visitor(role, project, role) for role in Role}

    for method in ("get", "post"):
        answers = {client: ask(client, method, url) for client in (stranger, outsider)}
        assert not any(NAME in text for _, text in answers.values())
        if route.startswith(IN_PROJECT) or route in PERSONAL:
            assert answers[stranger][1].startswith("/sign-in/")
        elif route not in PUBLIC:  # it takes a key, and no session stands in for one
            wanted = 401 if (method == "post") == (route in SENDING) else 405
            assert {ask(client, method, url)[0] for client in (stranger, *roles.values())} == {wanted}
            if wanted == 401:
                wrong_scope = ApiKey.issue(project, "read" if route in SENDING else "write")
                assert ask(stranger, method, url, headers={"Authorization": f"Bearer {wrong_scope}"})[0] == 403
                foreign = {"Authorization": f"Bearer {ApiKey.issue(other, 'all')}"}
                assert NAME not in ask(stranger, method, url, headers=foreign)[1]
        if route.startswith(IN_PROJECT):
            statuses = {role: ask(client, method, url)[0] for role, client in roles.items()}
            assert 405 not in statuses.values()  # an error or a new sign-in can leave a browser at any address
            refused = [role for role, status in statuses.items() if status == 403]
            is_owners = route.removeprefix(IN_PROJECT).startswith(OWNERS_CHANGE)
            assert refused == ([] if method == "get" else [Role.VIEWER, Role.MEMBER] if is_owners else [Role.VIEWER])
            assert answers[outsider][0] == 404


def test_the_lists_name_only_real_routes():
    assert set(all_routes()) >= PUBLIC | SENDING | PERSONAL


def test_another_projects_rows_cannot_be_reached_through_ones_own(api):
    other = Project.named("other")
    outsider, theirs = visitor("outsider", other, Role.OWNER), api.project
    member = theirs.members.create(user=User.objects.create(username="theirs"), role=Role.VIEWER)
    for path in (f"keys/{theirs.keys.get().pk}/revoke/", f"team/{member.pk}/"):
        assert outsider.post(f"/projects/{other.pk}/{path}", {"remove": ""}).status_code == 404
