import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cachemeter import paths
from cachemeter.launcher.postgres import Postgres
from projects.models import Project, User
from tests.support.api import Api
from tests.support.servers import Server, need

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def pytest_unconfigure():
    for folder in (paths.socket_dir(), paths.data_dir()):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    with Postgres().in_use():
        yield


@pytest.fixture
def api(db):
    return Api(Project.named("test"))


@pytest.fixture
def browser_client(client, db):
    client.force_login(User.objects.create(username="owner", is_superuser=True))
    return client


@pytest.fixture(scope="session")
def shared():
    """Real recordings that are kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the recordings in ../shared are not here")
    return folder


@pytest.fixture(scope="session")
def scratch():
    """Unlike pytest's own folders, one that PostgreSQL's account can enter. It has a space in its name."""
    with tempfile.TemporaryDirectory(prefix="cachemeter tests ", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def server(scratch):
    """`cachemeter serve`, with its own PostgreSQL, worker and beat."""
    with Server(scratch / "shared server") as running:
        yield running


@pytest.fixture
def page(server):
    """A signed-in browser. The test fails on any console error, or any request to another host."""
    from playwright.sync_api import sync_playwright

    program = need("chromium", "chromium-browser", "google-chrome")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
        page.goto(server.welcome_url)
        page.fill("[name=username]", "owner")
        for field in page.locator("[type=password]").all():
            field.fill("a long pass phrase")
        page.click("main button")
        page.get_by_text("Sign out").wait_for()
        yield page
        browser.close()
    assert problems == []
