"""Which pages there are links to at the top, and which tab each page belongs to."""

from typing import NamedTuple

from bills import sums
from dashboard.scope import Scope
from projects.models import Role
from stats import agent_calls

TABS = ("overview", "explore", "misses", "advisor", "calls", "reports", "alerts")
# The pages under a tab, with their labels. The advisor's pages show their own.
SUBTABS = {
    "explore": {"explore": "Explore", "users": "Users", "coding_agents": "Coding agents"},
    "calls": {"calls": "Calls", "conversations": "Conversations"},
    "reports": {"reports": "Reports", "reconciliation": "Reconciliation", "provider_sums": "Provider's sums"},
    "settings": {
        "settings": "Project",
        "setup": "Set-up",
        "upload": "Upload",
        "prices": "Prices",
        "keys": "Keys",
        "team": "Team",
        "delivery": "Delivery",
        "status": "Status",
    },
}
# Pages about one thing, and the lists that they are reached from.
LIST_OF_PAGE = {"call": "calls", "conversation": "conversations", "report": "reports"}
TAB_OF_PAGE = {
    **{tab: tab for tab in TABS},
    **dict.fromkeys(["replay", "compare", "calculator"], "advisor"),
    **dict.fromkeys([*SUBTABS["calls"], "call", "conversation"], "calls"),
    **dict.fromkeys(SUBTABS["settings"], "settings"),
    **dict.fromkeys(["users", "user", "coding_agents"], "explore"),
    **dict.fromkeys([*SUBTABS["reports"], "report"], "reports"),
}


class Tab(NamedTuple):
    label: str
    url: str
    is_current: bool


def main_tabs(scope: Scope, page: str) -> list[Tab]:
    return [Tab(name.capitalize(), scope.url(name), TAB_OF_PAGE.get(page) == name) for name in TABS]


def subtabs(scope: Scope, page: str, role: Role) -> list[Tab]:
    found = []
    for name, label in SUBTABS.get(TAB_OF_PAGE.get(page, ""), {}).items():
        if is_offered(scope, name, role):
            found.append(Tab(label, scope.url(name), name == LIST_OF_PAGE.get(page, page)))
    return found


def is_offered(scope: Scope, name: str, role: Role) -> bool:
    if name == "coding_agents":
        return agent_calls.has_any(scope.selection.project)
    if name == "provider_sums":
        return sums.extent(scope.selection.project.pk) is not None
    return name != "upload" or role.covers(Role.MEMBER)
