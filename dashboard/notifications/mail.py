from contextlib import suppress
from smtplib import SMTPNotSupportedError, SMTPRecipientsRefused, SMTPResponseException

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

from dashboard.notifications.failures import MAY_HAVE_ARRIVED, NotTaken, Undeliverable
from dashboard.notifications.message import Message


def send(address: str, message: Message, attachment: tuple[str, bytes] | None) -> None:
    if not settings.EMAIL_URL:
        raise NotTaken("Email is off. Set CACHEMETER_EMAIL_URL.")
    # A mail program would decode a name such as "=?utf-8?q?…?=" into other text.
    subject = message.title.replace("=?", "=\u200b?")
    email = EmailMessage(subject, message.body, to=[address])
    email.extra_headers["Message-ID"] = f"<{message.id}@cachemeter.invalid>"
    if attachment:
        email.attach(*attachment, "application/pdf")

    server = get_connection()
    is_open = False
    try:
        server.open()
        is_open = True
        server.send_messages([email])
    except UnicodeEncodeError:
        raise NotTaken("The user and password in CACHEMETER_EMAIL_URL must be ASCII.") from None
    except SMTPResponseException as error:
        said = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else error.smtp_error
        raise NotTaken(f"The mail server said: {error.smtp_code} {said}") from None
    except (SMTPRecipientsRefused, SMTPNotSupportedError) as error:
        raise NotTaken(f"The mail server said: {error}") from None
    except OSError as error:
        if is_open:
            raise Undeliverable(f"The mail server did not confirm it: {error}. {MAY_HAVE_ARRIVED}") from None
        raise NotTaken(f"The mail server could not be reached: {error}") from None
    finally:
        with suppress(OSError):  # a failed goodbye does not undo the send
            server.close()
