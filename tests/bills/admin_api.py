"""Both providers' admin APIs on loopback. The SDKs' own types check each query and each answer."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import get_args
from urllib.parse import parse_qs, urlsplit

from anthropic.types.beta.organization import analytics
from openai.types.admin import organization
from pydantic import TypeAdapter

from tests.bills.ledgers import HAIKU, SONNET, anthropic_usage, openai_cost, openai_usage

KEY = "sk-admin-secret"
DAY = timedelta(days=1)
# Fewer than asked for, as both APIs may give.
PAGE_SIZE = 25
OPENAI_TYPES = {
    "completions": (organization.UsageCompletionsParams, organization.UsageCompletionsResponse, 31),
    "embeddings": (organization.UsageEmbeddingsParams, organization.UsageEmbeddingsResponse, 31),
    "decisions": (organization.UsageDecisionsParams, organization.UsageDecisionsResponse, 31),
    "costs": (organization.UsageCostsParams, organization.UsageCostsResponse, 180),
}


class AdminApi:
    """Each day has `fresh` tokens, and $1.25, for each of two models at Anthropic and one at OpenAI."""

    def __init__(self):
        self.fresh = 1000
        self.refreshed_at = datetime.now(UTC)
        self.requests = []
        # By a request's number, from 1: the status and headers that it gets in place of its answer.
        self.faults = {}

    def answer(self, url, headers):
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        query = {name.removesuffix("[]"): found if "[]" in name else found[0] for name, found in query.items()}
        self.requests.append((path, query, headers))
        if headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}, {"error": {"message": f"Incorrect API key provided: {headers['Authorization']}"}}
        if fault := self.faults.get(len(self.requests)):
            return *fault, {"error": {"message": f"Not now, {KEY}."}}
        if "/analytics/" in path:
            assert headers["anthropic-beta"] == "analytics-usage-cost-2026-08-24"
            return 200, {}, self.analytics(path.endswith("cost"), query)
        if "/organizations/" in path:
            assert (headers["anthropic-version"], headers["x-api-key"]) == ("2023-06-01", KEY)
            return 200, {}, self.legacy(path.endswith("cost_report"), query)
        return 200, {}, self.openai(path.rpartition("/")[2], query)

    def analytics(self, is_cost, query):
        assert query.keys() - {"beta"} <= analytics.UsageListParams.__annotations__.keys()
        groups = analytics.BetaAnalyticsCostGroupBy if is_cost else analytics.BetaAnalyticsUsageGroupBy
        assert set(query["group_by"]) <= set(get_args(groups))
        assert len(query["group_by"]) <= 5
        days = anthropic_days(query)
        assert len(days) <= 31 and query["time_bucket_width"] == "1d" and int(query["limit"]) <= 1000
        rows = []
        for model in (SONNET, HAIKU):
            for times in days:
                if datetime.fromisoformat(times["starting_at"]) >= self.refreshed_at or not self.fresh:
                    continue
                if is_cost:
                    cost = {"amount": "125.000000", "list_amount": "125.000000", "currency": "USD"}
                    rows.append(times | {"group": {"model": model, "cost_type": "tokens"}, "cost": cost})
                    analytics.BetaAnalyticsCostItem.model_validate(rows[-1])
                else:
                    usage = anthropic_usage(self.fresh) | {"total_tokens": self.fresh}
                    rows.append(times | {"group": {"model": model}, "usage": usage})
                    analytics.BetaAnalyticsUsageItem.model_validate(rows[-1])
        return paged(rows, query) | {"data_refreshed_at": self.refreshed_at.isoformat()}

    def legacy(self, is_cost, query):
        """The SDK has no types for these two reports."""
        assert int(query["limit"]) <= 31
        result = {"amount": "125", "currency": "USD", "cost_type": "tokens"} if is_cost else anthropic_usage(self.fresh)
        results = [result | {"model": model, "workspace_id": f"wrkspc_{model}"} for model in (SONNET, HAIKU)]
        return paged([times | {"results": results} for times in anthropic_days(query)], query)

    def openai(self, endpoint, query):
        query_type, answer_type, most = OPENAI_TYPES[endpoint]
        checked = TypeAdapter(query_type).validate_python(query)
        assert checked.keys() == query.keys() and checked["limit"] <= most
        results = {"completions": [openai_usage(self.fresh)], "costs": [openai_cost(1.25, "gpt-5.4, input")]}
        buckets = []
        for start in range(checked["start_time"], checked["end_time"], 86_400):
            times = {"start_time": start, "end_time": start + 86_400}
            buckets.append({"object": "bucket", **times, "results": results.get(endpoint, [])})
        answer = paged(buckets, query) | {"object": "page"}
        answer_type.model_validate(answer)
        return answer


def anthropic_days(query):
    start, end = (datetime.fromisoformat(query[name]) for name in ("starting_at", "ending_at"))
    starts = [start + number * DAY for number in range((end - start).days)]
    return [{"starting_at": day.isoformat(), "ending_at": (day + DAY).isoformat()} for day in starts]


def paged(items, query):
    end = int(query.get("page", 0)) + PAGE_SIZE
    has_more = end < len(items)
    return {"data": items[end - PAGE_SIZE : end], "has_more": has_more, "next_page": str(end) if has_more else None}


@contextmanager
def serving(api):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                status, headers, answer = api.answer(self.path, self.headers)
            except (AssertionError, ValueError) as error:
                status, headers, answer = 422, {}, {"error": {"message": repr(error)}}
            if status is None:  # the connection is dropped
                return
            body = json.dumps(answer).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}"
        finally:
            http.shutdown()
