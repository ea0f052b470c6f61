"""The rates in use, and the project's own estimates, rates, discounts, aliases and cache settings."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.totals import Totals
from dashboard.pages import price_changes
from dashboard.pages.frame import project_page, show
from dashboard.pages.price_forms import FORMS, OverrideForm
from dashboard.scope import Scope
from dashboard.templatetags.figures import exact
from pricing.book import Model, PriceBook
from pricing.loading import price_book
from pricing.models import Estimate
from pricing.rates import RATE_PLACES, SEARCH_CONTEXTS, Rates
from stats.query import Query
from stats.selection import Selection

# Each offer takes many look-ups in the catalog.
MOST_OFFERS = 50


@dataclass
class ModelRow:
    name: str
    provider: str
    totals: Totals
    rates: Rates | None
    model: Model
    # The earlier model whose rates could stand in for this one's.
    offer: str | None = None
    offered_rates: Rates | None = None

    @property
    def writes(self) -> list[tuple[str, Any, Any]]:
        rates = self.rates
        return [(ttl, rate, rates.break_even(ttl)) for ttl, rate in rates.writes.items()] if rates else []

    @property
    def fees(self) -> list[str]:
        """For each 1,000, as providers list them."""
        if self.rates is None:
            return []
        fees = []
        if self.rates.per_search:
            fees.append(f"{exact(self.rates.per_search * 1000)} per 1,000 web searches")
        by_size = {size: exact(fee * 1000) for size, fee in self.rates.per_request.items()}
        if len(set(by_size.values())) == 1:
            fees.append(f"{by_size[SEARCH_CONTEXTS[0]]} per 1,000 requests")
        elif by_size:
            fees.append(f"{' / '.join(by_size.values())} per 1,000 requests, for {' / '.join(by_size)} search context")
        return fees


def decimals_for(rates: list[Decimal | None]) -> int:
    """Enough for every rate of a column in full."""
    needed = [2]
    for rate in filter(None, rates):
        digits = f"{rate.normalize():f}".partition(".")[2]
        needed.append(len(digits))
    return min(max(needed), RATE_PLACES)


def column_decimals(rows: list[ModelRow]) -> dict[str, int]:
    priced = [row.rates for row in rows if row.rates]
    writes: list[Decimal | None] = []
    for rates in priced:
        writes += rates.writes.values()
    return {
        "input": decimals_for([rates.input for rates in priced]),
        "read": decimals_for([rates.read for rates in priced]),
        "write": decimals_for(writes),
        "output": decimals_for([rates.output for rates in priced]),
    }


def models_in_use(scope: Scope, book: PriceBook) -> list[ModelRow]:
    """Unpriced models first, by their token volume."""
    project = scope.selection.project
    rows = []
    for (provider, name), totals in Query(Selection.whole(project), ("provider", "model")).run().items():
        model = book.model_named(provider, name, reports_writes=totals.write > 0)
        rows.append(ModelRow(name, provider or "", totals, model.rates(scope.now, 0, None, None), model))
    return sorted(rows, key=lambda row: (not row.totals.unpriced_calls, -row.totals.prompt - row.totals.output))


def add_offers(rows: list[ModelRow], scope: Scope, book: PriceBook) -> None:
    for row in [row for row in rows if row.rates is None][:MOST_OFFERS]:
        row.offer = book.offer(row.model)
        if row.offer:
            estimate = Estimate(provider=row.provider, model=row.model.family, priced_as=row.offer)
            with_estimate = replace(book, estimates=[estimate], models={})
            row.offered_rates = with_estimate.model_named(row.provider, row.name).rates(scope.now, 0, None, None)


def entries_of(form: type[OverrideForm], scope: Scope, rows: list[ModelRow]) -> list[tuple[int, str]]:
    estimates_in_use = [row.model.estimate for row in rows if row.rates and row.rates.is_estimate]
    entries = []
    for entry in form.Meta.model.objects.filter(project=scope.selection.project):
        has_given_way = isinstance(entry, Estimate) and entry not in estimates_in_use
        entries.append((entry.pk, form.describe(entry) + (" (no longer in use)" if has_given_way else "")))
    return entries


def page(request: HttpRequest, scope: Scope, failed: dict[str, "forms.ModelForm[Any]"]) -> HttpResponse:
    project = scope.selection.project
    book = price_book(project)
    rows = models_in_use(scope, book)
    add_offers(rows, scope, book)
    wanted = request.GET.get("for", "")
    sections = [
        {
            "kind": kind,
            "form": failed.get(kind) or form(project, auto_id=f"{kind}_%s", initial={form.prefilled: wanted}),
            "open": kind in failed or request.GET.get("add") == kind,
            "entries": entries_of(form, scope, rows),
        }
        for kind, form in FORMS.items()
    ]
    context = {
        "rows": rows,
        "decimals": column_decimals(rows),
        "unpriced": sum(bool(row.totals.unpriced_calls) for row in rows),
        "estimated": sum(bool(row.rates and row.rates.is_estimate) for row in rows),
        "sections": sections,
        "catalog": book.catalog.label,
    }
    return show(request, scope, "prices", context, status=400 if failed else 200)


@project_page
def prices(request: HttpRequest, scope: Scope) -> HttpResponse:
    return page(request, scope, {})


def form_for(kind: str) -> type[OverrideForm]:
    if kind not in FORMS:
        raise Http404
    return FORMS[kind]


def announce(request: HttpRequest, scope: Scope, form: OverrideForm, saved: price_changes.Saved) -> None:
    described = form.describe(saved.entry)
    if saved.before is None:
        news = f"Added the {form.noun} “{described}”."
    elif saved.before is saved.entry:
        news = f"The {form.noun} “{described}” is already saved."
    else:
        news = f"Changed the {form.noun} to “{described}”. Before: {form.terms(saved.before)}."
    rows = models_in_use(scope, price_book(scope.selection.project))
    if any(saved.entry in row.model.overrides for row in rows):
        messages.success(request, f"{news} It applies to history too.")
    else:
        messages.warning(request, f"{news} It matches no call so far. Check the model's and provider's spelling.")


@project_page
def add(request: HttpRequest, scope: Scope, kind: str) -> HttpResponse:
    form_class = form_for(kind)
    if request.method != "POST":  # an error leaves the browser at this address
        return redirect(scope.url("prices", add=kind) + f"#{kind}")
    form = form_class(scope.selection.project, request.POST, auto_id=f"{kind}_%s")
    if form.is_valid():
        announce(request, scope, form, price_changes.save(form))
    elif form.is_filled_in:
        return page(request, scope, {kind: form})
    else:
        messages.warning(request, " ".join(str(error) for errors in form.errors.values() for error in errors))
    return redirect(scope.url("prices"))


@project_page
def remove(request: HttpRequest, scope: Scope, kind: str, pk: int) -> HttpResponse:
    form = form_for(kind)
    if request.method != "POST":
        return redirect(scope.url("prices"))
    if entry := price_changes.remove(form, scope.selection.project, pk):
        messages.success(request, f"Removed the {form.noun} “{form.describe(entry)}”. History is repriced without it.")
    else:
        messages.success(request, f"That {form.noun} is already removed.")
    return redirect(scope.url("prices"))
