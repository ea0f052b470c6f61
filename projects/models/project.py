from zoneinfo import ZoneInfo

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models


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

    @classmethod
    def named(cls, name: str) -> "Project":
        """The project of that name, created if it is new."""
        cls(name=name.strip()).clean_fields()
        return cls.objects.get_or_create(name=name.strip())[0]
