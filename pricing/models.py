"""What users tell us about models. Any change here needs `pipeline.jobs.reprice`."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from projects.models import Project


def rate(label: str, **options: Any) -> Any:
    return models.DecimalField(label, max_digits=12, decimal_places=6, validators=[MinValueValidator(0)], **options)


class Override(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    provider = models.CharField(max_length=256, blank=True)

    class Meta:
        abstract = True
        app_label = "analysis"


class CustomRate(Override):
    """Dollars per million tokens."""

    model = models.CharField(max_length=256)
    starts_on = models.DateField("from (UTC)", null=True, blank=True)
    input = rate("input")
    output = rate("output")
    read = rate("read", null=True, blank=True)
    write = rate("write", null=True, blank=True)
    long_write = rate("write, 1h or 12h", null=True, blank=True)


class Discount(Override):
    model = models.CharField(max_length=256, blank=True)
    starts_on = models.DateField("from (UTC)", null=True, blank=True)
    percent = models.DecimalField(
        max_digits=6, decimal_places=3, validators=[MinValueValidator(0), MaxValueValidator(100)]
    )


class Alias(Override):
    name = models.CharField("name as sent", max_length=256)
    model = models.CharField("is the model", max_length=256)


class Estimate(Override):
    """Prices a model as an earlier one of its family, until it has a price of its own."""

    model = models.CharField(max_length=256)
    priced_as = models.CharField(max_length=256)


class CacheSetting(Override):
    model = models.CharField(max_length=256)
    ttl_minutes = models.PositiveIntegerField(
        "TTL, minutes", null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(525_600)]
    )
    minimum = models.PositiveIntegerField("minimum, tokens", null=True, blank=True)


class CatalogUpdate(models.Model):
    """A newer price catalog. In the database, so that every machine prices alike."""

    package_version = models.CharField(max_length=20)
    content = models.TextField()
    fetched_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "analysis"
