"""Who gets an account, and which account an identity belongs to."""

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from projects.models import Invitation, Milestone, User
from projects.sso.provider import Identity
from projects.sso.purposes import Purpose, Refused

INVITATION_GONE = "That invitation no longer works. Ask the project's owner for a new one."


def take_turns() -> None:
    """Until the transaction ends, so that two requests cannot both make an account for one identity or name."""
    Milestone.lock("single-sign-on")


def chosen_invitation(purpose: Purpose) -> Invitation | None:
    """Locked until the transaction ends."""
    return Invitation.open().select_for_update().filter(pk=purpose.invitation_id or 0).first()


def check_newcomer(identity: Identity, purpose: Purpose) -> None:
    if chosen_invitation(purpose):
        return
    _, at, domain = identity.verified_email.rpartition("@")
    if not at or domain.lower() not in settings.OIDC_DOMAINS:
        raise Refused(why_not_admitted(identity, purpose))
    if with_same_address(identity).filter(is_active=False).exists():
        raise Refused("An account with your address is switched off.")


def why_not_admitted(identity: Identity, purpose: Purpose) -> str:
    if purpose.invitation_id:
        return INVITATION_GONE
    reason = "You have no account here yet"
    if settings.OIDC_DOMAINS and not identity.verified_email:
        reason += ", and the provider did not verify your email address"
    return (
        f"{reason}. Ask a project's owner for an invitation, and choose single sign-on on its page. "
        "If you have a password, sign in with it, and link single sign-on under Account."
    )


def with_same_address(identity: Identity) -> QuerySet[User]:
    """That is never proof that one is theirs, since nobody has checked the addresses that were typed in here."""
    return User.objects.exclude(email="").filter(email__iexact=identity.verified_email)


def may_have_account(identity: Identity) -> bool:
    unlinked = User.objects.filter(is_active=True, sso_subject=None)
    return unlinked.exists() or with_same_address(identity).exists()


def create_account(identity: Identity) -> User:
    """An unverified address is not kept, since reset links would go to it."""
    return User.objects.create_user(
        free_name(identity.name), identity.verified_email[:254], sso_subject=identity.subject
    )


def free_name(wanted: str) -> str:
    stem = User.normalize_username(wanted)[:140]
    name, number = stem, 1
    while User.objects.filter(username=name).exists():
        number += 1
        name = f"{stem}-{number}"
    return name


def link(identity: Identity, user: User) -> None:
    if user.sso_subject not in (None, identity.subject):
        raise Refused("This account is already linked to another identity. Unlink that one first.")
    user.sso_subject = identity.subject
    try:
        with transaction.atomic():
            user.save(update_fields=["sso_subject"])
    except IntegrityError:
        raise Refused(
            "That identity is already linked to another account. Sign in with it, and unlink it under Account."
        ) from None
