import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cachemeter import paths
from cachemeter.launcher.postgres import Postgres
from projects.models import Project, User
from tests.support.api import Api
from tests.support.browser import Browser
from tests.support.servers import Server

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


@pytest.fixture(scope="session")
def browser():
    running = Browser()
    yield running
    running.close()


@pytest.fixture
def expected_errors():
    """A test adds regular expressions for the console errors that it causes on purpose."""
    return []


@pytest.fixture
def open_page(browser, expected_errors):
    """Opens a page like `page`: on a server of the test's own, or for a second reader with other cookies."""
    with browser.in_use(), ExitStack() as pages:
        yield lambda server: pages.enter_context(browser.signed_in(server, expected_errors))


@pytest.fixture
def page(server, open_page):
    """A blank tab, signed in as the owner. The test fails on any console error, or any request to another host."""
    return open_page(server)
