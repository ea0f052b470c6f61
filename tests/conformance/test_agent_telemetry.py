"""The real Claude Code and Codex report live by the manual's recipes, and then their logs are imported."""

import os
import subprocess
from collections import Counter

import pytest

from tests.conformance import building, session_provider
from tests.conformance.apps.manual import snippet
from tests.conformance.session_provider import MAIN_TASK
from tests.support.servers import need

PAGE = "docs/opentelemetry.md"
LABELS = {"repository": "web shop", "branch": "feat/cart"}
CODEX_SETTINGS = """
model = "gpt-5.5"
model_provider = "azure"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.azure = {{ name = "mock", base_url = "{url}/v1" }}
"""


class Developer:
    """With a repository, a home folder and a project of their own."""

    def __init__(self, server, home):
        self.server, self.home, self.folder = server, home, home / LABELS["repository"]
        self.project = home.name
        self.key = server.key(self.project)
        self.folder.mkdir()
        self.notes = self.folder / "notes.txt"
        self.notes.write_text("some words to read\n" * 1200)

    def from_manual(self, containing):
        code = snippet(PAGE, containing)
        return code.replace("http://127.0.0.1:8000", self.server.url).replace("YOUR_KEY", self.key)

    def run(self, provider, *lines, **variables):
        need("git")
        script = [
            f"git init -q -b {LABELS['branch']}; git config user.email ada@example.com",
            "git -c user.name=Ada commit -q --allow-empty -m Start",
            self.from_manual("labelled()"),
            *lines,
        ]
        # Nothing else is inherited. The mock is no proxy, so a request for any other host fails there.
        variables |= {"PATH": os.environ["PATH"], "HOME": str(self.home), "NO_PROXY": "127.0.0.1"}
        variables |= {"HTTP_PROXY": provider.url, "HTTPS_PROXY": provider.url}
        variables["MODULES"] = str(building.built("telemetry") / "node_modules")
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 300}
        result = subprocess.run(["sh", "-ec", "\n".join(script)], env=variables, cwd=self.folder, **options)
        assert result.returncode == 0, result.stdout + result.stderr

    def calls(self):
        return self.server.get(self.key, "calls")["results"][::-1]

    def import_logs(self, folder):
        result = self.server.run("import", self.home / folder, "--project", self.project)
        assert result.returncode == 0, result.stdout + result.stderr
        return self.calls()


def assert_is_one_labelled_session(calls, provider, coding_agent):
    prompts = [call["tokens"]["fresh"] + call["tokens"]["read"] + call["tokens"]["write"] for call in calls]
    assert sorted(prompts) == sorted(provider.prompts)
    assert len({call["conversation"] for call in calls}) == 1
    for call in calls:
        assert (call["coding_agent"], call["user"], call["app"]) == (coding_agent, "ada@example.com", "web shop")
        assert call["tags"].items() >= LABELS.items()
        assert call["outcome"] in ("hit", "cold_start", "compacted") and call["doubts"] == []


@pytest.mark.parametrize("names_requests", [True, False], ids=["request ids", "none"])
def test_claude_code(server, tmp_path, names_requests):
    developer = Developer(server, tmp_path)
    claude = 'labelled node "$MODULES/@anthropic-ai/claude-code/cli-wrapper.cjs" --model claude-sonnet-4-6 -p'
    with session_provider.serve(developer.notes, names_requests) as provider:
        developer.run(
            provider,
            developer.from_manual("OTEL_EXPORTER_OTLP_ENDPOINT"),
            developer.from_manual("CLAUDE_CODE_ENABLE_TELEMETRY"),
            *(f"{claude} {arguments}" for arguments in (MAIN_TASK, "/compact -c", "Next -c")),
            ANTHROPIC_BASE_URL=provider.url,
            ANTHROPIC_API_KEY="none",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_PROMPT_CACHE_TTL="1h",
        )
    live = developer.calls()
    both = developer.import_logs(".claude/projects")
    for calls in (live, both):
        assert_is_one_labelled_session(calls, provider, "claude_code")
        kinds = Counter(call["tags"].get("agent_type") for call in calls)
        assert kinds == {None: 4, "Explore": 4, "general-purpose": 2, "compact": 1}
        assert len({call["agent"] for call in calls}) == 5
    assert sorted(call["cost_usd"] for call in both) == sorted(call["cost_usd"] for call in live)
    assert (both[-1]["outcome"], both[-1]["certainty"]) == ("compacted", "confirmed")


def test_codex(server, tmp_path):
    developer = Developer(server, tmp_path)
    with session_provider.serve(developer.notes) as provider:
        (tmp_path / ".codex").mkdir()
        settings = CODEX_SETTINGS.format(url=provider.url) + developer.from_manual("[otel")
        (tmp_path / ".codex/config.toml").write_text(settings)
        developer.run(provider, f'labelled node "$MODULES/@openai/codex/bin/codex.js" exec {MAIN_TASK}')
    assert_is_one_labelled_session(developer.calls(), provider, "codex")
    both = developer.import_logs(".codex/sessions")
    assert_is_one_labelled_session(both, provider, "codex")
    assert [call["id"][:5] for call in both] == ["resp_"] * 3
