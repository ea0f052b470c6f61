"""An outbox in PostgreSQL. A message is locked while it is sent, so only one worker sends it."""

import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from dashboard.models import Delivery
from dashboard.notifications import destinations, mail, senders
from dashboard.notifications.failures import NotTaken, Undeliverable, in_time
from dashboard.notifications.message import Message
from dashboard.reports import pdf
from dashboard.reports.sheet import Sheet

RETRY_AFTER = [timedelta(minutes=minutes) for minutes in (0.5, 2, 10, 60, 360)]

logger = logging.getLogger(__name__)


@transaction.atomic
def send_next() -> bool:
    # An alert's end must not overtake its start.
    earlier_of_its_alert = Delivery.objects.filter(
        destination=OuterRef("destination"), alert__id=OuterRef("alert__id"), pk__lt=OuterRef("pk")
    ).exclude(due_at=None)
    due = Delivery.objects.filter(~Exists(earlier_of_its_alert), due_at__lte=timezone.now()).order_by("due_at")
    with senders.next_of(due) as delivery:
        if delivery:
            attempt(delivery)
    return delivery is not None


def attempt(delivery: Delivery) -> None:
    may_retry = False
    try:
        send(delivery)
        delivery.sent_at, delivery.error = timezone.now(), ""
    except Undeliverable as error:
        delivery.error = str(error)
        may_retry = isinstance(error, NotTaken)
    except Exception:  # one message that cannot be sent must not hold up the rest
        logger.exception("Delivery %s failed", delivery.pk)
        delivery.error = "An internal error; see the log."
        may_retry = True
    delivery.due_at = None
    if may_retry and delivery.attempts < len(RETRY_AFTER):
        delivery.due_at = timezone.now() + RETRY_AFTER[delivery.attempts]
    delivery.attempts += 1
    delivery.save()


def send(delivery: Delivery) -> None:
    destination, report = delivery.destination, delivery.report
    message = Message(delivery.message_id, delivery.subject, delivery.body, delivery.alert)
    if not destination.is_email:
        in_time(destinations.sender_for(destination.address, message).send)
        return
    attachment = None
    if report and report.document:
        sheet = Sheet(report.document, report.tag)
        attachment = f"{sheet.file_name}.pdf", pdf.render(sheet)
    in_time(lambda: mail.send(destination.address, message, attachment))
