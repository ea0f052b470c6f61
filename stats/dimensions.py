"""What calls can be filtered and grouped by, and the SQL for each."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL
from psycopg.sql import quote

from analysis import prompt_sizes
from analysis.outcomes.kinds import ANY_MISS, LOST, UNREAD
from pipeline.facts import PROMPT_SIZE, conversation_key
from pipeline.models import WEEK, WEEK_OF
from stats.selection import MISSING, Selection

# "tag.team" is the dimension of the tag "team".
TAG = "tag."
# A filter for the users whose names contain some text.
USER_SEARCH = "user_search"


class Dimension(NamedTuple):
    sql: str
    # A fact reaches it through its label. The rollup has it as a column of its own.
    in_label: bool = False
    in_rollup: bool = False
    is_text: bool = True


DIMENSIONS = {
    "app": Dimension("app", in_label=True, in_rollup=True),
    "model": Dimension("model", in_label=True, in_rollup=True),
    "release": Dimension("release", in_label=True, in_rollup=True),
    "coding_agent": Dimension("coding_agent", in_label=True),
    "provider": Dimension("provider", in_rollup=True),
    "outcome": Dimension("outcome", in_rollup=True),
    "user": Dimension("end_user"),
    USER_SEARCH: Dimension("end_user"),
    "agent": Dimension("agent"),
    "prompt_size": Dimension(PROMPT_SIZE, is_text=False),
    "conversation": Dimension("conversation_key", is_text=False),
    "changed": Dimension("changed"),
    "remedy": Dimension("remedy"),
    "gap_range": Dimension("gap_range", is_text=False),
}


def dimension(name: str) -> Dimension:
    if name.startswith(TAG):
        return Dimension(f"(tags ->> {quote(name.removeprefix(TAG))})", in_label=True, in_rollup=True)
    return DIMENSIONS[name]


def is_one_of(column: str, values: Iterable[str | int]) -> str:
    return f"{column} IN ({', '.join(map(quote, values))})"


def condition(name: str, values: tuple[str, ...]) -> str:
    if name == "conversation":
        return is_one_of("conversation_key", map(conversation_key, values))
    if name == USER_SEARCH:
        [text] = values
        return f"strpos(upper(end_user), upper({quote(text)})) > 0"
    if name == "prompt_size":
        return is_one_of(PROMPT_SIZE, map(prompt_sizes.NAMES.index, values))
    column = dimension(name).sql
    special = {MISSING: f"{column} IS NULL"}
    if name == "outcome":
        special = {ANY_MISS: is_one_of(column, map(str, LOST)), UNREAD: "unread_tokens > 0"}
    choices = [special[value] for value in values if value in special]
    if plain := [value for value in values if value not in special]:
        choices.append(is_one_of(column, plain))
    return f"({' OR '.join(choices)})"


def as_expression(condition: str) -> RawSQL:
    """For a QuerySet's filter, which would take a percent sign in users' text for a parameter."""
    return RawSQL(condition.replace("%", "%%"), [], BooleanField())


def conditions_on_rollup(selection: Selection) -> list[str]:
    return [condition(name, values) for name, values in selection.filters.items()]


def conditions_on_facts(selection: Selection) -> list[str]:
    conditions = conditions_on_calls(selection)
    if MISSING not in selection.filters.get("user", [MISSING]):
        conditions.append(in_its_weeks(selection))
    return conditions


def in_its_weeks(selection: Selection) -> str:
    """True of every selected fact. It lets PostgreSQL look users up in their index, one week at a time."""
    of_project = f"FROM analysis_fact WHERE project_id = {selection.project.pk}"
    first = f"greatest((SELECT min(started_at) {of_project}), {quote(selection.start)})"
    last = f"least((SELECT max(started_at) {of_project}), {quote(selection.end)})"
    return f"{week_of('started_at')} = ANY(ARRAY(SELECT generate_series({week_of(first)}, {last}, {WEEK})))"


def week_of(time: str) -> str:
    return WEEK_OF % {"expressions": time}


def conditions_on_calls(selection: Selection) -> list[str]:
    own = [condition(name, values) for name, values in selection.filters.items() if not dimension(name).in_label]
    on_label = condition_on_label_id(selection)
    return [*own, on_label] if on_label else own


def condition_on_label_id(selection: Selection) -> str | None:
    """For the filters that a label answers, if there are any."""
    on_label = [condition(name, values) for name, values in selection.filters.items() if dimension(name).in_label]
    if not on_label:
        return None
    labels = f"SELECT id FROM ingest_label WHERE project_id = {selection.project.pk} AND {' AND '.join(on_label)}"
    # Without `IS TRUE` the subquery becomes a join, which may run it again for each row.
    return f"(label_id IN ({labels})) IS TRUE"
