"""Who may do what: accounts, their roles and invitations, and keys."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models, transaction
from django.utils.crypto import salted_hmac
from django.utils.timezone import now

from projects.models.project import Project


class User(AbstractUser):
    """Our own model, because Django cannot switch to one later."""

    sso_subject = models.TextField(null=True, unique=True, help_text="The provider, and its id for this person.")
    times_switched = models.PositiveIntegerField(default=0, editable=False, help_text="Off or on.")

    @transaction.atomic
    def switch(self, on: bool) -> None:
        """Ends the account's sessions, reset links and invitations, unless it is so already."""
        account = User.objects.filter(pk=self.pk, is_active=not on)
        if account.update(is_active=on, times_switched=models.F("times_switched") + 1):
            Invitation.objects.filter(issued_by=self).delete()

    def tied_to_switches(self, proof: str) -> str:
        """Makes a proof that ends when the account is switched off or on. Until the first time, it is unchanged."""
        if not self.times_switched:
            return proof
        return salted_hmac("switches", f"{self.times_switched} {proof}", algorithm="sha256").hexdigest()

    def get_session_auth_hash(self) -> str:
        return self.tied_to_switches(super().get_session_auth_hash())


class KeyScope(models.TextChoices):
    WRITE = "write", "Send usage"
    READ = "read", "Read figures"
    ALL = "all", "Send and read"


class Secret(models.Model):
    """Something that its holder proves with a random text, of which only a digest is kept."""

    digest = models.CharField(max_length=64, unique=True)

    class Meta:
        abstract = True

    @staticmethod
    def digest_of(secret: str) -> str:
        # A secret is 240 random bits, so a slow password hash would add nothing.
        return hashlib.sha256(secret.encode()).hexdigest()


class ApiKey(Secret):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="keys")
    scope = models.CharField(max_length=5, choices=KeyScope)
    name = models.CharField(max_length=100, blank=True)
    hint = models.CharField(max_length=8, help_text="The key's first characters, to tell keys apart.")
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True, help_text="To the minute.")
    revoked_at = models.DateTimeField(null=True)
    maker = models.ForeignKey(User, on_delete=models.SET_NULL, null=True, related_name="+")
    maker_name = models.CharField(max_length=150, default="", help_text="Outlasts the account. Blank if unknown.")
    from_command_line = models.BooleanField(default=False)

    @classmethod
    def issue(
        cls, project: Project, scope: str, name: str = "", *, maker: Any = None, from_command_line: bool = False
    ) -> str:
        """Creates a key and returns its secret, which is not kept."""
        secret = f"cm_{secrets.token_urlsafe(30)}"
        cls.objects.create(
            project=project,
            scope=scope,
            name=name,
            digest=cls.digest_of(secret),
            hint=secret[:8],
            maker=maker,
            maker_name=maker.username if maker else "",
            from_command_line=from_command_line,
        )
        return secret


class Role(models.TextChoices):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    MEMBER = "member"
    OWNER = "owner"

    def covers(self, needed: "Role") -> bool:
        return Role.values.index(self) >= Role.values.index(needed)


class Membership(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="members")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=Role)
    invitation_digest = models.CharField(max_length=64, default="", help_text="Of the last one that they used.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_per_project")]


class Invitation(Secret):
    LASTS = timedelta(days=7)

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=Role)
    issued_by = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    @classmethod
    def issue(cls, project: Project, role: Role, by: Any) -> str:
        token, expires_at = secrets.token_urlsafe(30), now() + cls.LASTS
        cls.objects.create(project=project, role=role, issued_by=by, digest=cls.digest_of(token), expires_at=expires_at)
        return token

    @classmethod
    def open(cls) -> "models.QuerySet[Invitation]":
        return cls.objects.filter(expires_at__gt=now())

    @transaction.atomic
    def accept(self, user: User) -> None:
        """It can raise someone's role, and never lowers it."""
        memberships = Membership.objects.select_for_update()
        membership, _ = memberships.get_or_create(project=self.project, user=user, defaults={"role": self.role})
        if not Role(membership.role).covers(Role(self.role)):
            membership.role = self.role
        membership.invitation_digest = self.digest
        membership.save()
        self.delete()
