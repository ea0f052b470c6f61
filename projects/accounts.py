"""Accounts begin with a one-time link: the first with the server's, the others with an invitation."""

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from projects.joining import begin_session, welcome
from projects.models import Invitation, Membership, Milestone, User
from projects.sso import purposes


class NewAccountForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username", "email"]
        labels = {"email": "Email, for resetting the password"}


def link_token() -> str:
    return salted_hmac("first-account", "", algorithm="sha256").hexdigest()[:32]


def has_administrator() -> bool:
    return User.objects.filter(is_superuser=True).exists()


def first_account_path() -> str | None:
    return None if has_administrator() else reverse("first-account", "projects.urls", args=[link_token()])


@login_not_required
def first_account(request: HttpRequest, token: str) -> HttpResponse:
    if not constant_time_compare(token, link_token()):
        raise Http404
    with transaction.atomic():
        # The lock makes two forms that are sent together take turns.
        Milestone.lock("first-account")
        if has_administrator():
            return redirect("home" if request.user.is_authenticated else "sign-in")
        form = NewAccountForm(request.POST or None, instance=User(is_superuser=True))
        if form.is_valid():
            begin_session(request, form.save())
            return redirect("home")
    return render(request, "accounts/first.html", {"form": form})


@login_not_required
@transaction.atomic
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Only a POST uses the invitation up, since chat and mail programs open links by themselves."""
    digest, user = Invitation.digest_of(token), request.user
    invitation = Invitation.open().select_for_update().filter(digest=digest).first()
    if invitation is None:
        return after_use(request, digest)
    if isinstance(user, User):
        if request.method == "POST":
            return welcome(request, user, invitation)
        return render(request, "accounts/join.html", {"invitation": invitation})
    form = NewAccountForm(request.POST or None)
    if form.is_valid():
        newcomer = form.save()
        begin_session(request, newcomer)
        return welcome(request, newcomer, invitation)
    sso_url = purposes.join_url(request, invitation) if settings.OIDC_ISSUER else None
    return render(request, "accounts/join.html", {"invitation": invitation, "form": form, "sso_url": sso_url})


def after_use(request: HttpRequest, digest: str) -> HttpResponse:
    """Whoever used the invitation is led to its project, also when the answer to their form was lost."""
    joined = Membership.objects.filter(invitation_digest=digest).first()
    if joined is None:
        return render(request, "accounts/join.html", status=404)
    name, password = request.POST.get("username", "").strip(), request.POST.get("password1")
    if name == joined.user.username and authenticate(request, username=name, password=password):
        begin_session(request, joined.user)
    if request.user != joined.user:
        return render(request, "accounts/join.html", status=404)
    return redirect("overview", joined.project_id)
