"""What a report charges back by: one of its month's tags, or its users."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from analysis.totals import Totals
from dashboard.reports import rows
from stats import names, summaries
from stats.dimensions import TAG
from stats.query import Query
from stats.selection import MISSING, Selection

MOST_TAGS = 20
# Where a tag can be chosen, this chooses users. "user" may be a tag.
USERS = "(user)"


@dataclass(frozen=True)
class Chargeback:
    # A tag, or USERS. The first choice stands in if the month's calls do not have it.
    wanted: str
    # A page or a PDF shows one breakdown, and each of the others may have to read every call of the month.
    is_the_only_one: bool = False

    def breakdowns(self, selection: Selection, calls: int, most: int) -> dict[str, Any]:
        """The document's `by_tag` and `by_user`. One that exists but was not worked out is None."""
        by_tag: dict[str, Any] = dict.fromkeys(tags_in(selection, calls, self.wanted))
        found: dict[str, Any] = {"by_tag": by_tag, "by_user": None if summaries.has_users(selection) else []}
        shown = chosen(self.wanted, choices_in(found))
        for tag in by_tag:
            if tag == shown or not self.is_the_only_one:
                by_tag[tag] = rows.ranked_by(selection, TAG + tag, most)
        if found["by_user"] is None and (shown == USERS or not self.is_the_only_one):
            found["by_user"] = rows.by_user(selection, most)
        return found


def choices_in(document: Mapping[str, Any]) -> dict[str, str]:
    """What can be charged back by, and its name. Reports from earlier releases have no users."""
    choices = {tag: "tag user" if tag.lower() == "user" else tag for tag in sorted(document["by_tag"])}
    if document.get("by_user", []) != []:
        choices.setdefault(USERS, "user")
    return choices


def chosen(wanted: str | None, choices: Collection[str]) -> str | None:
    return wanted if wanted in choices else next(iter(choices), None)


def has_values(selection: Selection, dimension: str, calls: int) -> bool:
    """Whether any of the selection's `calls` has one. Counting those with none is far quicker than grouping."""
    without = Query(selection.where(dimension, MISSING), measures=("calls",)).run().get((), Totals())
    return without.calls < calls


def tags_in(selection: Selection, calls: int, chargeback_tag: str) -> list[str]:
    """The first MOST_TAGS that the calls have, and the one that is charged back by."""
    found: list[str] = []
    for tag in names.tag_keys(selection.project):
        has_room = len(found) < MOST_TAGS or tag == chargeback_tag
        if has_room and has_values(selection, TAG + tag, calls):
            found.append(tag)
    return sorted(found)
