import pytest

from projects.accounts import first_account_path
from projects.models import ApiKey, Project, User
from tests.support.api import Api, record

ACCOUNT = {"username": "owner", "password1": "a long pass phrase", "password2": "a long pass phrase"}


def test_the_first_account_link_works_once(client, db):
    link = first_account_path()
    assert client.get(link.replace("/welcome/", "/welcome/x")).status_code == 404
    assert client.post(link, ACCOUNT).url == "/"
    assert client.post(link, {**ACCOUNT, "username": "second"}).url == "/"
    assert [user.username for user in User.objects.all()] == ["owner"]
    assert first_account_path() is None


def test_a_key_is_stored_hashed(db):
    secret = ApiKey.issue(Project.named("p"), "write")
    assert secret[8:] not in str(list(ApiKey.objects.values()))


@pytest.mark.parametrize(("scope", "writing", "reading"), [("write", 200, 403), ("read", 403, 200), (None, 401, 401)])
def test_scopes(client, db, scope, writing, reading):
    headers = {"Authorization": f"Bearer {ApiKey.issue(Project.named('p'), scope) if scope else 'cm_unknown'}"}
    assert client.post("/api/v1/usage", record(), "application/json", headers=headers).status_code == writing
    reply = client.get("/api/v1/summary", headers=headers)
    assert reply.status_code == reading
    assert ("error" in reply.json()) == (reading != 200)


def test_projects_share_neither_calls_nor_ids(api):
    api.send(record(id="a", fresh=1))
    other = Api(Project.named("other")).send(record(id="a", fresh=2))
    assert [found.get("summary")["tokens"]["fresh"] for found in (api, other)] == [1, 2]
