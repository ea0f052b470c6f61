"""Which of a project's calls are coding agents'."""

from django.db.models import QuerySet

from ingest.models import Label
from projects.models import Project
from stats import agents
from stats.models import AppMark


def agents_labels(project: Project) -> QuerySet[Label]:
    return Label.objects.filter(project=project, coding_agent__isnull=False)


def has_any(project: Project) -> bool:
    if agents_labels(project).exists():
        return True
    return AppMark.objects.filter(project=project).exclude(coding_agent__in=("", agents.NOT_AN_AGENT)).exists()


def as_filter(project: Project) -> tuple[str, list[str]]:
    """A dimension and its values. Calls name their agent, but a user's mark is on a whole app."""
    if any(mark.coding_agent for mark in agents.marks_of(project).values()):
        return "app", sorted(agents.agent_apps(project))
    return "coding_agent", sorted(map(str, agents_labels(project).values_list("coding_agent", flat=True).distinct()))
