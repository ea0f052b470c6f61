"""What the files around a Gemini CLI session say about it.

projects.json                           each project's folder
tmp/PROJECT/.project_root               the same, for one
tmp/PROJECT/chats/session-TIME-ID.jsonl
tmp/PROJECT/chats/PARENT_ID/ID.jsonl    a subagent
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachemeter_client.logs import names
from cachemeter_client.logs.lines import parse
from cachemeter_client.logs.shape import Json, Problem, dig

# Older versions name PROJECT with a hash of its folder, and newer ones with the folder's name.
HASH = re.compile(r"[0-9a-f]{64}")


def chats_folder(path: Path) -> Path | None:
    return next((folder for folder in path.absolute().parents[:2] if folder.name == "chats"), None)


def project_name(path: Path) -> str | None:
    chats = chats_folder(path)
    if chats is None:
        return None
    project = chats.parent
    with suppress(OSError, UnicodeError):
        return names.folder_name((project / ".project_root").read_text("utf-8").strip())
    if not HASH.fullmatch(project.name):
        return project.name
    with suppress(OSError, Problem, TypeError, UnicodeError):
        for folder in parse((project.parent.parent / "projects.json").read_bytes()).get("projects", ()):
            if hashlib.sha256(str(folder).encode()).hexdigest() == project.name:
                return names.folder_name(folder)
    return None


def parent_session(path: Path) -> str | None:
    folder = path.absolute().parent
    return folder.name if folder.parent.name == "chats" else None


def subagent_name(path: Path, subagent_id: str) -> Any:
    """From the tool call that ran it, which its parent logs when it has finished."""
    folder = path.absolute().parent
    for sibling in folder.parent.glob("session-*.jsonl"):
        if not sibling.stem.endswith(folder.name[:8]):
            continue
        with suppress(OSError, Problem, UnicodeError), sibling.open("rb") as lines:
            wanted = subagent_id.encode()
            for line in lines:
                if wanted in line and (name := name_in(parse(line), subagent_id)):
                    return name
    return None


def name_in(message: Json, subagent_id: str) -> Any:
    for tool_call in tool_calls_of(message):
        if dig(tool_call, "agentId") == subagent_id:
            return dig(tool_call, "args", "agent_name") or dig(tool_call, "name")
    return None


def tool_calls_of(message: Json) -> list[Any]:
    tool_calls = message.get("toolCalls")
    return tool_calls if isinstance(tool_calls, list) else []
