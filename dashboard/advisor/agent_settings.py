"""The lines for each coding agent's settings file. docs/agent-advice.md says which versions they were checked on."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from analysis.replay.habits import SMALLEST
from analysis.replay.results import AGENT_TTL, COMPACT_BEFORE_BREAK, COMPACT_EARLIER, AppReplay, Fix, LargestPrompt
from analysis.replay.uses import CLAUDE_CODE, MAIN

# Claude Code compacts this far short of its window, to leave room for the summary.
CLAUDE_CODE_HEADROOM = 33_000
GEMINI_CONTEXT = 1_048_576
# OpenCode compacts at a model's input limit less its reserve, and asks for no more output than this.
OPENCODE_RESERVE, OPENCODE_OUTPUT = 20_000, 32_000


def as_json(settings: dict[str, Any]) -> str:
    return json.dumps(settings, indent=2)


def claude_code_window(window: int, largest: LargestPrompt) -> str:
    return as_json({"autoCompactWindow": window + CLAUDE_CODE_HEADROOM})


def codex_window(window: int, largest: LargestPrompt) -> str:
    return f"model_auto_compact_token_limit = {window}"


def gemini_window(window: int, largest: LargestPrompt) -> str:
    return as_json({"model": {"compressionThreshold": round(window / GEMINI_CONTEXT, 2)}})


def opencode_window(window: int, largest: LargestPrompt) -> str:
    limit = {"context": window + OPENCODE_OUTPUT, "input": window + OPENCODE_RESERVE, "output": OPENCODE_OUTPUT}
    return as_json({"provider": {largest.provider: {"models": {largest.model: {"limit": limit}}}}})


class Agent(NamedTuple):
    title: str
    file: str
    window: Callable[[int, LargestPrompt], str]
    # Why the number in the file is not the window itself.
    remark: str
    compact: str
    clear: str


AGENTS = {
    CLAUDE_CODE: Agent(
        "Claude Code",
        "~/.claude/settings.json",
        claude_code_window,
        f"Claude Code compacts {CLAUDE_CODE_HEADROOM:,} tokens short of its setting.",
        "/compact",
        "/clear",
    ),
    "codex": Agent(
        "Codex",
        "~/.codex/config.toml",
        codex_window,
        "In Codex's file, the line goes above any [table].",
        "/compact",
        "/new",
    ),
    "gemini_cli": Agent(
        "Gemini CLI",
        "~/.gemini/settings.json",
        gemini_window,
        f"Gemini CLI takes a share of the model's {GEMINI_CONTEXT:,} tokens.",
        "/compress",
        "/clear",
    ),
    "opencode": Agent(
        "OpenCode",
        "~/.config/opencode/opencode.json",
        opencode_window,
        f"OpenCode compacts {OPENCODE_RESERVE:,} tokens short of each model's input limit.",
        "/compact",
        "/new",
    ),
}


class Setting(NamedTuple):
    coding_agent: str
    title: str
    file: str
    snippet: str


def agents_of(app: AppReplay, smallest_prompt: int = 0) -> dict[str, LargestPrompt]:
    """The app's agents that sent a prompt this large, the largest first. A mark may stand for any of its calls."""
    names = app.agent.agents if app.agent else ()
    found: dict[str, LargestPrompt] = {}
    for largest in app.for_agents.largest:
        if names and largest.tokens >= smallest_prompt:
            found.setdefault(largest.coding_agent if largest.coding_agent in names else names[0], largest)
    return found


def settings_for(fix: Fix, app: AppReplay) -> list[Setting]:
    """Empty if the fix is only a habit."""
    if fix.key == AGENT_TTL:
        name = "promptCacheTtl" if fix.thread == MAIN else "subagentPromptCacheTtl"
        return [setting(CLAUDE_CODE, as_json({name: fix.markers.ttl}))]
    if fix.key == COMPACT_BEFORE_BREAK and fix.when_idle:
        return [setting(CLAUDE_CODE, as_json({"env": {"CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": str(SMALLEST)}}))]
    settings = []
    if fix.key == COMPACT_EARLIER and fix.window:
        for name, largest in agents_of(app, fix.window).items():
            if name in AGENTS:
                settings.append(setting(name, AGENTS[name].window(fix.window, largest)))
    return settings


def setting(name: str, snippet: str) -> Setting:
    return Setting(name, AGENTS[name].title, AGENTS[name].file, snippet)


def title_of(name: str) -> str:
    return AGENTS[name].title if name in AGENTS else name
