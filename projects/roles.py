"""Who may see and change which projects."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest

from projects.models import Membership, Project, Role


def role_in(project: Project, user: Any) -> Role | None:
    """The installation's administrators own every project."""
    if user.is_superuser:
        return Role.OWNER
    role = Membership.objects.filter(project=project, user=user).values_list("role", flat=True).first()
    return Role(role) if role else None


def projects_of(user: Any) -> QuerySet[Project]:
    return Project.objects.all() if user.is_superuser else Project.objects.filter(members__user=user.pk)


def in_templates(request: HttpRequest) -> dict[str, Any]:
    return {"projects": lambda: projects_of(request.user), "sso_is_on": bool(settings.OIDC_ISSUER)}
