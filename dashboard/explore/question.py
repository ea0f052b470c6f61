"""Reads what Explore's page, its CSV and /api/v1/query are asked."""

from dataclasses import dataclass

from dashboard import parameters
from dashboard.explore.figures import DEFAULT, FIGURES
from dashboard.explore.groups import DIMENSIONS, INTERVALS
from ingest.call import MAX_TAG_KEY
from projects.access import Refusal
from projects.models import Project
from stats import names
from stats.dimensions import TAG
from stats.query import Query
from stats.ranking import Ranking, rank
from stats.selection import Selection

MOST_GROUPS = 3
MOST_ROWS = 10_000


@dataclass(frozen=True)
class Question:
    selection: Selection
    groups: tuple[str, ...]
    # Names of groups and of FIGURES. A minus before one puts the largest first.
    order: tuple[str, ...]
    limit: int
    offset: int = 0

    @classmethod
    def read(cls, selection: Selection, query: parameters.Query, limit: int, figure: str = DEFAULT) -> "Question":
        """`limit` and `figure` are the defaults."""
        groups = read_groups(selection.project, query)
        return cls(
            parameters.narrowed_for_a_list(selection, query),
            groups,
            read_order(query, groups) or default_order(groups, figure),
            parameters.whole_number(query, "limit", limit, 1, MOST_ROWS),
            parameters.whole_number(query, "offset", 0, 0, parameters.MOST_SKIPPED),
        )

    @property
    def query(self) -> Query:
        order = []
        for term in self.order:
            name = term.removeprefix("-")
            source = name if name in self.groups else FIGURES[name].source
            order.append(term.removesuffix(name) + source)
        return Query(self.selection, self.groups, tuple(order))

    def answer(self) -> Ranking:
        return rank(self.query, self.limit, self.offset)


def read_groups(project: Project, query: parameters.Query) -> tuple[str, ...]:
    groups: list[str] = []
    for given in parameters.values(query, "group_by"):
        # A tag's key may have a comma or a space in it.
        if given.startswith(TAG) and given.removeprefix(TAG) in names.tag_keys(project):
            groups.append(given)
        else:
            groups += [name.strip() for name in given.split(",")]
    if len(groups) > MOST_GROUPS:
        raise Refusal(400, f"group_by takes at most {MOST_GROUPS} groups, not {len(groups)}")
    for name in groups:
        is_tag = name.startswith(TAG) and 0 < len(name.removeprefix(TAG)) <= MAX_TAG_KEY and "\0" not in name
        if not is_tag and name not in (*DIMENSIONS, *INTERVALS):
            choices = ", ".join([*DIMENSIONS, "tag.NAME", *INTERVALS])
            raise Refusal(400, f"group_by cannot be {name!r}; use {choices}")
        if groups.count(name) > 1:
            raise Refusal(400, f"group_by has {name!r} twice")
    return tuple(groups)


def read_order(query: parameters.Query, groups: tuple[str, ...]) -> tuple[str, ...]:
    order: list[str] = []
    for given in parameters.values(query, "order"):
        if given.removeprefix("-") in groups:
            order.append(given)
        else:
            order += [term.strip() for term in given.split(",")]
    for term in order:
        if term.removeprefix("-") not in (*groups, *FIGURES):
            choices = ", ".join(FIGURES)
            raise Refusal(400, f"order cannot be {term!r}; use a name in group_by, or one of {choices}")
    return tuple(dict.fromkeys(order))


def default_order(groups: tuple[str, ...], figure: str) -> tuple[str, ...]:
    """Times and sizes have an order of their own. Otherwise the largest come first."""
    if groups and all(name in (*INTERVALS, "prompt_size") for name in groups):
        return groups
    return (f"-{figure}", "-calls")
