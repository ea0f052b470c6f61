"""Runs an app against the mock provider and a real Cachemeter, and compares the two bills.

An app is a script in `apps/`. It finds `PROVIDER_URL`, `CACHEMETER_URL` and `CACHEMETER_KEY` in its environment, with
dummy credentials for every provider. Interpreters start slowly, so one process plays the scenario several times,
each under an app name of its own, which is also its account at the provider:

    @pytest.fixture(scope="module")
    def played(rig):
        rig.run("frameworks", "play_sdks.py", "anthropic-plain", "anthropic-streamed")
        return rig

    def test_streams(played):
        played.assert_matches_bill("anthropic-streamed")

Each test module has its own `rig`, with its own project and provider.
"""

import os
import subprocess
from datetime import datetime
from decimal import Decimal

from tests.conformance import building
from tests.conformance.scenario import CLAUDE, STEPS

CENT = Decimal("0.01")
DUMMY_CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
)
STAY_OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
    "NO_PROXY": "127.0.0.1",
}


def both_ways(*routes):
    """App names."""
    return [f"{route}-{mode}" for route in routes for mode in ("plain", "streamed")]


class Rig:
    def __init__(self, server, provider, project, home):
        self.server, self.provider, self.home = server, provider, home
        self.key = server.key(project)
        # What the apps printed, for the message of a failed test.
        self.output = ""
        # Nothing else is inherited, so that no real credentials can be.
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PYTHONPATH": str(building.ROOT / "client"),
            "PROVIDER_URL": provider.url,
            "CACHEMETER_URL": server.url,
            "CACHEMETER_KEY": self.key,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            # The mock is no proxy, so a request for any other host fails there.
            "HTTP_PROXY": provider.url,
            "HTTPS_PROXY": provider.url,
            **dict.fromkeys(DUMMY_CREDENTIALS, "none"),
            **STAY_OFFLINE,
        }

    def run(self, environment, script, *arguments, **variables):
        """Returns the script's standard output."""
        command = [*building.command(environment, script), *arguments]
        variables = self.variables | variables
        result = subprocess.run(command, env=variables, cwd=self.home, capture_output=True, text=True, timeout=600)
        self.output += result.stdout + result.stderr
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def bill(self, app):
        """The provider's charges: see `scenario.Charge`."""
        return self.provider.bills[app]

    def calls(self, app):
        """As the read API gives them, oldest first."""
        return self.server.get(self.key, f"calls?app={app}")["results"][::-1]

    def overcharge(self, app):
        """Cachemeter's dollars less the provider's."""
        summary = self.server.get(self.key, f"summary?app={app}")
        assert summary["unpriced_calls"] == 0, self.calls(app)
        return Decimal(summary["cost_usd"]) - sum(charge.usd for charge in self.bill(app))

    def assert_played(self, app, claude_ttl="1h"):
        """The app ran the whole scenario, and asked Claude for this TTL."""
        bill = self.bill(app)
        assert [charge.step for charge in bill] == list(range(STEPS)), self.output
        assert all(charge.ttl == claude_ttl for charge in bill if charge.model == CLAUDE)

    def assert_matches_bill(self, app, claude_ttl="1h"):
        self.assert_played(app, claude_ttl)
        counted = [call["tokens"] for call in self.calls(app)]
        billed = [charge.tokens for charge in self.bill(app)]
        assert sorted(counted, key=str) == sorted(billed, key=str), self.output
        assert abs(self.overcharge(app)) < CENT

    def assert_conforms(self, app, claude_ttl="1h", seconds_late=0):
        """For a route with no gap: the right dollars, no call flagged, and each call timed from its own start."""
        self.assert_matches_bill(app, claude_ttl)
        if app.endswith("-streamed"):
            assert all(charge.streamed for charge in self.bill(app))
        earliest = 0
        for call, charge in zip(self.calls(app), self.bill(app), strict=True):
            assert call["adjustment"] is None
            started = datetime.fromisoformat(call["timestamp"]).timestamp()
            assert earliest <= started <= charge.received_at + seconds_late
            earliest = charge.received_at
