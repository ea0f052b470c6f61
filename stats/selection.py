"""Which calls a page or an API request is about."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from django.db.models import Q

from projects.models import Project

# In a filter, the value of the calls that have none.
MISSING = ""


@dataclass(frozen=True)
class Selection:
    project: Project
    zone: ZoneInfo
    start: datetime | None = None
    end: datetime | None = None
    # For each of stats.dimensions, the values that a call may have. A call must pass every filter.
    filters: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def whole(cls, project: Project) -> "Selection":
        return cls(project, project.zone)

    def between(self, start: datetime | None, end: datetime | None) -> "Selection":
        return replace(self, start=start, end=end)

    def where(self, dimension: str, *values: str) -> "Selection":
        """Replaces that dimension's filter. With no values, removes it."""
        filters = {name: kept for name, kept in self.filters.items() if name != dimension}
        if values:
            filters[dimension] = values
        return replace(self, filters=filters)

    def during(self, time_field: str) -> Q:
        """For a query on any table of the project."""
        condition = Q(project=self.project)
        if self.start:
            condition &= Q((f"{time_field}__gte", self.start))
        if self.end:
            condition &= Q((f"{time_field}__lt", self.end))
        return condition
