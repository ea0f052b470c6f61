"""OpenAI's organization usage and costs."""

import os

from bills.fetching.api import Api, FetchFailed, Request, key_from, statement
from bills.lines import Report, Statement

USAGE_DAYS_PER_PAGE = 31
COST_DAYS_PER_PAGE = 180
TIER_GROUPS = ["model", "batch", "service_tier", "project_id"]
# The endpoints that count billed tokens beside completions. Most organizations use neither.
OTHER_USAGE = {Report.EMBEDDINGS: ["model", "project_id"], Report.DECISIONS: TIER_GROUPS}
NOT_OFFERED = (403, 404)


def fetch(request: Request) -> list[Statement]:
    variable, key = key_from("OPENAI_ADMIN_KEY")
    headers = {"Authorization": f"Bearer {key}"}
    if organization := os.environ.get("OPENAI_ORG_ID", "").strip():
        headers["OpenAI-Organization"] = organization
    base_url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    api = Api("OpenAI", base_url, headers, variable, key, request.say)

    def get(report: Report, path: str, groups: list[str], limit: int) -> Statement:
        query = {
            "start_time": int(request.start.timestamp()),
            "end_time": int(request.end.timestamp()),
            "bucket_width": "1d",
            "group_by[]": groups,
            "project_ids[]": request.workspaces,
            "limit": limit,
        }
        return statement("openai", report, api.pages(path, query), request.days)

    statements = [
        get(Report.USAGE, "/organization/usage/completions", TIER_GROUPS, USAGE_DAYS_PER_PAGE),
        get(Report.COST, "/organization/costs", ["line_item", "project_id"], COST_DAYS_PER_PAGE),
    ]
    for report, groups in OTHER_USAGE.items():
        try:
            statements.append(get(report, f"/organization/usage/{report}", groups, USAGE_DAYS_PER_PAGE))
        except FetchFailed as failure:
            if failure.status not in NOT_OFFERED:
                raise
            request.say(f"{failure} Its {report} are left out.")
    return statements
