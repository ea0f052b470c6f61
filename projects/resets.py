"""Resetting a forgotten password. The mail is only queued here: `dashboard.notifications.reset_mails` sends it."""

from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordResetForm, SetPasswordForm
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode
from django.utils.timezone import now
from django.views.decorators.cache import never_cache

from projects.joining import begin_session
from projects.links import site_url
from projects.models import ResetMail, User

MAIL_EVERY = timedelta(minutes=5)
ON_ITS_WAY = (
    "If an account with a password has that address, a link is on its way to it, "
    "or was sent in the last five minutes and still works."
)
# The token moves from the address to a cookie, which keeps it out of the browser's history and the sessions table.
TOKEN_COOKIE, IN_PLACE_OF_TOKEN = "cachemeter_reset", "set-password"


class ResetTokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: User, timestamp: int) -> str:
        return user.tied_to_switches(super()._make_hash_value(user, timestamp))

    def account_state(self, user: User) -> str:
        """Changes whenever the account's links stop working, other than by age. No token can be made from it."""
        return salted_hmac("account state", self._make_hash_value(user, 0), algorithm="sha256").hexdigest()


tokens = ResetTokens()


def new_link(mail: ResetMail) -> str:
    uid = urlsafe_base64_encode(str(mail.user_id).encode())
    return mail.site_url + reverse("new-password", args=[uid, tokens.make_token(mail.user)])


@login_not_required
@never_cache
def ask(request: HttpRequest) -> HttpResponse:
    # Where any Host header is accepted, only the public URL can be trusted in a link.
    is_on = bool(settings.EMAIL_URL and (settings.PUBLIC_URL or "*" not in settings.ALLOWED_HOSTS))
    form = PasswordResetForm(request.POST or None)
    if not form.is_valid():
        return render(request, "accounts/reset.html", {"form": form, "is_on": is_on})
    if not is_on:
        return redirect("reset")
    for user in form.get_users(form.cleaned_data["email"]):
        queue_mail(user, site_url(request))
    messages.success(request, ON_ITS_WAY)
    return redirect("sign-in")


def queue_mail(user: User, site: str) -> None:
    """Asking again while a mail is waiting for its next try brings that try forward."""
    state = tokens.account_state(user)
    if ResetMail.objects.filter(user=user, account_state=state, sent_at__gt=now() - MAIL_EVERY).exists():
        return
    wanted = {"account_state": state, "site_url": site, "asked_at": now(), "due_at": now(), "attempts": 0}
    ResetMail.objects.update_or_create(user=user, defaults={**wanted, "sent_at": None})


@login_not_required
@never_cache
@transaction.atomic
def new_password(request: HttpRequest, uidb64: str, token: str) -> HttpResponse:
    is_link = token != IN_PLACE_OF_TOKEN
    if not is_link:
        token = request.COOKIES.get(TOKEN_COOKIE, "")
    user = holder_of(uidb64, token)
    if user is None:
        return render(request, "accounts/new_password.html")
    if is_link:
        return move_to_cookie(uidb64, token)
    form = SetPasswordForm(user, request.POST or None)
    if not form.is_valid():
        return render(request, "accounts/new_password.html", {"form": form})
    begin_session(request, form.save())
    return redirect("home")


def holder_of(uidb64: str, token: str) -> User | None:
    """Locks the account, so that a link works once."""
    try:
        pk = int(urlsafe_base64_decode(uidb64))
    except ValueError:
        return None
    user = User.objects.select_for_update(no_key=True).filter(pk=pk, is_active=True).first()
    return user if tokens.check_token(user, token) else None


def move_to_cookie(uidb64: str, token: str) -> HttpResponse:
    path = reverse("new-password", args=[uidb64, IN_PLACE_OF_TOKEN])
    response = redirect(path)
    response.set_cookie(
        TOKEN_COOKIE,
        token,
        max_age=settings.PASSWORD_RESET_TIMEOUT,
        path=path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response
