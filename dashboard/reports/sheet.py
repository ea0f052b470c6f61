"""A report's document in words and rounded figures, for the page and the PDF alike. It reads nothing else."""

import calendar
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.template.defaultfilters import pluralize

from dashboard.advisor.wording import NO_FINDINGS
from dashboard.changes.bars import Bar
from dashboard.changes.wording import LABELS
from dashboard.glossary import GLOSSARY
from dashboard.reports import bill, chargeback, tables, tiles
from dashboard.reports.document import Document
from dashboard.reports.rounding import Amounts, shares
from dashboard.reports.rows import is_unpriced
from dashboard.reports.tables import Table
from dashboard.templatetags.figures import cents, plus_savings, to_cents
from pricing.rates import ESTIMATE


@dataclass
class Sheet:
    document: Document
    chosen_tag: str | None = None

    def usd(self, name: str) -> Decimal:
        return Decimal(self.document[name])

    @property
    def is_unpriced(self) -> bool:
        return is_unpriced(self.document)

    @property
    def made_at(self) -> datetime:
        return datetime.fromisoformat(self.document["as_of"])

    @property
    def first_day(self) -> date:
        return date.fromisoformat(self.document["month"] + "-01")

    @property
    def title(self) -> str:
        return f"{self.first_day:%B %Y}{'' if self.document['complete'] else ', to date'}"

    @property
    def file_name(self) -> str:
        """Each zone has revisions of its own."""
        month, zone, revision = self.document["month"], self.document["tz"], self.document["revision"]
        if not revision:
            return f"cachemeter-{month}"
        place = "" if zone == "UTC" else f"-{zone.replace('/', '-')}"
        return f"cachemeter-{month}{place}-revision-{revision}"

    @property
    def chargebacks(self) -> dict[str, str]:
        return chargeback.choices_in(self.document)

    @property
    def tag(self) -> str | None:
        return chargeback.chosen(self.chosen_tag, self.chargebacks)

    @property
    def chargeback_name(self) -> str | None:
        return self.tag and self.chargebacks[self.tag]

    @property
    def status(self) -> str:
        document, made = self.document, self.made_at
        state = f"Revision {document['revision']}, issued" if document["revision"] else "Not issued; figures as of"
        simulated = " The traffic is simulated." if document["simulated"] else ""
        return f"{state} {made.day} {made:%b %Y, %H:%M}. {document['tz']} days; US dollars.{simulated}"

    @property
    def headline(self) -> str:
        saved = self.usd("savings_usd")
        if not self.document["calls"]:
            return f"There were no calls in {self.title}."
        if self.is_unpriced:
            return f"The calls in {self.title} have no known price."
        outcome = f"saved {cents(saved)}" if saved >= 0 else f"cost {cents(-saved)} more than it saved"
        return f"Prompt caching {outcome} in {self.title}."

    @property
    def summary(self) -> str:
        document = self.document
        if self.is_unpriced:
            return f"{document['calls']:,} model call{pluralize(document['calls'], ' is,s are')} unpriced."
        amounts = Amounts.of_row(document).rounded()
        sentences = [
            f"{document['calls']:,} model call{pluralize(document['calls'])} cost {cents(amounts.cost)}, "
            f"against {cents(amounts.without_caching)} without caching."
        ]
        if causes := tables.causes_of_loss(document):
            sentences.append(f"Misses lost {cents(amounts.lost)}, chiefly to {GLOSSARY[causes[0]].blame}.")
        if projection := document["projection"]:
            cost, saved = (cents(Decimal(projection[name])) for name in ("cost_usd", "savings_usd"))
            sentences.append(f"At this pace the month will cost {cost} and save {saved}.")
        if unpriced := document["unpriced_calls"]:
            sentences.append(f"The amounts leave out calls with no known price: {unpriced:,}.")
        if estimated := sorted({rate["model"] for rate in document["rates"] if rate["source"].startswith(ESTIMATE)}):
            sentences.append(f"Amounts for {', '.join(estimated)} are estimates, at an earlier model's rates.")
        if unrated := document["no_read_rate_calls"]:
            sentences.append(f"Savings leave out calls with no known cache rate: {unrated:,}.")
        return " ".join(sentences)

    @property
    def tiles(self) -> list[dict[str, str]]:
        return tiles.of(self.document)

    @property
    def days(self) -> list[dict[str, Any]]:
        """Every day of the month. One without calls has no amounts."""
        length = calendar.monthrange(self.first_day.year, self.first_day.month)[1]
        days: list[dict[str, Any]] = [{"day": day, "cost": None, "uncached": None} for day in range(1, length + 1)]
        for entry in self.document["days"]:
            cost, saved, _ = Amounts.of_row(entry)
            days[int(entry["name"][8:]) - 1] |= {"cost": float(cost), "uncached": float(plus_savings(cost, saved))}
        return days

    @cached_property
    def changes(self) -> dict[str, Any] | None:
        """None in reports from earlier releases, and where the month before has no cost to compare with."""
        changes = self.document.get("changes")
        if not changes or not Decimal(changes["previous_usd"]):
            return None
        before, after = (to_cents(Decimal(changes[name])) for name in ("previous_usd", "current_usd"))
        amounts = shares([Decimal(changes["effects"][effect]) for effect in LABELS])
        # The two costs are rounded on their own, which may leave a cent over.
        amounts[amounts.index(max(amounts, key=abs))] += after - before - sum(amounts)
        earlier = tiles.previous_name(self.document)
        bars = [Bar(earlier if self.document["complete"] else f"{earlier} to date", before)]
        bars += [Bar(label, amount) for label, amount in zip(LABELS.values(), amounts, strict=True)]
        bars.append(Bar(f"{self.first_day:%b}", after))
        notes = [f"{tiles.PARTIAL}."] if tiles.follows_a_partial_month(self.document) else []
        return {"sentence": changes["sentence"], "note": " ".join(notes + changes["caveats"]), "bars": bars}

    @cached_property
    def reconciliation(self) -> dict[str, Any] | None:
        return bill.section(self.document)

    @property
    def origins(self) -> Table:
        return tables.origins(self.document)

    @property
    def losses(self) -> Table:
        return tables.losses(self.document)

    @property
    def breakdowns(self) -> list[Table]:
        document = self.document
        sections = [("app", document["by_app"]), ("model", document["by_model"])]
        if self.tag in document["by_tag"]:
            sections.append((self.chargeback_name or "", document["by_tag"][self.tag]))
        elif self.tag:
            sections.append(("user", document["by_user"]))
        return [tables.breakdown(document, name, entries) for name, entries in sections]

    @property
    def recommendations(self) -> list[dict[str, str]]:
        found = []
        for entry in self.document["recommendations"] or []:
            amount = f"{cents(Decimal(entry['monthly_saving_usd']))} a month"
            words = [entry["fix"]]
            for setting in entry.get("settings", ()):
                words.append(f"In {setting['file']}: {' '.join(setting['snippet'].split())}.")
            if entry.get("note"):
                words.append(entry["note"])
            entry = entry | {"fix": " ".join(words)}
            found.append(entry | {"amount": f"Up to {amount}" if entry.get("up_to") else amount})
        return found

    @property
    def no_recommendations(self) -> str:
        return "They are still being worked out." if self.document["recommendations"] is None else NO_FINDINGS

    @property
    def appendix(self) -> list[Table]:
        return tables.appendix(self.document)
