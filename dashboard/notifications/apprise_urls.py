"""Addresses in apprise's own notation, such as json:// and slack://, with their options."""

from typing import Any
from urllib.parse import quote, urlencode

from dashboard.notifications import failures
from dashboard.notifications.chats import defused
from dashboard.notifications.failures import MAY_HAVE_ARRIVED, Undeliverable
from dashboard.notifications.hosts import check_host
from dashboard.notifications.message import Message
from dashboard.notifications.webhooks import Webhook, plain_body

# Apprise knows many more, some of which run programs or write to this machine's logs.
FIXED_HOSTS = ("NotifySlack", "NotifyDiscord")
CHATS = (*FIXED_HOSTS, "NotifyWorkflows")


class AppriseChat:
    def __init__(self, service: Any, message: Message) -> None:
        self.service, self.message = service, message
        service.redirects = False
        service.socket_connect_timeout = service.socket_read_timeout = failures.STEP_SECONDS

    def check(self) -> None:
        if type(self.service).__name__ not in FIXED_HOSTS:
            check_host(self.service.host)

    def send(self) -> None:
        self.check()
        body = f"{defused(self.message.text)}\n\n{self.message.link}"
        if not self.service.notify(title=defused(self.message.title), body=body, body_format="text"):
            raise Undeliverable(f"The receiver could not be reached, or did not confirm it. {MAY_HAVE_ARRIVED}")


def sender_for(address: str, message: Message) -> Webhook | AppriseChat | None:
    import apprise  # late, because it loads over a hundred plug-ins

    # No logo for the receiver to fetch, no redirect to an unchecked host, and no template from our disk.
    asset = apprise.AppriseAsset(
        app_id="Cachemeter", app_desc="Cachemeter", app_url="", image_url_mask="", image_url_logo="",
        http_redirects=False, allow_templates=False,
    )  # fmt: skip
    service = apprise.Apprise.instantiate(address, asset=asset)
    if type(service).__name__ in CHATS:
        return AppriseChat(service, message)
    if type(service).__name__ == "NotifyJSON":
        return webhook_of(service, message)
    return None


def webhook_of(service: Any, message: Message) -> Webhook:
    from apprise.conversion import convert_between

    body = plain_body(message)
    wanted_format = service.resolve_format("text")
    body["message"] = convert_between("text", wanted_format, message.body)  # type: ignore[no-untyped-call]
    for name, value in service.payload_extras.items():
        if name not in ("version", "title", "message", "attachments", "type"):
            body[name] = value
        elif value:  # the field's new name
            body[value] = body.pop(name)
        else:
            del body[name]
    scheme = "https" if service.secure else "http"
    login = ":".join(quote(part, safe="") for part in service.request_auth) + "@" if service.request_auth else ""
    port = f":{service.port}" if service.port else ""
    url = f"{scheme}://{login}{service.host}{port}{service.fullpath}?{urlencode(service.params)}"
    return Webhook(
        url, body, message.id, method=service.method, headers=service.headers, verify=service.verify_certificate
    )
