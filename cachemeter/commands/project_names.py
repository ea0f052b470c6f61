"""Finds the project that a command names. Django must be loaded first."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from projects.models import Project


def project_named(name: str) -> "Project":
    from django.core.exceptions import ValidationError
    from django.utils import timezone

    from projects.models import Project

    began = timezone.now()
    try:
        project = Project.named(name)
    except ValidationError as error:
        raise click.UsageError(f"Bad project name: {' '.join(error.messages)}") from error
    if project.created_at >= began:  # the name may be mistyped, or one from before a rename
        click.echo(f"Created the project {project.name!r}.", err=True)
    return project


def existing_project(name: str) -> "Project":
    from projects.models import Project

    project = Project.objects.filter(name=name.strip()).first()
    if project is None:
        raise click.UsageError(f"There is no project named {name!r}.")
    return project
