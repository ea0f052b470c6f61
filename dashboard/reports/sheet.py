"""A report's document in words and rounded figures, for the page and the PDF alike."""

import calendar
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import ROUND_FLOOR, Decimal
from itertools import zip_longest
from typing import Any

from django.template.defaultfilters import pluralize

from analysis.outcomes.kinds import LOST
from dashboard.advisor.wording import NO_FINDINGS
from dashboard.changes.bars import Bar, with_sign
from dashboard.changes.wording import LABELS
from dashboard.glossary import GLOSSARY
from dashboard.reports.document import Document
from dashboard.templatetags.figures import CENT, Change, cents, change, compact, exact, percent, to_cents, whole
from pricing.rates import ESTIMATE

AMOUNTS = ("cost_usd", "savings_usd", "lost_usd")
MOST_ROWS = 200
EXTRA_COLUMNS = ("Hit rate", "Calls", "Source", "First used")
# Where a tag can be chosen for chargeback, this chooses users. "user" may be a tag.
USERS = "(user)"


def shares(amounts: list[Decimal]) -> list[Decimal]:
    """Rounds to cents so that the parts still add up: spare cents go to the largest remainders."""
    rounded = [amount.quantize(CENT, ROUND_FLOOR) for amount in amounts]
    spare = int((to_cents(sum(amounts, Decimal(0))) - sum(rounded)) / CENT)
    for index in sorted(range(len(amounts)), key=lambda index: rounded[index] - amounts[index])[:spare]:
        rounded[index] += CENT
    return rounded


def is_unpriced(row: Document) -> bool:
    return bool(row["unpriced_calls"]) and not Decimal(row["cost_usd"])


@dataclass
class Table:
    title: str
    head: list[str]
    rows: list[list[str]]
    total: list[str] | None = None
    note: str = ""
    # How many of the first columns hold words. The rest hold figures.
    text_columns: int = 1
    # In the table by user: each row's, or None where it is not one user's.
    users: list[str | None] = field(default_factory=list)

    @property
    def rows_with_users(self) -> list[tuple[list[str], str | None]]:
        return list(zip_longest(self.rows, self.users))

    @property
    def extra_columns(self) -> list[int]:
        """Those that a phone leaves out, counted from 1."""
        return [number for number, name in enumerate(self.head, 1) if name in EXTRA_COLUMNS]


@dataclass
class Sheet:
    document: Document
    chosen_tag: str | None = None

    def usd(self, name: str) -> Decimal:
        return Decimal(self.document[name])

    @property
    def is_unpriced(self) -> bool:
        return is_unpriced(self.document)

    def shown(self, amount: Decimal) -> str:
        return "unpriced" if self.is_unpriced else cents(amount)

    @property
    def first_day(self) -> date:
        return date.fromisoformat(self.document["month"] + "-01")

    @property
    def title(self) -> str:
        return f"{self.first_day:%B %Y}{'' if self.document['complete'] else ', to date'}"

    @property
    def file_name(self) -> str:
        return f"cachemeter-{self.document['month']}"

    @property
    def chargebacks(self) -> dict[str, str]:
        """What can be charged back by, and its name. Reports from earlier releases have no users."""
        choices = {tag: "tag user" if tag.lower() == "user" else tag for tag in sorted(self.document["by_tag"])}
        if self.document.get("by_user"):
            choices.setdefault(USERS, "user")
        return choices

    @property
    def tag(self) -> str | None:
        return self.chosen_tag if self.chosen_tag in self.chargebacks else next(iter(self.chargebacks), None)

    @property
    def chargeback_name(self) -> str | None:
        return self.tag and self.chargebacks[self.tag]

    @property
    def status(self) -> str:
        document, made = self.document, datetime.fromisoformat(self.document["as_of"])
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
        sentences = [
            f"{document['calls']:,} model call{pluralize(document['calls'])} cost {cents(self.usd('cost_usd'))}, "
            f"against {cents(self.usd('uncached_cost_usd'))} without caching."
        ]
        if self.causes:
            sentences.append(f"Misses lost {cents(self.usd('lost_usd'))}, chiefly to {GLOSSARY[self.causes[0]].blame}.")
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
    def causes(self) -> list[str]:
        outcomes = self.document["outcomes"]
        return sorted(
            (cause for cause in LOST if cause in outcomes), key=lambda cause: -Decimal(outcomes[cause]["lost_usd"])
        )

    @property
    def tiles(self) -> list[dict[str, str]]:
        document, before = self.document, self.document["previous"]
        previous = calendar.month_abbr[int(before["name"][5:])]
        against = f"vs {previous}" if document["complete"] else f"vs {previous} to the same day"

        def tile(label: str, value: str, delta: Change | None) -> dict[str, str]:
            text = f"{delta.text} {against}" if delta and before["calls"] else f"No calls in {previous}"
            return {"label": label, "value": value, "change": text}

        def amount(label: str, name: str, better: str) -> dict[str, str]:
            if self.is_unpriced:
                return {"label": label, "value": "Unpriced", "change": "No known price"}
            if is_unpriced(before):
                return {"label": label, "value": cents(self.usd(name)), "change": f"Unpriced in {previous}"}
            return tile(label, cents(self.usd(name)), change(self.usd(name), Decimal(before[name]), better, "usd"))

        rate = document["hit_rate"]
        return [
            amount("Cost", "cost_usd", better="down"),
            amount("Without caching", "uncached_cost_usd", better="down"),
            amount("Net savings", "savings_usd", better="up"),
            tile("Hit rate", percent(rate), change(rate, before["hit_rate"], "up", "points")),
        ]

    @property
    def days(self) -> list[dict[str, Any]]:
        found = {int(day["name"][8:]): day for day in self.document["days"]}
        return [
            {
                "day": number,
                "cost": float(found[number]["cost_usd"]) if number in found else None,
                "uncached": float(found[number]["uncached_cost_usd"]) if number in found else None,
            }
            for number in range(1, calendar.monthrange(self.first_day.year, self.first_day.month)[1] + 1)
        ]

    @property
    def changes(self) -> dict[str, Any] | None:
        """None in reports from earlier releases, and where the month before has no cost to compare with."""
        changes = self.document.get("changes")
        if not changes or not Decimal(changes["previous_usd"]):
            return None
        before, after = (to_cents(Decimal(changes[name])) for name in ("previous_usd", "current_usd"))
        amounts = shares([Decimal(changes["effects"][effect]) for effect in LABELS])
        # The two costs are rounded on their own, which may leave a cent over.
        amounts[amounts.index(max(amounts, key=abs))] += after - before - sum(amounts)
        earlier = calendar.month_abbr[int(self.document["previous"]["name"][5:])]
        bars = [Bar(earlier if self.document["complete"] else f"{earlier} to date", before)]
        bars += [Bar(label, amount) for label, amount in zip(LABELS.values(), amounts, strict=True)]
        bars.append(Bar(f"{self.first_day:%b}", after))
        return {"sentence": changes["sentence"], "note": " ".join(changes["caveats"]), "bars": bars}

    @property
    def waterfall(self) -> list[dict[str, Any]]:
        """The bars of `changes`, each from its start to its end, for the PDF to draw."""
        if not self.changes:
            return []
        before, *steps, after = self.changes["bars"]
        drawn = [{"name": before.name, "amount": cents(before.usd), "start": 0, "end": float(before.usd)}]
        for step in steps:
            start = drawn[-1]["end"]
            end = start + float(step.usd)
            drawn.append({"name": step.name, "amount": with_sign(step.usd, 2), "start": start, "end": end})
        return [*drawn, {"name": after.name, "amount": cents(after.usd), "start": 0, "end": float(after.usd)}]

    @property
    def origins(self) -> Table:
        discount, premium = shares([self.usd("read_discount_usd"), -self.usd("write_premium_usd")])
        rows = [["Discount on reads", self.shown(discount)], ["Premium on writes", self.shown(premium)]]
        return Table(
            "Where savings came from", ["Part", "Amount"], rows, ["Net savings", self.shown(self.usd("savings_usd"))]
        )

    @property
    def losses(self) -> Table:
        found = [self.document["outcomes"][cause] for cause in self.causes]
        amounts = shares([Decimal(entry["lost_usd"]) for entry in found])
        rows = [
            [GLOSSARY[cause].label, whole(entry["calls"]), self.shown(amount)]
            for cause, entry, amount in zip(self.causes, found, amounts, strict=True)
        ]
        total = ["Total", whole(sum(entry["calls"] for entry in found)), self.shown(self.usd("lost_usd"))]
        return Table("Lost to misses", ["Cause", "Calls", "Lost"], rows, total)

    @property
    def breakdowns(self) -> list[Table]:
        tables = [self.breakdown("app", self.document["by_app"]), self.breakdown("model", self.document["by_model"])]
        if self.tag in self.document["by_tag"]:
            tables.append(self.breakdown(self.chargeback_name or "", self.document["by_tag"][self.tag]))
        elif self.tag:
            entries = self.document["by_user"]
            tables.append(self.breakdown("user", entries))
            tables[-1].users = [entry["user"] for entry in entries[:MOST_ROWS]]
        return tables

    def breakdown(self, name: str, entries: list[Document]) -> Table:
        columns = [shares([Decimal(entry[amount]) for entry in entries]) for amount in AMOUNTS]
        rows = []
        for entry, *amounts in zip(entries, *columns, strict=True):
            shown = ["unpriced" if is_unpriced(entry) else cents(amount) for amount in amounts]
            rows.append([entry["name"], whole(entry["calls"]), percent(entry["hit_rate"]), *shown])
        if rest := entries[MOST_ROWS:]:
            amounts = [cents(sum(column[MOST_ROWS:], Decimal(0))) for column in columns]
            rows[MOST_ROWS:] = [["(the rest)", whole(sum(entry["calls"] for entry in rest)), "", *amounts]]
        total = ["Total", whole(self.document["calls"]), percent(self.document["hit_rate"])]
        total += [self.shown(self.usd(amount)) for amount in AMOUNTS]
        return Table(f"By {name}", [name.capitalize(), "Calls", "Hit rate", "Cost", "Saved", "Lost"], rows, total)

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
        def rate(value: str | None) -> str:
            return exact(None if value is None else Decimal(value))

        rates = [
            [
                *(entry["model"], entry["source"], entry["from"], rate(entry["input"]), rate(entry["read"])),
                "\n".join(f"{ttl} {rate(value)}" for ttl, value in sorted(entry["write"].items())) or "as input",
                rate(entry["output"]),
            ]
            for entry in self.document["rates"][:MOST_ROWS]
        ]
        note = "Standard rates per million tokens. Other tiers, regions and long prompts have their own."
        head = ["Model", "Source", "First used", "Input", "Read", "Write", "Output"]
        unpriced = [
            [entry["name"], whole(entry["unpriced_calls"]), compact(sum(entry["tokens"].values()))]
            for entry in self.document["unpriced"][:MOST_ROWS]
        ]
        tables = [
            Table("Rates used", head, rates, note=note, text_columns=2),
            Table("Left out, for want of a price", ["Model", "Unpriced calls", "The model's tokens"], unpriced),
        ]
        return [table for table in tables if table.rows]
