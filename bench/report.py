"""Takes the measures in order, and prints each as a row of a Markdown table."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from django.db import connection
from msgspec.structs import replace

from bench import filling, grouping, history, idle, ingest, monthly_report, rebuilding, rig, shipping
from bench.results import Figure, Results, show
from projects.models import ApiKey, Project

Measure = Callable[[], Iterable[Figure]]


def run(folder: Path, sizes: list[int], logs: Path | None, parts: tuple[str, ...]) -> None:
    print(f"{os.cpu_count()} cores, PostgreSQL {connection.pg_version // 10_000}\n")  # type: ignore[attr-defined]
    print("| Measure | Result | Baseline | Ratio |\n|---|--:|--:|--:|")
    results = Results(folder / "results.json")

    def take(part: str, title: str, measure: Measure) -> None:
        if part in parts:
            show(title, results.figures(title, measure))

    take("idle", "At rest", partial(at_rest, folder / "idle"))
    take("first-minute", "With no planner statistics", first_minute)
    if "history" in parts:
        years(results, sizes)
    take("busy-month", "A busy month", lambda: grouping.figures(grouping.busy_month(sizes[0])))
    take("live", "Live, in time order", partial(live, late=False))
    take("live", "Live, up to 14 s late", partial(live, late=True))
    take("ingest", "Taking calls in", taking_calls_in)
    take("twins", "The shortcuts, with no worker", shortcuts)
    take("report", "A month's PDF", pdf)
    if logs:
        take("ingest", "Importing", partial(importing, logs))
        take("shipping", "The shipper", partial(shipper, folder / "shipping", logs))


def years(results: Results, sizes: list[int]) -> None:
    """A second year's figures are shown against the first's, where they have no baseline of their own."""
    first: dict[tuple[str, str], float] = {}
    for size in sizes:
        project = Project.named(f"{size:,} calls")
        for step, measure in steps_of_a_year(results, project, size).items():
            title = f"{project.name}: {step}"
            shown = []
            for figure in results.figures(title, measure):
                shown.append(replace(figure, baseline=figure.baseline or first.get((step, figure.name))))
                first.setdefault((step, figure.name), figure.value)
            show(title, shown)


def steps_of_a_year(results: Results, project: Project, size: int) -> dict[str, Measure]:
    return {
        "filling": partial(filling.fill, results, project, size),
        "pages": partial(history.pages, project),
        "Explore": partial(grouping.figures, project),
        "the advisor": partial(history.advisor, project),
        "one more call": partial(history.added_calls, project),
        "new prices": partial(rebuilding.repricing, project),
        "new rules, one worker": partial(rebuilding.analysing_again, project, workers=1),
        "new rules, two workers": partial(rebuilding.analysing_again, project, workers=2),
    }


def at_rest(home: Path) -> Iterator[Figure]:
    for name in ("First", "Warm"):
        seconds, memory = idle.start_and_rest(home)
        yield Figure(f"{name} start, with the demo", seconds, "s")
        yield Figure(f"Idle after a {name.lower()} start, PSS", memory, "MB")


def first_minute() -> Iterator[Figure]:
    for count in (9000, 30_000):
        without, with_statistics = history.first_minute_seconds(count)
        yield Figure(f"Replay of {count:,} calls, against with them", without, "s", with_statistics)


def live(late: bool) -> Iterator[Figure]:
    project = Project.named(f"live {next(ingest.seeds)}")  # a run that was cut off leaves its project behind
    with rig.running("web", "worker", "beat") as server:
        yield Figure("POST to visible at 1,000 calls/s, p95", ingest.visible_after(server.port, project, late), "s")


def taking_calls_in() -> Iterator[Figure]:
    project, bare, copy = Project.named("ingest"), ingest.bare_view_rate(), ingest.copy_rate()
    with rig.running("web", "worker", "beat") as server:
        for earlier in Project.objects.all():
            rig.settle(earlier)
        single = ingest.single_rate(server.port, "/api/v1/usage", ApiKey.issue(project, "write"))
        yield Figure("Single records, against a bare view", single, "/s", bare)
        rig.settle(project)
        yield Figure("Batches of 1,000, against COPY", ingest.batch_rate(server.port, project), "/s", copy)
        yield Figure("OTLP, 500 spans, against COPY", ingest.batch_rate(server.port, project, otlp=True), "/s", copy)


def shortcuts() -> Iterator[Figure]:
    singles, batches = ingest.rates_with_no_worker("cachemeter.asgi")
    slow_singles, slow_batches = ingest.rates_with_no_worker("bench.without_twins")
    yield Figure("Single records, against the same without `ingest/single.py`", singles, "/s", slow_singles)
    yield Figure("Batches, against the same without `ingest/quick_reader.py`", batches, "/s", slow_batches)


def pdf() -> Iterator[Figure]:
    many = monthly_report.pdf_seconds(monthly_report.MANY_VALUES)
    few = monthly_report.pdf_seconds(monthly_report.FEW_VALUES)
    yield Figure("With 10,000 tag values, against 10", many.elapsed, "s", few.elapsed)
    yield Figure("The same in CPU time", many.cpu, "s", few.cpu)


def importing(logs: Path) -> Iterator[Figure]:
    whole, parsing = ingest.import_seconds(logs)
    yield Figure("Importing the logs, against `json.loads`", whole * 1000, "ms", parsing * 1000)


def shipper(folder: Path, logs: Path) -> Iterator[Figure]:
    reading = shipping.reading_seconds(folder, logs)
    peer = reading.pop("kvleak")
    for name, seconds in reading.items():
        yield Figure(f"Reading the logs, {name}, against `kvleak audit`", seconds * 1000, "ms", peer * 1000)
