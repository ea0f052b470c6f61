"""The forms on the prices page."""

from typing import Any

from django import forms
from django.utils import timezone

from dashboard.templatetags.figures import exact
from pricing.loading import price_book
from pricing.models import Alias, CacheSetting, CustomRate, Discount, Estimate
from pricing.providers import provider_name
from projects.models import Project

DATE = {"starts_on": forms.DateInput(attrs={"type": "date"})}
RATES = ("input", "output", "read", "write", "long_write")


class OverrideForm(forms.ModelForm):  # type: ignore[type-arg]
    title = ""
    noun = ""
    hint = ""
    prefilled = "model"
    # False if a button in the model's row submits it.
    is_filled_in = True

    class Meta:
        model: Any

    def __init__(self, project: Project, data: Any = None, **options: Any) -> None:
        super().__init__(data, instance=self.Meta.model(project=project), **options)

    @classmethod
    def describe(cls, entry: Any) -> str:
        subject = (entry.model or "All models") + (f" at {entry.provider}" if entry.provider else "")
        since = f", from {entry.starts_on}" if getattr(entry, "starts_on", None) else ""
        return f"{subject}: {cls.terms(entry)}{since}"

    @classmethod
    def terms(cls, entry: Any) -> str:
        raise NotImplementedError

    @classmethod
    def subject(cls, entry: Any) -> tuple[Any, ...]:
        """Entries with the same subject are for the same calls, so a new one replaces the old."""
        return entry.model.lower(), provider_name(entry.provider), getattr(entry, "starts_on", None)

    @classmethod
    def inherit(cls, entry: Any, replaced: Any) -> None:
        """Takes over what should outlast the replaced entry."""


class EstimateForm(OverrideForm):
    title = "Estimates"
    noun = "estimate"
    hint = "Each gives way by itself once the catalog has the model, or you add a rate."
    is_filled_in = False

    class Meta:
        model = Estimate
        fields = ["model", "provider"]

    def clean(self) -> None:
        if self.errors:
            return
        book = price_book(self.instance.project)
        model = book.model_named(self.cleaned_data["provider"], self.cleaned_data["model"])
        if model.estimate:  # a second click, which should come to the same entry
            self.cleaned_data.update(model=model.estimate.model, provider=model.estimate.provider)
            self.instance.priced_as = model.estimate.priced_as
            return
        if model.entry:
            raise forms.ValidationError(f"{model.family} already has a price.")
        self.instance.priced_as = book.offer(model)
        if not self.instance.priced_as:
            raise forms.ValidationError(f"No earlier model of the family of {model.family} has a price. Add a rate.")
        self.cleaned_data["model"] = model.family  # so that it also covers dated snapshots

    @classmethod
    def terms(cls, entry: Estimate) -> str:
        return f"priced as {entry.priced_as}"


class RateForm(OverrideForm):
    title = "Rates"
    noun = "rate"
    hint = "Dollars per million tokens. A blank read or write rate follows the model's usual ratios, if they are known."

    class Meta:
        model = CustomRate
        fields = ["model", "provider", "starts_on", *RATES]
        widgets = DATE

    @classmethod
    def terms(cls, entry: CustomRate) -> str:
        rates = {name: getattr(entry, name) for name in RATES}
        return ", ".join(f"{name.replace('_', ' ')} {exact(rate)}" for name, rate in rates.items() if rate is not None)


class AliasForm(OverrideForm):
    title = "Aliases"
    noun = "alias"
    hint = "For a Bedrock profile ARN or an Azure deployment: say which model is behind it."
    prefilled = "name"

    class Meta:
        model = Alias
        fields = ["name", "model", "provider"]

    def clean(self) -> None:
        if not self.errors:
            data = self.cleaned_data
            model = price_book(self.instance.project).model_named(data["provider"], data["model"])
            if model.rates(timezone.now(), 0, None, None) is None:
                self.add_error("model", "This model has no price either. Check its name and provider, or add a rate.")

    @classmethod
    def describe(cls, entry: Alias) -> str:
        return f"{entry.name} is {cls.terms(entry)}"

    @classmethod
    def terms(cls, entry: Alias) -> str:
        return entry.model + (f" at {entry.provider}" if entry.provider else "")

    @classmethod
    def subject(cls, entry: Alias) -> tuple[Any, ...]:
        return (entry.name.lower(),)


class DiscountForm(OverrideForm):
    title = "Discounts"
    noun = "discount"
    hint = "Leave the model and provider blank for all calls. Discounts do not stack: the most specific applies."

    class Meta:
        model = Discount
        fields = ["percent", "model", "provider", "starts_on"]
        widgets = DATE

    @classmethod
    def terms(cls, entry: Discount) -> str:
        return f"{entry.percent.normalize():f}% off"


class CacheForm(OverrideForm):
    title = "TTLs and minimums"
    noun = "cache setting"
    hint = "The TTL applies to writes that state none. For an automatic cache it is the typical life."

    class Meta:
        model = CacheSetting
        fields = ["model", "provider", "ttl_minutes", "minimum"]

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["ttl_minutes"] is None and self.cleaned_data["minimum"] is None:
            self.add_error("ttl_minutes", "Give a TTL, a minimum, or both.")

    @classmethod
    def terms(cls, entry: CacheSetting) -> str:
        terms = []
        if entry.ttl_minutes:
            terms.append(f"TTL {entry.ttl_minutes:,} min")
        if entry.minimum is not None:
            terms.append(f"minimum {entry.minimum:,} tokens")
        return ", ".join(terms)

    @classmethod
    def inherit(cls, entry: CacheSetting, replaced: CacheSetting) -> None:
        """Giving only a TTL leaves the minimum as it was, and the other way round."""
        if entry.ttl_minutes is None:
            entry.ttl_minutes = replaced.ttl_minutes
        if entry.minimum is None:
            entry.minimum = replaced.minimum


FORMS: dict[str, type[OverrideForm]] = {
    "rate": RateForm,
    "alias": AliasForm,
    "estimate": EstimateForm,
    "discount": DiscountForm,
    "cache": CacheForm,
}
