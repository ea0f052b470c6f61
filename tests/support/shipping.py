"""Agents' logs and an empty home folder, for tests of the shipper."""

import json
import os

from tests.ingest.test_files import at, claude_line

HOME_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "HERMES_HOME", "OPENCODE_DB"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_BIN_HOME", "CACHEMETER_URL", "CACHEMETER_KEY"),
)


def environment_in(home, **more):
    """One in which no real log or bookmark can be found."""
    kept = {name: value for name, value in os.environ.items() if name not in HOME_VARIABLES}
    return kept | {"HOME": str(home), "no_proxy": "127.0.0.1", **more}


def write(path, *entries, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.writelines(json.dumps(entry) + "\n" for entry in entries)
    return path


def turn(number, **more):
    """A question and its answer, which is the call `m{number}`, in Claude Code's log."""
    asked = claude_line("user", f"u{number}", f"a{number - 1}", number * 60)
    return asked, claude_line("assistant", f"a{number}", f"u{number}", number * 60 + 5, f"m{number}", **more)


def codex_log(calls=1, **meta):
    entries = [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/home/ann/shop", **meta}},
        {"type": "turn_context", "payload": {"model": "gpt-5.5"}},
    ]
    for number in range(1, calls + 1):
        last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 5}
        info = {"last_token_usage": last, "total_token_usage": {key: n * number for key, n in last.items()}}
        entries.append({"type": "event_msg", "timestamp": at(number), "payload": {"type": "token_count", "info": info}})
    return entries
