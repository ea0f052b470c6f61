"""Which addresses messages may go to, and which sender each needs."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from dashboard.notifications import apprise_urls
from dashboard.notifications.apprise_urls import AppriseChat
from dashboard.notifications.chats import chat_at
from dashboard.notifications.failures import Undeliverable
from dashboard.notifications.message import Message
from dashboard.notifications.webhooks import Webhook, plain_body


def sender_for(address: str, message: Message) -> Webhook | AppriseChat:
    if chat := chat_at(address):
        url = "https://" + address.partition("://")[2]
        return Webhook(url, chat.body(message), message.id, chat.has_fixed_host)
    # This includes a chat's own URL, if apprise's options follow it.
    if sender := apprise_urls.sender_for(address, message):
        return sender
    if re.match("https?://", address, re.IGNORECASE):
        return Webhook(address, plain_body(message), message.id)
    raise Undeliverable("This is not an email address, or a Slack, Teams, Discord or webhook URL.")


def validate(address: str) -> None:
    if "://" not in address:
        validate_email(address)
        return
    try:
        sender_for(address, Message(id="0", subject="", body="")).check()
    except (Undeliverable, ValueError) as error:
        raise ValidationError(str(error)) from None


def canonical(address: str) -> str:
    """Equal for two spellings of one destination."""
    if "://" not in address:
        return address.casefold()
    origin, rest = re.fullmatch(r"(.*?://[^/?#]*)([^#]*).*", address, re.DOTALL).groups()  # type: ignore[union-attr]
    return origin.lower() + rest.rstrip("/")
