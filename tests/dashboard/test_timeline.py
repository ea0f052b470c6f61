from urllib.parse import parse_qs, urlsplit

import pytest
from django.http import QueryDict

from dashboard import parameters
from dashboard.charts.figure import Timeline
from dashboard.charts.marks import add_marks
from dashboard.scope import Scope
from tests.support.api import record


def timeline_of(api, query, interval):
    query = QueryDict(query)
    scope = Scope.read(api.project, query)
    scope.selection = parameters.narrowed_for_a_list(scope.selection, query)
    return Timeline(scope, {}, interval)


@pytest.mark.parametrize(
    ("query", "interval", "edges"),
    [
        (
            "from=2026-11-03T09:10&to=2026-11-03T09:40&tz=Asia/Kathmandu",
            "bucket",
            [f"2026-11-03T09:{minute}:00+05:45" for minute in (10, 15, 30, 40)],
        ),
        (
            "from=2026-10-21&to=2026-11-04&tz=Europe/Berlin",
            "week",
            [
                f"2026-{day}T00:00:00+0{hours}:00"
                for day, hours in (("10-21", 2), ("10-26", 1), ("11-02", 1), ("11-04", 1))
            ],
        ),
        (
            "from=2026-03-08T01:00&to=2026-03-08T04:00&tz=America/New_York",
            "hour",
            ["2026-03-08T01:00:00-05:00", "2026-03-08T03:00:00-04:00", "2026-03-08T04:00:00-04:00"],
        ),
        ("from=2026-11-03&to=2026-11-03", "day", []),
    ],
)
def test_intervals_are_in_the_pages_zone_and_end_with_the_range(api, query, interval, edges):
    timeline = timeline_of(api, query, interval)
    assert timeline.figure([], {})["intervals"]["edges"] == edges
    links = [parse_qs(urlsplit(link).query) for link in timeline.links()]
    assert [link["from"][0] for link in links] == edges[:-1]
    assert [link["to"][0] for link in links] == edges[1:]


def test_links_keep_every_filter(api):
    filters = "app=a&app=b%26c&without=user&tag.team=x&outcome=hit&outcome=cold_start&tz=Asia/Tokyo"
    [link] = timeline_of(api, f"from=2026-11-03&through=2026-11-03&{filters}", "day").links(model="m")
    day = {"from": ["2026-11-03T00:00:00+09:00"], "to": ["2026-11-04T00:00:00+09:00"]}
    assert parse_qs(urlsplit(link).query) == parse_qs(filters) | day | {"model": ["m"]}


@pytest.mark.parametrize(("interval", "count"), [("hour", 7), ("bucket", 28)])
def test_an_hour_that_the_clocks_repeat_has_two_places(api, interval, count):
    timeline = timeline_of(api, "from=2026-11-01&to=2026-11-01T06:00&tz=America/New_York", interval)
    assert len(set(timeline.x)) == count


def test_a_release_is_marked_at_its_first_bucket(api):
    api.send(record(-86400, release="1"), record(2000, release="2")).get("summary")
    timeline = timeline_of(api, "from=2026-11-03T09:00&to=2026-11-03T12:00", "bucket")
    figure = timeline.figure([], {})
    add_marks(timeline, [figure])
    assert figure["data"][0]["x"] == ["2026-11-03 09:30"]


def test_lost_says_cannot_tell_only_for_the_rows_that_hide_misses(api, browser_client):
    plain = {"model": "claude-sonnet-4-6", "usage": {"input_tokens": 5000, "output_tokens": 1}}
    clear = [record(n, read=90_000 * n, app=f"clear {n}", tags={"App": "a"}) for n in range(1, 10)]
    api.send(*clear, record() | plain | {"app": "silent"}, record() | plain | {"app": "silent too"}).get("summary")
    text = browser_client.get(f"/projects/{api.project.pk}/").text
    rows = [row for row in text.split("<tr")[1:] if '<td class="name">' in row]
    for name, is_unknown in (("clear 1", False), ("a", False), ("silent", True), ("(1 more)", True), ("(none)", True)):
        row = next(row for row in rows if f">{name}<" in row or f">{name} too<" in row)
        assert ("cannot tell" in row.partition("</tr>")[0]) == is_unknown, name
