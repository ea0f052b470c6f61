"""One HTTP request, and what its answer says about sending it again."""

from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import responses
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit

import requests
from requests.auth import HTTPBasicAuth
from urllib3.exceptions import MaxRetryError

from dashboard.notifications import failures
from dashboard.notifications.failures import MAY_HAVE_ARRIVED, NotTaken, Undeliverable
from dashboard.notifications.hosts import check_host
from dashboard.notifications.message import Message

# These say that the request was not handled. After a 500, 502 or 504 it may well have been.
TRY_LATER = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
LEGAL_IN_A_URL = "%/?:@!$&'()*+,;=[]"


def plain_body(message: Message) -> dict[str, Any]:
    return {
        "version": "1.0",
        "title": message.subject,
        "message": message.body,
        "attachments": [],
        "type": "info",
        "id": message.id,
        "url": message.link,
        "alert": message.alert,
    }


@dataclass
class Webhook:
    url: str
    body: dict[str, Any]
    message_id: str
    has_fixed_host: bool = False
    method: str = "POST"
    headers: dict[str, str] = field(default_factory=dict)
    verify: bool = True

    def prepare(self) -> requests.PreparedRequest:
        """Raises ValueError for a malformed URL."""
        given = urlsplit(self.url)
        if "\\" in given.netloc:  # parsers disagree on which host that names
            raise ValueError
        auth = None
        if given.username or given.password:
            auth = HTTPBasicAuth(unquote_to_bytes(given.username or ""), unquote_to_bytes(given.password or ""))
        origin = f"{given.scheme}://{given.netloc.rpartition('@')[2]}"
        headers = {"User-Agent": "Cachemeter", "Idempotency-Key": self.message_id, **self.headers}
        request = requests.Request(self.method, origin, headers, json=self.body, auth=auth).prepare()
        # Requests would undo some escapes, and a signed URL must stay as it is.
        target = given.path.removeprefix("/")
        if given.query:
            target += f"?{given.query}"
        request.url = f"{request.url}{quote(target, safe=LEGAL_IN_A_URL)}"
        return request

    def check(self) -> None:
        try:
            host = urlsplit(str(self.prepare().url)).hostname
        except ValueError:
            raise Undeliverable("This URL is malformed. Check its host and port.") from None
        if not self.has_fixed_host:
            check_host(str(host))

    def send(self) -> None:
        self.check()  # again, because a name can be pointed elsewhere after it was saved
        try:
            status = self.status_of_answer()
        except requests.RequestException as error:
            raise failure_of(error) from None
        if 200 <= status < 300:
            return
        said = f"The receiver answered {status} {responses.get(status, '')}".rstrip() + "."
        if status in TRY_LATER:
            raise NotTaken(said)
        if status >= 500:
            raise Undeliverable(f"{said} {MAY_HAVE_ARRIVED}")
        if status < 400:
            raise Undeliverable(f"{said} Redirects are not followed.")
        raise Undeliverable(said)

    def status_of_answer(self) -> int:
        """The adapter follows no redirect, and leaves the answer's body unread."""
        request = self.prepare()
        with requests.Session() as session:
            options = session.merge_environment_settings(str(request.url), {}, True, self.verify, None)
            with session.get_adapter(str(request.url)).send(
                request, timeout=failures.STEP_SECONDS, **options
            ) as answer:
                return answer.status_code


def failure_of(error: requests.RequestException) -> Undeliverable:
    """The error's own text has the URL, which is a secret."""
    if isinstance(error, requests.ReadTimeout):
        return Undeliverable(f"The receiver did not answer in {failures.STEP_SECONDS:g} seconds. {MAY_HAVE_ARRIVED}")
    # urllib3 wraps only the errors that come before the request is sent.
    if not (error.args and isinstance(error.args[0], MaxRetryError)):
        return Undeliverable(f"The receiver hung up without an answer. {MAY_HAVE_ARRIVED}")
    if isinstance(error, requests.exceptions.SSLError):
        return NotTaken("No secure connection could be made. Check the receiver's certificate.")
    return NotTaken("The receiver could not be reached.")
