"""The outbox's password reset mails. They belong to no project, so their failures go to the log."""

import logging
from datetime import timedelta
from threading import Lock
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.notifications import failures, mail
from dashboard.notifications.message import Message
from projects import resets
from projects.models import ResetMail

SUBJECT = "Reset your Cachemeter password"
# Someone is waiting, so these are short. The last is repeated.
RETRY_AFTER = [timedelta(seconds=seconds) for seconds in (10, 30, 60, 120, 300)]
# After this long, another worker takes over from one that was killed.
CLAIM_LASTS = timedelta(seconds=failures.WHOLE_SECONDS + 15)

logger = logging.getLogger(__name__)
# One at a time, or a mail server that never answers could take every thread that sends.
sending = Lock()


def send_next() -> bool:
    if not sending.acquire(blocking=False):
        return False
    try:
        claimed = claim_next()
        if claimed:
            attempt(claimed)
        return claimed is not None
    finally:
        sending.release()


def attempt(claimed: ResetMail) -> None:
    row = ResetMail.objects.filter(pk=claimed.pk)
    # Someone may ask again meanwhile. Only a link that works for that request as well answers it.
    if not is_wanted(claimed):
        row.filter(asked_at=claimed.asked_at).update(due_at=None)
    elif send(claimed):
        row.filter(account_state=claimed.account_state).update(due_at=None, sent_at=timezone.now())
    else:
        pause = RETRY_AFTER[min(claimed.attempts, len(RETRY_AFTER) - 1)]
        row.filter(asked_at=claimed.asked_at).update(due_at=timezone.now() + pause, attempts=claimed.attempts + 1)
    row.update(claimed_until=None)


@transaction.atomic
def claim_next() -> ResetMail | None:
    now = timezone.now()
    due = ResetMail.objects.filter(due_at__lte=now).exclude(claimed_until__gt=now).order_by("due_at")
    claimed = due.select_related("user").select_for_update(skip_locked=True, of=["self"]).first()
    if claimed:
        claimed.claimed_until = now + CLAIM_LASTS
        claimed.save(update_fields=["claimed_until"])
    return claimed


def is_wanted(claimed: ResetMail) -> bool:
    """Not once the account has been signed in to, changed or disabled, or a link sent at once would have expired."""
    if claimed.account_state != resets.tokens.account_state(claimed.user):
        return False
    if timezone.now() - claimed.asked_at > timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT):
        logger.warning("Gave up the password reset mail for account %s", claimed.pk)
        return False
    return True


def send(claimed: ResetMail) -> bool:
    """Unlike a project's message, one that may have arrived counts as failed: a second link does no harm."""
    link = resets.new_link(claimed)
    body = render_to_string("accounts/reset_email.txt", {"user": claimed.user, "link": link})
    message = Message(uuid4().hex, SUBJECT, body)
    try:
        failures.in_time(lambda: mail.send(claimed.user.email, message, None))
    except Exception as error:  # one mail that cannot be sent must not hold up the rest
        token = link.rstrip("/").rpartition("/")[2]  # a spam filter may quote the link
        reason = str(error).replace(token, "…").removesuffix(failures.MAY_HAVE_ARRIVED)
        logger.warning("The password reset mail for account %s will be tried again. %s", claimed.pk, reason)
        return False
    return True
