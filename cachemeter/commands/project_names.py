"""Finds the project that a command names. Django must be loaded first."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from cachemeter.contents import printable

if TYPE_CHECKING:
    from projects.models import Project


def project_named(name: str) -> "Project":
    from django.utils import timezone

    from projects.models import Project

    began = timezone.now()
    project = look_up(Project.named, name)
    if project.created_at >= began:  # the name may be mistyped, or one from before a rename
        click.echo(f"Created the project {project.name!r}.", err=True)
    return project


def existing_project(name: str) -> "Project":
    from projects.models import Project

    return look_up(Project.find, name)


def look_up(find: Callable[[str], "Project"], name: str) -> "Project":
    from django.core.exceptions import ValidationError

    from projects.models.project import Project, UnclearName

    try:
        return find(name)
    except ValidationError as error:
        raise click.UsageError(f"Bad project name: {' '.join(error.messages)}") from error
    except Project.DoesNotExist:
        raise click.UsageError(f"There is no project named {name!r}. See `cachemeter projects`.") from None
    except UnclearName as unclear:
        problem = f"Several projects are named {name!r}."
        if len(unclear.candidates) == 1:
            problem = f"The project that {name!r} meant was renamed or deleted, and someone else's has that name."
        choices = "\n".join(f"  {described(project)}" for project in unclear.candidates)
        raise click.UsageError(f"{problem} In place of the name, give the id of the one you mean:\n{choices}") from None


def described(project: "Project") -> str:
    owners = ", ".join(project.owners().values()) or "the administrators"
    return f"{project.reference}  {printable(project.name)}  (owned by {printable(owners)})"
