"""Which of a project's apps are coding agents'."""

from collections import defaultdict

from analysis.replay.results import AgentApp
from analysis.replay.uses import agent_key
from ingest.models import Label
from projects.models import Project
from stats.models import AppMark

NOT_AN_AGENT = "none"


def named_by_calls(project: Project) -> dict[str, list[str]]:
    """One repository may be worked on with several agents."""
    labels = Label.objects.filter(project=project, coding_agent__isnull=False)
    agents = defaultdict(set)
    for app, agent in labels.values_list("app", "coding_agent").distinct().order_by("app", "coding_agent"):
        agents[app].add(agent_key(str(agent)))
    return {app: sorted(names) for app, names in agents.items()}


def marks_of(project: Project) -> dict[str, AppMark]:
    return {mark.app: mark for mark in AppMark.objects.filter(project=project)}


def agent_apps(project: Project) -> dict[str, AgentApp]:
    named, marks = named_by_calls(project), marks_of(project)
    found = {app: AgentApp(tuple(agents)) for app, agents in named.items()}
    for app, mark in marks.items():
        if mark.coding_agent == NOT_AN_AGENT:
            found.pop(app, None)
        elif mark.coding_agent:
            found[app] = AgentApp((mark.coding_agent,), mark.subscription)
        elif app in named:
            found[app] = AgentApp(tuple(named[app]), mark.subscription)
    return found
