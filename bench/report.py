"""Takes the measures in order, and prints each as a row of a Markdown table."""

import os
from pathlib import Path
from statistics import median

from django.db import connection

from bench import grouping, history, idle, ingest, monthly_report, rig, shipping, traffic
from ingest.models import StoredCall
from projects.models import ApiKey, Project

SLOWEST = 3


def row(name: str, value: float, unit: str, baseline: float | None = None) -> None:
    def shown(number: float) -> str:
        return f"{number:,.{0 if number >= 20 else 1}f} {unit}"

    against = f"{shown(baseline)} | {value / baseline:.2f}×" if baseline else " | "
    print(f"| {name} | {shown(value)} | {against} |", flush=True)


def run(folder: Path, sizes: list[int], logs: Path | None, parts: tuple[str, ...]) -> None:
    print(f"{os.cpu_count()} cores, PostgreSQL {connection.pg_version // 10_000}\n")  # type: ignore[attr-defined]
    print("| Measure | Result | Baseline | Ratio |\n|---|--:|--:|--:|")
    if "idle" in parts:
        for name in ("First", "Warm"):
            seconds, memory = idle.start_and_rest(folder / "idle")
            row(f"{name} start, with the demo", seconds, "s")
            row(f"Idle after a {name.lower()} start, PSS", memory, "MB")
    if "first-minute" in parts:
        for count in (9000, 30_000):
            without, with_statistics = history.first_minute_seconds(count)
            row(f"Replay of {count:,} calls with no planner statistics, against with", without, "s", with_statistics)
    if "history" in parts:
        for size in sizes:
            with_a_year(size)
    if "busy-month" in parts:
        groupings(grouping.busy_month(sizes[0]), f"{sizes[0]:,} calls in a month", rounds=1)
    if "ingest" in parts:
        taking_calls_in(logs)
    if "twins" in parts:
        singles, batches = ingest.rates_with_no_worker("cachemeter.wsgi")
        slow_singles, slow_batches = ingest.rates_with_no_worker("bench.without_twins")
        row("Single records with no worker, against the same without `ingest/single.py`", singles, "/s", slow_singles)
        row("Batches with no worker, against the same without `ingest/quick_reader.py`", batches, "/s", slow_batches)
    if "live" in parts:
        with rig.running("web", "worker", "beat") as server:
            for late, name in ((False, "in time order"), (True, "up to 14 s late")):
                seconds = ingest.visible_after(server.port, Project.named(name), late)
                row(f"POST to visible at 1,000 calls/s, {name}, p95", seconds, "s")
    if "report" in parts:
        many = monthly_report.pdf_seconds(monthly_report.MANY_VALUES)
        few = monthly_report.pdf_seconds(monthly_report.FEW_VALUES)
        row("A month's PDF with 10,000 tag values, against 10", many.elapsed, "s", few.elapsed)
        row("The same in CPU time", many.cpu, "s", few.cpu)
    if "shipping" in parts and logs:
        reading = shipping.reading_seconds(folder / "shipping", logs)
        peer = reading.pop("kvleak")
        for name, seconds in reading.items():
            row(f"The shipper's reading of the logs, {name}, against `kvleak audit`", seconds * 1000, "ms", peer * 1000)


def taking_calls_in(logs: Path | None) -> None:
    if logs:
        importing, parsing = ingest.import_seconds(logs)
        row("Importing the logs, against `json.loads`", importing * 1000, "ms", parsing * 1000)
    project, bare, copy = Project.named("ingest"), ingest.bare_view_rate(), ingest.copy_rate()
    with rig.running("web", "worker", "beat") as server:
        for earlier in Project.objects.all():
            rig.settle(earlier)
        single = ingest.single_rate(server.port, "/api/v1/usage", ApiKey.issue(project, "write"))
        row("Single records, against a bare view", single, "/s", bare)
        rig.settle(project)
        row("Batches of 1,000, against COPY", ingest.batch_rate(server.port, project), "/s", copy)
        row("OTLP, 500 spans, against COPY", ingest.batch_rate(server.port, project, otlp=True), "/s", copy)


def groupings(project: Project, title: str, rounds: int = grouping.ROUNDS) -> None:
    calls, users, plain_sum = grouping.calls_users_and_plain_sum(project)
    title = f"{title}: {calls:,} calls of {users:,} users in 30 days"
    times = grouping.seconds_by_pair(project, rounds)
    row(
        f"{title}, median of {len(times)} two-way groupings, against a plain sum",
        median(times.values()) * 1000,
        "ms",
        plain_sum * 1000,
    )
    for pair in sorted(times, key=times.__getitem__, reverse=True)[:SLOWEST]:
        row(f"{title}, by {pair}", times[pair] * 1000, "ms", plain_sum * 1000)
    row(f"{title}, the Explore page by user and team", grouping.page_seconds(project) * 1000, "ms", plain_sum * 1000)


def with_a_year(size: int) -> None:
    def note(name: str, value: float, unit: str, baseline: float | None = None) -> None:
        row(f"{size:,} calls: {name}", value, unit, baseline)

    copy, before = ingest.copy_rate(), history.table_sizes()
    project = Project.named(f"{size} calls")
    rate = history.stored_and_charted_rate(project, size)
    copy = (copy + ingest.copy_rate()) / 2  # before and after, since a shared machine's speed drifts
    note("stored and charted, against COPY", rate, "/s", copy)
    calls = StoredCall.objects.filter(project=project).count()
    grown = {name: (after - before[name]) / calls for name, after in history.table_sizes().items()}
    note("disk per call", sum(grown.values()), "B")
    for name, share in grown.items():
        if share >= 2:
            note(f"of which `{name}`", share, "B")

    for name, variants in history.page_seconds(project).items():
        shown = ", ".join(f"{variant.lower()} {seconds * 1000:.0f}" for variant, seconds in variants.items())
        note(f"{name} ({shown}), slowest", max(variants.values()) * 1000, "ms")
    groupings(project, f"{size:,} calls")
    note("the advisor for 30 days from cold, with a sample", history.cold_advisor_seconds(project), "s")
    note("the advisor's replay of 30 days", history.replay_seconds(project), "s")
    for app, kind in ((traffic.APPS[0], "in a conversation"), (traffic.WITHOUT_CONVERSATIONS, "with no conversation")):
        note(f"one new call {kind}", history.seconds_to_add(project, app, late=False) * 1000, "ms")
        note(f"one late call {kind}", history.seconds_to_add(project, app, late=True) * 1000, "ms")

    history.change_prices(project)
    rate, memory = history.analysis_rate(project, workers=1)
    note("repricing with one worker, against COPY", rate, "/s", copy)
    note("that worker's peak memory", memory, "MB")
    history.change_prices(project)
    note("repricing with two workers, against COPY", history.analysis_rate(project, workers=2)[0], "/s", copy)
