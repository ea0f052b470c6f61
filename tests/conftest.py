import gc
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from django.db import connection
from hypothesis import HealthCheck, settings
from psycopg.conninfo import conninfo_to_dict

from cachemeter import paths
from cachemeter.launcher.postgres import Postgres
from projects.models import Project, User
from tests.support import citus, clusters
from tests.support.api import Api
from tests.support.browser import Browser
from tests.support.servers import SharedServer

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def pytest_sessionstart():
    # As in the product. By default the collector would scan every imported SDK again and again.
    gc.set_threshold(50_000)


def group_of(item):
    """One process runs all the tests of a group, so that a run starts two shared servers and one browser."""
    if "browser" in item.fixturenames:
        return "browser"
    if "server" in item.fixturenames:
        return "server"
    return item.nodeid.partition("::")[0]


def turn_of(item):
    """The longest groups begin first, so that the processes end together."""
    return group_of(item) not in ("browser", "server"), item.path.parent.name != "cachemeter"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("loadgroup", default=False):
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))
        items.sort(key=turn_of)


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    for folder in (paths.socket_dir(), paths.data_dir()):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def migrated_cluster(scratch, tmp_path_factory, worker_id):
    own_folder = tmp_path_factory.getbasetemp()
    folder_of_run = own_folder if worker_id == "master" else own_folder.parent
    return clusters.create_once(folder_of_run / "cluster", scratch)


@pytest.fixture(scope="session")
def migrated_home(scratch, migrated_cluster):
    """Makes a data directory for a server whose first start is not what is tested."""
    return lambda name, durable=False: clusters.copy_into(scratch / name, migrated_cluster, durable)


@pytest.fixture(scope="session")
def citus_cluster(scratch):
    if not citus.PROGRAMS:
        pytest.skip("CITUS_BIN is not set: see docs/citus.md")
    with citus.Cluster(scratch / "citus").running() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def django_db_keepdb():
    """A distributed database cannot be copied, so the tests use the one that was made for them."""
    return bool(citus.PROGRAMS)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if citus.PROGRAMS:
        cluster = request.getfixturevalue("citus_cluster")
        cluster.distributed_server("tests")
        options = conninfo_to_dict(cluster.coordinator.url("tests"))
        connection.settings_dict["TEST"] |= {"NAME": options.pop("dbname"), "TEMPLATE": None}
        connection.settings_dict["OPTIONS"] |= options
        yield
    else:
        clusters.copy_into(paths.data_dir(), request.getfixturevalue("migrated_cluster"))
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
def server(request):
    """`cachemeter serve`, with its own database, worker and beat."""
    if citus.PROGRAMS:
        shared_server = request.getfixturevalue("citus_cluster").distributed_server("shared", SharedServer)
    else:
        shared_server = SharedServer(request.getfixturevalue("migrated_home")("shared server"))
    with shared_server as running:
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
