import re
from zoneinfo import ZoneInfo

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction

REFERENCE = re.compile(r"id:([0-9]{1,10})")


class UnclearName(Exception):
    """A command's name for a project could mean any of `candidates`, or an earlier project."""

    def __init__(self, candidates: list["Project"]) -> None:
        super().__init__()
        self.candidates = candidates


class Project(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=100)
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
        ordering = ["simulated", "name", "id"]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def reference(self) -> str:
        """What a command can call it, whatever its name."""
        return f"id:{self.pk}"

    def owners(self) -> dict[int, str]:
        """Their names, by id."""
        owners = self.members.filter(role="owner").order_by("pk")
        return dict(owners.values_list("user_id", "user__username"))

    @classmethod
    @transaction.atomic
    def named(cls, name: str) -> "Project":
        """The project that a command means by that name, created if the name is new."""
        name = name.strip()
        cls(name=name).clean_fields()
        if not CommandName.is_reference(name):
            # Commands that start together take turns here, and so create one project.
            CommandName.objects.select_for_update().get_or_create(name=name)
            if not cls.objects.filter(name=name).exists():
                cls.objects.create(name=name)
        return cls.find(name)

    @classmethod
    def find(cls, name: str) -> "Project":
        """The project that a command means by a name or a reference. Raises DoesNotExist or UnclearName."""
        name = name.strip()
        if CommandName.is_reference(name):
            return cls.objects.get(pk=name.removeprefix("id:"))
        namesakes = list(Project.objects.filter(name=name))
        if not namesakes:
            raise cls.DoesNotExist
        known = CommandName.objects.filter(name=name).first() or CommandName(name=name)
        meant = known.meant_among(namesakes)
        if len(meant) != 1:
            raise UnclearName(namesakes)
        known.remember(meant[0])
        return meant[0]


class CommandName(models.Model):
    """What a name last meant in a command. Anyone may take that name, and must not get a cron job's calls with it."""

    name = models.CharField(max_length=100, primary_key=True)
    project = models.ForeignKey(Project, null=True, on_delete=models.SET_NULL, related_name="+")
    owner_ids = models.JSONField(null=True, help_text="The project's owners then. Null until the name has meant one.")

    @classmethod
    def is_reference(cls, name: str) -> bool:
        """A project that commands already knew by a name of that shape keeps it."""
        return bool(REFERENCE.fullmatch(name)) and not cls.objects.filter(name=name).exists()

    def meant_among(self, namesakes: list[Project]) -> list[Project]:
        if self.owner_ids is None:
            return namesakes
        same = [project for project in namesakes if project.pk == self.project_id]
        return same or [project for project in namesakes if self.may_pass_to(project)]

    def may_pass_to(self, project: Project) -> bool:
        """After a rename or a deletion, the name passes only to a project of the same people, or of administrators."""
        owners = project.members.filter(role="owner", user__is_superuser=False)
        return not owners.exclude(user__in=self.owner_ids).exists()

    def remember(self, project: Project) -> None:
        meaning = {"project_id": project.pk, "owner_ids": sorted(project.owners())}
        if meaning != {"project_id": self.project_id, "owner_ids": self.owner_ids}:
            CommandName.objects.update_or_create(name=self.name, defaults=meaning)
