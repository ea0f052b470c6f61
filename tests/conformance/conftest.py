"""The conformance suite: real libraries, a mock provider, and its bill. `./run conformance` runs it. See rig.py."""

import pytest

from tests.conformance import provider
from tests.conformance import wiretap as wiretapping

pytest.register_assert_rewrite("tests.conformance.rig", "tests.conformance.metered")

from tests.conformance.rig import Rig  # noqa: E402


@pytest.fixture(scope="module")
def rig(server, request, tmp_path_factory):
    with provider.serve() as running:
        yield Rig(server, running, request.path.stem, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def wiretap(server):
    with wiretapping.serve(server) as running:
        yield running
