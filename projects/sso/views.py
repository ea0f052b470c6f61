"""The pages of single sign-on. An account is linked only by someone who is signed in to it."""

import time
from dataclasses import asdict

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from projects.joining import begin_session, welcome
from projects.models import User
from projects.sso import admission, provider
from projects.sso.provider import Identity
from projects.sso.purposes import Purpose, Refused, purpose_of

# In the session: an identity that the provider has confirmed, while its holder chooses an account for it.
UNDECIDED = "undecided sign-on"
SECONDS_TO_DECIDE = 15 * 60


def failed(request: HttpRequest, refusal: Refused) -> HttpResponse:
    messages.error(request, str(refusal))
    return redirect("account" if request.user.is_authenticated else "sign-in")


@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    try:
        return redirect(provider.begin(request, purpose_of(request)))
    except Refused as refusal:
        return failed(request, refusal)


@login_not_required
def finish(request: HttpRequest) -> HttpResponse:
    request.session.pop(UNDECIDED, None)
    try:
        return admit(request, *provider.end(request))
    except Refused as refusal:
        return failed(request, refusal)


@transaction.atomic
def admit(request: HttpRequest, identity: Identity, purpose: Purpose) -> HttpResponse:
    if purpose.user_to_link:
        if purpose.user_to_link != request.user.pk:
            raise Refused("You are no longer signed in to the account that was to be linked.")
        return link(request, identity, purpose)
    admission.take_turns()
    if user := User.objects.filter(sso_subject=identity.subject).first():
        return sign_in(request, user, purpose)
    admission.check_newcomer(identity, purpose)
    if not request.user.is_authenticated and not admission.may_have_account(identity):
        return sign_in(request, admission.create_account(identity), purpose)
    until = time.time() + SECONDS_TO_DECIDE
    request.session[UNDECIDED] = {"identity": asdict(identity), "purpose": asdict(purpose), "until": until}
    return redirect("sso-choose")


@login_not_required
def choose(request: HttpRequest) -> HttpResponse:
    """Asks before an account is made, since the person may have one under any name."""
    undecided = request.session.get(UNDECIDED)
    if not undecided or undecided["until"] < time.time():
        return failed(request, Refused("That sign-on has ended. Start again."))
    identity, purpose = Identity(**undecided["identity"]), Purpose(**undecided["purpose"])
    if request.method != "POST":
        context = {"identity": identity, "address_is_taken": admission.with_same_address(identity).exists()}
        return render(request, "accounts/choose.html", context)
    del request.session[UNDECIDED]
    try:
        return decide(request, identity, purpose)
    except Refused as refusal:
        return failed(request, refusal)


@transaction.atomic
def decide(request: HttpRequest, identity: Identity, purpose: Purpose) -> HttpResponse:
    choice = request.POST.get("choice")
    if choice == "link" and request.user.is_authenticated:
        return link(request, identity, purpose)
    if choice != "create":
        return redirect("home")
    admission.take_turns()
    user = User.objects.filter(sso_subject=identity.subject).first()  # another tab may have made it
    if user is None:
        admission.check_newcomer(identity, purpose)
        user = admission.create_account(identity)
    return sign_in(request, user, purpose)


def link(request: HttpRequest, identity: Identity, purpose: Purpose) -> HttpResponse:
    user = User.objects.select_for_update(no_key=True).get(pk=request.user.pk or 0)
    admission.link(identity, user)
    messages.success(request, f"Single sign-on as {identity.name} now leads to the account {user.username}.")
    return go_on(request, user, purpose)


def sign_in(request: HttpRequest, user: User, purpose: Purpose) -> HttpResponse:
    if not user.is_active:
        raise Refused("This account is switched off.")
    begin_session(request, user)
    return go_on(request, user, purpose)


def go_on(request: HttpRequest, user: User, purpose: Purpose) -> HttpResponse:
    if invitation := admission.chosen_invitation(purpose):
        return welcome(request, user, invitation)
    if purpose.invitation_id:
        messages.error(request, admission.INVITATION_GONE)
    return redirect(purpose.destination)
