from datetime import timedelta

from django.db import models
from django.utils.timezone import now


class Milestone(models.Model):
    """When something happened in this installation: the demo, the first account, the worker's last heartbeat."""

    name = models.CharField(max_length=50, primary_key=True)
    reached_at = models.DateTimeField(auto_now_add=True)

    @classmethod
    def claim(cls, name: str) -> bool:
        """True for the first caller only."""
        return cls.objects.get_or_create(name=name)[1]

    @classmethod
    def lock(cls, name: str) -> None:
        """Other callers wait until this transaction ends."""
        cls.objects.select_for_update().get_or_create(name=name)

    @classmethod
    def renew(cls, name: str, after: timedelta) -> bool:
        """Notes that it has happened again, unless the last time was less than `after` ago."""
        return cls.claim(name) or bool(
            cls.objects.filter(name=name, reached_at__lt=now() - after).update(reached_at=now())
        )
