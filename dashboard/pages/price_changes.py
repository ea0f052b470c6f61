"""Saves and removes a project's own prices. Doing either twice, even at the same moment, makes one change."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.http import Http404

from dashboard.pages.price_forms import OverrideForm
from pipeline import jobs
from projects.locks import Lock
from projects.models import Project


@dataclass
class Saved:
    entry: Any
    # The entry that held for the same calls before. It is `entry` itself if nothing has changed.
    before: Any


@transaction.atomic
def save(form: OverrideForm) -> Saved:
    """Replaces any entry for the same calls. Earlier releases could store several, of which the last held."""
    entry = form.instance
    Lock.PRICES.take(entry.project_id)
    stored = form.Meta.model.objects.filter(project=entry.project).order_by("-pk")
    earlier = [one for one in stored if form.subject(one) == form.subject(entry)]
    for one in earlier:
        form.inherit(entry, one)
    before = earlier[0] if earlier else None
    if before and form.terms(before) == form.terms(entry):
        return Saved(before, before)
    stored.filter(pk__in=[one.pk for one in earlier]).delete()
    form.save()
    jobs.reprice(entry.project)
    return Saved(entry, before)


@transaction.atomic
def remove(form: type[OverrideForm], project: Project, pk: int) -> Any:
    """Returns the entry, or None if it was gone already."""
    Lock.PRICES.take(project.pk)
    entry = form.Meta.model.objects.filter(pk=pk).first()
    if entry is None:
        return None
    if entry.project_id != project.pk:
        raise Http404
    entry.delete()
    jobs.reprice(project)
    return entry
