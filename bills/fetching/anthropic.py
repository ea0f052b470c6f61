"""Anthropic's Usage and Cost Analytics API, and its older reports where that is not to be had."""

import os
from dataclasses import replace
from datetime import UTC, date, datetime

from bills.fetching.api import Api, FetchFailed, Query, Request, key_from, statement
from bills.lines import DAY, Report, Statement, midnight
from ingest.values import Json, attempt, dig, instant

VERSION = "2026-10-21"
BETA = "analytics-usage-cost-2026-08-24"
OLDER_VERSION = "2023-06-01"
# The older usage report groups by speed only with this.
SPEED_BETA = "fast-mode-2026-02-01"
# The analytics API takes five, and these decide the rate.
GROUPS = ["model", "service_tier", "context_window", "inference_geo", "speed"]
COST_GROUPS = ["model", "cost_type"]
DAYS_PER_REQUEST = 31
ROWS_PER_PAGE = 1000
FIRST_ANALYTICS_DAY = date(2026, 1, 1)
ANALYTICS_DAYS_BACK = 365
# An organization with HIPAA readiness gets 400.
NO_ANALYTICS = (400, 403, 404)


def fetch(request: Request) -> list[Statement]:
    variable, key = key_from(
        "ANTHROPIC_ADMIN_KEY", "ANTHROPIC_ADMIN_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
    )
    headers = {"anthropic-version": VERSION, "Authorization": f"Bearer {key}"}
    if variable != "ANTHROPIC_AUTH_TOKEN":
        headers["x-api-key"] = key
    base_url = os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    api = Api("Anthropic", base_url, headers, variable, key, request.say)

    earliest = max(FIRST_ANALYTICS_DAY, datetime.now(UTC).date() - (ANALYTICS_DAYS_BACK - 1) * DAY)
    if request.first >= earliest:
        try:
            return analytics(replace(api, headers=headers | {"anthropic-beta": BETA}), request)
        except FetchFailed as failure:
            if failure.status not in NO_ANALYTICS:
                raise
            request.say(f"{failure} Trying its older reports.")
    return older_reports(replace(api, headers=headers | {"anthropic-version": OLDER_VERSION}), request)


def range_query(request: Request) -> Query:
    return {"starting_at": f"{request.start:%Y-%m-%dT%H:%M:%SZ}", "ending_at": f"{request.end:%Y-%m-%dT%H:%M:%SZ}"}


def analytics(api: Api, request: Request) -> list[Statement]:
    statements = []
    for report, groups in ((Report.USAGE, GROUPS), (Report.COST, COST_GROUPS)):
        answer: list[Json] = []
        for first in request.days[::DAYS_PER_REQUEST]:
            window = replace(request, first=first, last=min(first + (DAYS_PER_REQUEST - 1) * DAY, request.last))
            query = range_query(window) | {"time_bucket_width": "1d", "group_by[]": groups, "limit": ROWS_PER_PAGE}
            query["workspace_ids[]"] = request.workspaces
            answer += without_repeats(api.pages(f"/v1/organizations/analytics/{report}", query), answer)
        refreshed_at = last_refresh(answer)
        days = [day for day in request.days if refreshed_at and midnight(day) + DAY <= refreshed_at]
        if refreshed_at and days != request.days:
            request.say(f"Anthropic has its {report} only up to {refreshed_at:%Y-%m-%d %H:%M} UTC. Fetch again later.")
        statements.append(statement("anthropic", report, answer, days))
    return statements


def without_repeats(pages: list[Json], earlier: list[Json]) -> list[Json]:
    """A day that the answers to two ranges both hold must not count twice."""
    known = {str(dig(row, "starting_at")) for page in earlier for row in page["data"]}
    for page in pages:
        page["data"] = [row for row in page["data"] if str(dig(row, "starting_at")) not in known]
    return pages


def last_refresh(answer: list[Json]) -> datetime | None:
    now = datetime.now(UTC)
    moments = [attempt(instant, page.get("data_refreshed_at"), "data_refreshed_at", now) for page in answer]
    return max((moment for moment in moments if isinstance(moment, datetime)), default=None)


def older_reports(api: Api, request: Request) -> list[Statement]:
    query = range_query(request) | {"bucket_width": "1d", "limit": DAYS_PER_REQUEST}
    usage_query = query | {"group_by[]": GROUPS, "workspace_ids[]": request.workspaces}
    with_speed = replace(api, headers=api.headers | {"anthropic-beta": SPEED_BETA})
    usage = with_speed.pages("/v1/organizations/usage_report/messages", usage_query)
    cost = api.pages("/v1/organizations/cost_report", query | {"group_by[]": ["description", "workspace_id"]})
    if request.workspaces:  # this report has no filters
        for page in cost:
            for bucket in page["data"]:
                results = dig(bucket, "results")
                if isinstance(results, list):
                    results[:] = [result for result in results if dig(result, "workspace_id") in request.workspaces]
    return [statement("anthropic", Report.USAGE, usage, []), statement("anthropic", Report.COST, cost, [])]
