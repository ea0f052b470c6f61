"""Wrong passwords lock a name. django-axes counts them."""

from typing import Any

from axes.utils import reset
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from projects.models import User


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    return render(request, "accounts/locked.html", {"minutes": minutes}, status=429)


class LiftOnNewPassword:
    """Listed as a password validator, because Django tells those of each new password, however it was set."""

    def password_changed(self, password: str, user: User) -> None:
        if user.username:  # a blank name would lift every lock
            reset(username=user.username)

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return "A new password lifts any lock on your name."
