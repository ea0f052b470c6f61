"""Each coding agent plays the scenario, and then `cachemeter-ship` finds its logs and sends them."""

import json
import platform
import subprocess
import sys

import pytest

from tests.conformance import building
from tests.conformance.scenario import CLAUDE, NEWER_GEMINI
from tests.support.servers import need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the lock has only the programs for Linux")

PROMPT = "Has it shipped?"
PROCESSOR = "arm64" if platform.machine() == "aarch64" else "x64"


@pytest.fixture(scope="module")
def packages():
    return building.built("agents") / "node_modules"


def play(rig, app, command, files=None, **variables):
    """In a home folder of its own. The working directory's name becomes the app."""
    home = rig.home / f"{app}-home"
    (home / app).mkdir(parents=True)
    for name, content in (files or {}).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(content))
    variables = rig.variables | variables | {"HOME": str(home)}
    for step in (command, [sys.executable, "-m", "cachemeter_client.ship"]):
        result = subprocess.run(
            step, env=variables, cwd=home / app, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        rig.output += result.stdout + result.stderr
        assert result.returncode == 0, rig.output
    assert [call["tokens"] for call in rig.calls(app)] == [charge.tokens for charge in rig.bill(app)], rig.output
    assert [call["outcome"] for call in rig.calls(app)] == ["cold_start", "hit", "hit"]
    assert {call["coding_agent"] for call in rig.calls(app)} == {app}


def test_gemini_cli(rig, packages):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "tools": {"useRipgrep": False},
    }
    command = [need("node"), packages / ".bin/gemini", "--model", NEWER_GEMINI, "--prompt", PROMPT]
    play(
        rig,
        "gemini_cli",
        command,
        {".gemini/settings.json": settings},
        GEMINI_API_KEY="none",
        GOOGLE_GEMINI_BASE_URL=f"{rig.provider.url}/gemini_cli",
        GEMINI_CLI_NO_RELAUNCH="true",
        METADATA_SERVER_DETECTION="none",
    )


def test_opencode(rig, packages):
    options = {"baseURL": f"{rig.provider.url}/opencode/v1", "apiKey": "none"}
    settings = {"autoupdate": False, "share": "disabled", "provider": {"anthropic": {"options": options}}}
    program = packages / f"opencode-linux-{PROCESSOR}/bin/opencode"
    # Without a title, it would ask the model for one, and log no counts.
    command = [program, "run", "--pure", "--title", "Shipping", "--model", f"anthropic/{CLAUDE}", PROMPT]
    play(
        rig,
        "opencode",
        command,
        {".config/opencode/opencode.json": settings},
        OPENCODE_DISABLE_MODELS_FETCH="true",
        OPENCODE_DISABLE_DEFAULT_PLUGINS="true",
        OPENCODE_DISABLE_LSP_DOWNLOAD="true",
        npm_config_offline="true",
    )
    rig.assert_conforms("opencode", claude_ttl="5m")


def test_copilot_cli(rig, packages):
    play(
        rig,
        "copilot_cli",
        [packages / f"@github/copilot-linux-{PROCESSOR}/copilot", "--prompt", PROMPT],
        COPILOT_OFFLINE="true",
        COPILOT_AUTO_UPDATE="false",
        COPILOT_PROVIDER_TYPE="anthropic",
        COPILOT_PROVIDER_BASE_URL=f"{rig.provider.url}/copilot_cli",
        COPILOT_PROVIDER_API_KEY="none",
        COPILOT_MODEL=CLAUDE,
    )
    # Its start is the time of the log's entry less the duration, and that entry is written a moment after the end.
    rig.assert_conforms("copilot_cli", claude_ttl="5m", seconds_late=2)
