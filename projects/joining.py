"""What signing in and joining a project share, with a password or with single sign-on."""

from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from projects.models import Invitation, User


def begin_session(request: HttpRequest, user: User) -> None:
    login(request, user, "django.contrib.auth.backends.ModelBackend")


def welcome(request: HttpRequest, user: User, invitation: Invitation) -> HttpResponse:
    """Uses the invitation up, and leads to its project."""
    invitation.accept(user)
    messages.success(request, f"You have joined {invitation.project.name}.")
    return redirect("overview", invitation.project_id)
