import hashlib
import secrets
from zoneinfo import ZoneInfo

from django.contrib.auth.models import AbstractUser, AnonymousUser
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models


class User(AbstractUser):
    """Our own model, because Django cannot switch to one later."""


class Project(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=100, unique=True)
    timezone = models.CharField("time zone", max_length=64, default="UTC")
    retention_days = models.PositiveIntegerField(
        "keep calls for, days",
        null=True,
        blank=True,
        validators=[MinValueValidator(2), MaxValueValidator(36_500)],
        help_text="Blank keeps them for ever. Older calls are deleted for good; their totals and reports stay.",
    )
    sealed_before = models.DateTimeField(null=True, editable=False, help_text="Older calls are refused.")
    simulated = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["simulated", "name"]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def is_owned_by(self, user: "User | AnonymousUser") -> bool:
        """Projects have no members of their own, so the installation's administrators own them all."""
        return user.is_superuser

    @classmethod
    def named(cls, name: str) -> "Project":
        """The project of that name, created if it is new."""
        cls(name=name.strip()).clean_fields()
        return cls.objects.get_or_create(name=name.strip())[0]


class Scope(models.TextChoices):
    WRITE = "write", "Send usage"
    READ = "read", "Read figures"
    ALL = "all", "Send and read"


class ApiKey(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="keys")
    scope = models.CharField(max_length=5, choices=Scope)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=8, help_text="The key's first characters, to tell keys apart.")
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True, help_text="To the minute.")
    revoked_at = models.DateTimeField(null=True)

    @staticmethod
    def digest_of(secret: str) -> str:
        # A key is 240 random bits, so a slow password hash would add nothing.
        return hashlib.sha256(secret.encode()).hexdigest()

    @classmethod
    def issue(cls, project: Project, scope: str) -> str:
        """Creates a key and returns its secret, which is not kept."""
        secret = f"cm_{secrets.token_urlsafe(30)}"
        cls.objects.create(project=project, scope=scope, digest=cls.digest_of(secret), hint=secret[:8])
        return secret


class Milestone(models.Model):
    """Something that happens once in an installation's life."""

    name = models.CharField(max_length=50, primary_key=True)
    reached_at = models.DateTimeField(auto_now_add=True)

    @classmethod
    def claim(cls, name: str) -> bool:
        """True for the first caller only."""
        return cls.objects.get_or_create(name=name)[1]
