"""What each step of the flow would save. Steps trim different parts of the prompt, and each part is
valued at what it costs once caching is in place, so nothing is counted twice."""

from dataclasses import dataclass, field
from decimal import Decimal

from analysis.advice.findings import Finding
from analysis.advice.months import Months
from analysis.outcomes.kinds import Outcome
from analysis.replay.results import ACTUAL, AppReplay, Replay
from analysis.totals import Summary
from pricing.cost import ZERO

DONE, PARTLY, TO_DO, DISMISSED = "done", "partly", "to_do", "dismissed"
# Each trimming step: the part of the prompt that it shortens, and by what percent unless the user says.
TRIMS = {
    "slim_system_prompt": ("system", 20),
    "lazy_tools": ("tools", 60),
    "memory_retrieval": ("memory", 70),
    "history_compression": ("history", 80),
}
# A part this small, in the average call, has been trimmed enough.
SMALL_PART = 1000
# The share of calls below which nothing is left to do.
LITTLE = Decimal("0.05")


@dataclass
class Step:
    key: str
    # As the data shows it.
    found: str
    monthly_saving_usd: Decimal = ZERO
    mark: str = ""
    reduction: int | None = None
    # For a trimming step: the part's mean size in each app where it is known.
    tokens: dict[str, int] = field(default_factory=dict)
    monthly_overhead_usd: Decimal = ZERO
    by_app: dict[str, Decimal] = field(default_factory=dict)

    def add(self, app: str, monthly_usd: Decimal) -> None:
        self.monthly_saving_usd += monthly_usd
        self.by_app[app] = self.by_app.get(app, ZERO) + monthly_usd

    @property
    def status(self) -> str:
        return self.mark or self.found


def caching(summary: Summary, findings: list[Finding]) -> Step:
    """Its saving is that of all the findings."""
    step = Step("prompt_caching", TO_DO)
    for finding in findings:
        step.add(finding.app, finding.monthly.usd)
    if summary.total.read:
        step.found = PARTLY if findings else DONE
    return step


def monitoring(summary: Summary) -> Step:
    total = summary.total
    blind = total.unpriced_calls + summary.of(Outcome.UNKNOWN).calls
    status = DONE if blind <= total.calls * LITTLE else PARTLY
    return Step("monitoring", status if total.calls else TO_DO)


def trim(
    key: str, summary: Summary, replay: Replay, months: Months, reduction: int | None, after_caching: bool
) -> Step:
    part, usual = TRIMS[key]
    step = Step(key, TO_DO, reduction=usual if reduction is None else reduction)
    share = Decimal(step.reduction or 0) / 100
    for name, app in replay.apps.items():
        if part not in app.part_tokens:
            continue
        if app.agent and part == "history":
            continue  # its findings already compact it
        step.tokens[name] = app.part_tokens[part] // app.calls
        part_usd = app.planned_usd(part) if after_caching else app.part_usd[part][ACTUAL]
        saving = share * part_usd
        overhead = compression_cost(app, share) if part == "history" else ZERO
        if saving > overhead:  # an app where it would lose money is left alone
            step.add(name, months.of(name).scale(saving - overhead))
            step.monthly_overhead_usd += months.of(name).scale(overhead)
    small = [tokens < SMALL_PART for tokens in step.tokens.values()]
    if small and all(small):
        step.found = DONE
    elif any(small) or (part == "history" and summary.of(Outcome.COMPACTED).calls):
        step.found = PARTLY
    return step


def compression_cost(app: AppReplay, share: Decimal) -> Decimal:
    return app.compression.reading_usd + (1 - share) * app.compression.at_full_length_usd
