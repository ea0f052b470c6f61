"""Requests to a provider's admin API: paging, and the retries that both providers' SDKs make."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from time import sleep
from typing import Any

import httpx2

from bills import pages
from bills.lines import DAY, Report, Statement, Sums, midnight
from bills.statements import Idle
from ingest.files.reading import Options
from ingest.values import Json, Rejected, attempt, dig, parse_json

Query = dict[str, Any]

ATTEMPTS = 8
FIRST_WAIT = 0.5
# Rate limits are by the minute.
LONGEST_WAIT = 120
TIMEOUT = 60
RETRIED = (408, 409, 429)
CURSOR_EXPIRED = 410
MAX_PAGES = 2000


class FetchFailed(Exception):
    """Its message never holds the key."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Request:
    # Both days are included.
    first: date
    last: date
    workspaces: tuple[str, ...]
    # Tells the user of a wait, or of something that was left out.
    say: Callable[[str], None]

    @property
    def days(self) -> list[date]:
        return [self.first + number * DAY for number in range((self.last - self.first).days + 1)]

    @property
    def start(self) -> datetime:
        return midnight(self.first)

    @property
    def end(self) -> datetime:
        return midnight(self.last) + DAY


def key_from(*variables: str) -> tuple[str, str]:
    """The first variable that is set, and its value."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not key.isascii() or not key.isprintable():
                raise FetchFailed(f"{variable} has a character that no key has.")
            return variable, key
    raise FetchFailed(f"Set {variables[0]} to an admin key.")


@dataclass(repr=False)
class Api:
    provider: str
    base_url: str
    headers: dict[str, str]
    key_variable: str
    key: str
    say: Callable[[str], None]

    def pages(self, path: str, query: Query) -> list[Json]:
        headers = {"User-Agent": f"cachemeter/{version('cachemeter')}", **self.headers}
        with httpx2.Client(headers=headers, timeout=TIMEOUT) as client:
            try:
                return self.follow(client, path, query)
            except FetchFailed as failure:
                if failure.status != CURSOR_EXPIRED:
                    raise
            # The provider's data was refreshed between two pages, so those so far are of no use.
            return self.follow(client, path, query)

    def follow(self, client: httpx2.Client, path: str, query: Query) -> list[Json]:
        found = [self.page(client, path, query)]
        cursors = set()
        while found[-1].get("has_more"):
            cursor = found[-1].get("next_page")
            if not isinstance(cursor, str) or cursor in cursors or len(found) == MAX_PAGES:
                raise FetchFailed(f"The pages of {self.provider}'s {path} do not come to an end.")
            cursors.add(cursor)
            found.append(self.page(client, path, query | {"page": cursor}))
        return found

    def page(self, client: httpx2.Client, path: str, query: Query) -> Json:
        response = self.get(client, path, query)
        if response.status_code != 200:
            raise self.refusal(response, path)
        page = attempt(next, pages.documents(response.text), None)
        if not isinstance(page, dict) or not isinstance(page.get("data"), list):
            raise FetchFailed(f"{self.provider} answered {path} with something that is not a page of JSON.")
        return page

    def get(self, client: httpx2.Client, path: str, query: Query) -> httpx2.Response:
        number = 0
        while True:
            number += 1
            wait = FIRST_WAIT * 2 ** (number - 1)
            try:
                response = client.get(self.base_url.rstrip("/") + path, params=query)
            except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
                raise FetchFailed(f"{self.provider.upper()}_BASE_URL is not an http or https URL.") from None
            except httpx2.RequestError as error:
                problem = f"Cannot reach {self.provider} ({self.without_key(str(error)) or type(error).__name__})."
                if number > 3:  # unlike a rate limit, this seldom passes
                    raise FetchFailed(problem) from None
            else:
                wait = asked_wait(response, wait)
                if not should_retry(response) or number == ATTEMPTS or wait > LONGEST_WAIT:
                    return response
                problem = f"{self.provider} answered {response.status_code}."
            self.say(f"{problem} Trying again in {wait:g} s.")
            sleep(wait)

    def refusal(self, response: httpx2.Response, path: str) -> FetchFailed:
        message = f"{self.provider} answered {path} with {response.status_code}"
        cause = dig(attempt(parse_json, response.content), "error", "message")
        if response.status_code == 401:  # OpenAI's message would quote a part of the key
            message += f": it does not accept the key in {self.key_variable}"
        elif isinstance(cause, str):
            message += f": {' '.join(self.without_key(cause).split())[:300].rstrip('.')}"
        if response.status_code == 403:
            message += f". {self.key_variable} must hold an admin key"
        return FetchFailed(message + ".", response.status_code)

    def without_key(self, text: str) -> str:
        return text.replace(self.key, "[key]")


def should_retry(response: httpx2.Response) -> bool:
    if response.is_success:
        return False
    if (advice := response.headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return response.status_code in RETRIED or response.is_server_error


def asked_wait(response: httpx2.Response, default: float) -> float:
    """In seconds. Retry-After holds seconds or a date."""
    for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            seconds = float(response.headers.get(header, "")) / per_second
            if math.isfinite(seconds):
                return max(seconds, 0)
    with suppress(ValueError, TypeError):
        moment = parsedate_to_datetime(response.headers.get("retry-after", ""))
        return max((moment - datetime.now(UTC)).total_seconds(), 0)
    return default


def statement(provider: str, report: Report, answer: list[Json], days: list[date]) -> Statement:
    """`days` are those that the answer is known to speak for, so that one with no rows was idle."""
    try:
        found = pages.statement_from(answer, Options())
    except Idle:
        found = Statement(provider, report, [])
    except Rejected as error:
        raise FetchFailed(f"The {report} that came back cannot be read: {error}.") from None
    if (found.provider, found.report) != (provider, report):
        raise FetchFailed(f"The answer for {report} holds {found.report}.")
    found.snapshot = None  # all of its pages are here
    for day in sorted(set(days) - {line.day for line in found.lines}):
        found.lines.append(Sums(midnight(day), midnight(day) + DAY))
    return found
