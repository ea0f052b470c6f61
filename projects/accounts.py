"""Accounts begin with a one-time link: the first with the server's, the others with an invitation."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from projects.models import Invitation, Milestone, User

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"
# In the session: the invitation that a visitor has opened, which lets single sign-on make them an account.
INVITED = "invitation"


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
        Milestone.objects.select_for_update().get_or_create(name="first-account")
        if has_administrator():
            return redirect("sign-in")
        form = NewAccountForm(request.POST or None, instance=User(is_superuser=True))
        if form.is_valid():
            login(request, form.save(), PASSWORD_BACKEND)
            return redirect("home")
    return render(request, "accounts/first.html", {"form": form})


@login_not_required
@transaction.atomic
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Only a POST uses the invitation up, since chat and mail programs open links by themselves."""
    invitation = Invitation.open().select_for_update().filter(digest=Invitation.digest_of(token)).first()
    if invitation is None:
        return render(request, "accounts/join.html", status=404)
    user, form = request.user, NewAccountForm(request.POST or None)
    if not user.is_authenticated:
        request.session[INVITED] = invitation.pk
        if form.is_valid():
            login(request, user := form.save(), PASSWORD_BACKEND)
    if request.method == "POST" and isinstance(user, User):
        invitation.accept(user)
        messages.success(request, f"You have joined {invitation.project.name}.")
        return redirect("overview", invitation.project_id)
    return render(request, "accounts/join.html", {"invitation": invitation, "form": form})
