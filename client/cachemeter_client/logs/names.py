"""Names from a log's paths and addresses. A whole path or address never goes into a record."""

import re
from functools import lru_cache
from typing import Any

MAX_NAME = 256
# Claude Code keeps a repository's worktrees inside it.
WORKTREE = re.compile(r"/\.claude/worktrees/.*")
# Any scheme, credentials and host, as in https://me:token@host/ or git@host:
REMOTE_HOST = re.compile(r"^(?:\w[\w+.-]*://)?(?:.*@)?[^/:]*(?::\d+(?=/|$))?[/:]?")


def folder_name(path: Any) -> str | None:
    """The last part of a working directory, from any system."""
    if not isinstance(path, str):
        return None
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2] or None


def repository_name(folder: Any, remote: Any = None) -> str | None:
    """The last part of the remote's address, or else of the working directory."""
    if isinstance(remote, str) and (name := remote_name(remote)):
        return name
    if isinstance(folder, str):
        return folder_name(WORKTREE.sub("", folder.replace("\\", "/")))
    return None


@lru_cache(maxsize=100)
def remote_name(remote: str) -> str | None:
    path = REMOTE_HOST.sub("", remote.strip().replace("\\", "/"))
    before_last_at = remote.rpartition("@")[0]
    if "?" in before_last_at or "#" in before_last_at:  # either a password or a query, and no telling which
        return None
    path = re.split(r"[?#]", path)[0]
    return folder_name(path.rstrip("/").removesuffix(".git"))


def tags(repository: Any = None, branch: Any = None, agent_type: Any = None) -> dict[str, str]:
    """An odd value is left out, since it must not cost the call."""
    if branch == "HEAD":  # git's word for no branch
        branch = None
    kept = {}
    for key, value in (("repository", repository), ("branch", branch), ("agent_type", agent_type)):
        if value and isinstance(value, str) and value.isprintable():
            kept[key] = value[:MAX_NAME]
    return kept
