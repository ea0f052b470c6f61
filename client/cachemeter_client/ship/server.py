"""Posts a batch of records and waits for the answer, for `cachemeter-ship` and `cachemeter import --url`."""

import gzip
import http.client
import json
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from cachemeter_client.sender import LONGEST_WAIT, TOO_LARGE, TRY_AGAIN
from cachemeter_client.ship.receipts import Receipt, ServerAway, WrongAddress, WrongKey

ROUTE = "/api/v1/usage"
# Seconds before each further attempt.
PAUSES = (1, 2, 3)
TIMEOUT = 120


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would hand the key to the new address, and drop the records."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Server:
    def __init__(self, url: str, key: str) -> None:
        self.url = checked(url.strip().rstrip("/").removesuffix(ROUTE))
        self.key = key.strip()
        if not self.key or not self.key.isascii() or not self.key.isprintable():
            raise WrongKey("The key is not an API key. Create one on the project's Set-up page.")

    def send(self, records: list[bytes]) -> Receipt:
        """Takes records as JSON. Raises NotSent. An empty batch tests the address and the key."""
        status, body = self.post_patiently(gzip.compress(b"[%b]" % b",".join(records), compresslevel=3))
        if status == TOO_LARGE and len(records) > 1:
            half = len(records) // 2
            receipt = self.send(records[:half])
            receipt.add(self.send(records[half:]), half)
            return receipt
        if status == TOO_LARGE and records:
            return Receipt(rejected={0: "the record is too large for the server"})
        return self.receipt_in(status, body, len(records))

    def post_patiently(self, body: bytes) -> tuple[int, bytes]:
        for pause in (*PAUSES, None):
            asked = 0
            try:
                return self.post(body)
            except urllib.error.HTTPError as error:
                problem = f"it answered {error.code}"
                retry_after = error.headers.get("Retry-After", "")
                asked = min(int(retry_after), LONGEST_WAIT) if retry_after.isdecimal() else 0
            except (OSError, http.client.HTTPException) as error:
                cause = getattr(error, "reason", None) or error
                if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
                    raise WrongAddress(f"Cannot connect securely to {self.url}: {cause}") from None
                problem = getattr(cause, "strerror", None) or str(cause).strip()
            if pause is not None:
                time.sleep(max(pause, asked))
        raise ServerAway(f"Cannot reach {self.url}: {problem}. Check the address, and that the server is running.")

    def post(self, body: bytes) -> tuple[int, bytes]:
        """Raises only what is worth another attempt."""
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "Content-Encoding": "gzip",
            "User-Agent": "cachemeter-client",
        }
        request = urllib.request.Request(self.url + ROUTE, body, headers)
        try:
            with urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            with error:
                if error.code in TRY_AGAIN:
                    raise
                if moved_to := error.headers.get("Location"):
                    moved_to = moved_to.removesuffix(ROUTE)
                    raise WrongAddress(f"{self.url} redirects to {moved_to}. Give the server's own address.") from None
                return error.code, error.read()

    def receipt_in(self, status: int, body: bytes, sent: int) -> Receipt:
        try:
            answer = json.loads(body)
            if status in (401, 403):
                raise WrongKey(f"{self.url} refused the key ({status}): {answer['error']:.300}")
            if "error" in answer:
                raise WrongAddress(f"{self.url}{ROUTE} answered {status}: {answer['error']:.300}")
            reasons = {range(sent)[entry["index"]]: entry["error"] for entry in answer["rejected"]}
            return Receipt(int(answer["accepted"]), int(answer["duplicates"]), answer.get("kept_app", 0), reasons)
        except (ValueError, LookupError, TypeError):
            raise WrongAddress(
                f"{self.url}{ROUTE} answered {status}, not as Cachemeter does. Give the address on the Set-up page."
            ) from None


def checked(url: str) -> str:
    try:
        parts = urllib.parse.urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        is_plain = url.isprintable() and " " not in url and parts.path.isascii() and not set(url) & set("@?#")
        if parts.scheme in ("http", "https") and host and parts.port != 0 and is_plain:
            return url
    except ValueError:
        pass
    raise WrongAddress("The URL must start with http:// or https://, and look like https://cachemeter.example.com.")
