"""What a database holds, in words. Plain SQL, since it may be of any release."""

from dataclasses import dataclass
from datetime import UTC, datetime

import psycopg

from cachemeter_client.logs.score import counted

PROJECTS = "SELECT id, name FROM projects_project ORDER BY id"
ACCOUNTS = "SELECT count(*) FROM projects_user"
CALLS = "SELECT count(*), min(started_at), max(started_at) FROM ingest_call WHERE project_id = %s"


@dataclass
class ProjectContents:
    name: str
    calls: int
    first_call_at: datetime | None
    last_call_at: datetime | None

    def __str__(self) -> str:
        if self.first_call_at is None or self.last_call_at is None:
            return f"{printable(self.name)}: no calls"
        first, last = self.first_call_at.astimezone(UTC), self.last_call_at.astimezone(UTC)
        return f"{printable(self.name)}: {counted(self.calls, 'call')}, {first:%Y-%m-%d} to {last:%Y-%m-%d %H:%M} UTC"


@dataclass
class Contents:
    projects: list[ProjectContents]
    accounts: int

    @classmethod
    def read(cls, database: psycopg.Connection) -> "Contents":
        projects = []
        for project_id, name in database.execute(PROJECTS).fetchall():
            [(calls, first, last)] = database.execute(CALLS, [project_id])
            projects.append(ProjectContents(name, calls, first, last))
        [(accounts,)] = database.execute(ACCOUNTS)
        return cls(projects, accounts)

    @property
    def calls(self) -> int:
        return sum(project.calls for project in self.projects)

    def __str__(self) -> str:
        projects, calls = counted(len(self.projects), "project"), counted(self.calls, "call")
        lines = [f"{projects}, {calls} and {counted(self.accounts, 'account')}"]
        lines += [f"  {project}" for project in self.projects]
        return "\n".join(lines)


def printable(name: str) -> str:
    """Anyone can name a project, and a terminal would obey control characters in it."""
    return name if name.isprintable() else repr(name)
