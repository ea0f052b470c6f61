"""Who may do what: accounts, their roles and invitations, and keys."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils.timezone import now

from projects.models.project import Project


class User(AbstractUser):
    """Our own model, because Django cannot switch to one later."""

    sso_subject = models.TextField(null=True, unique=True, help_text="The provider, and its id for this person.")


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

    @classmethod
    def issue(cls, project: Project, scope: str, name: str = "") -> str:
        """Creates a key and returns its secret, which is not kept."""
        secret = f"cm_{secrets.token_urlsafe(30)}"
        cls.objects.create(project=project, scope=scope, name=name, digest=cls.digest_of(secret), hint=secret[:8])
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

    def accept(self, user: User) -> None:
        """It can raise someone's role, and never lowers it."""
        membership, _ = Membership.objects.get_or_create(project=self.project, user=user, defaults={"role": self.role})
        if not Role(membership.role).covers(Role(self.role)):
            Membership.objects.filter(pk=membership.pk).update(role=self.role)
        self.delete()
