"""What /api/v1/changes returns."""

from typing import Any

from django.utils import timezone

from dashboard import parameters
from dashboard.changes import ranges, serializers
from stats.changes import Change
from stats.selection import Selection


def changes(selection: Selection, query: parameters.Query) -> dict[str, Any]:
    parameters.refuse_unknown(query, *parameters.COMPARISON_NAMES)
    return serializers.document(Change.between(*ranges.of_a_request(selection, query, timezone.now())))
