"""Takes the measures in order, and prints each as a row of a Markdown table."""

import os
from pathlib import Path

from django.db import connection

from bench import history, idle, ingest, rig, traffic
from ingest.models import StoredCall
from projects.models import ApiKey, Project


def row(name: str, value: float, unit: str, baseline: float | None = None) -> None:
    def shown(number: float) -> str:
        return f"{number:,.{0 if number >= 20 else 1}f} {unit}"

    against = f"{shown(baseline)} | {value / baseline:.2f}×" if baseline else " | "
    print(f"| {name} | {shown(value)} | {against} |", flush=True)


def run(folder: Path, sizes: tuple[int, int], logs: Path | None, parts: tuple[str, ...]) -> None:
    print(f"{os.cpu_count()} cores, PostgreSQL {connection.pg_version // 10_000}\n")  # type: ignore[attr-defined]
    print("| Measure | Result | Baseline | Ratio |\n|---|--:|--:|--:|")
    copy = ingest.copy_rate()
    if "idle" in parts:
        for name in ("First", "Warm"):
            seconds, memory = idle.start_and_rest(folder / "idle")
            row(f"{name} start, with the demo", seconds, "s")
            row(f"Idle after a {name.lower()} start, PSS", memory, "MB")
    if "ingest" in parts:
        on_a_young_database(copy, logs)
    if "history" in parts:
        small = with_a_year(sizes[0], copy, {})
        with_a_year(sizes[1], copy, small)
    if "live" in parts:
        with rig.running("web", "worker", "beat") as server:
            for late, name in ((False, "in time order"), (True, "up to 14 s late")):
                seconds = ingest.visible_after(server.port, Project.named(name), late)
                row(f"POST to visible at 1,000 calls/s, {name}, p95", seconds, "s")


def on_a_young_database(copy: float, logs: Path | None) -> None:
    if logs:
        importing, parsing = ingest.import_seconds(logs)
        row("Importing the logs, against `json.loads`", importing * 1000, "ms", parsing * 1000)
    project, bare = Project.named("ingest"), ingest.bare_view_rate()
    with rig.running("web", "worker", "beat") as server:
        for earlier in Project.objects.all():
            rig.settle(earlier)
        single = ingest.single_rate(server.port, "/api/v1/usage", ApiKey.issue(project, "write"))
        row("Single records, against a bare view", single, "/s", bare)
        row("Batches of 1,000, against COPY", ingest.batch_rate(server.port, project), "/s", copy)
        row("OTLP, 500 spans, against COPY", ingest.batch_rate(server.port, project, otlp=True), "/s", copy)


def with_a_year(size: int, copy: float, smaller: dict[str, float]) -> dict[str, float]:
    """Each measure that has no baseline of its own is set against the smaller year's."""
    found: dict[str, float] = {}

    def note(name: str, value: float, unit: str, baseline: float | None = None) -> None:
        found[name] = value
        row(f"{size:,} calls: {name}", value, unit, baseline or smaller.get(name))

    before = history.table_sizes()
    project = history.load(f"{size} calls", size)
    note("first analysis, against COPY", history.analysis_rate(project, workers=1)[0], "/s", copy)
    calls = StoredCall.objects.filter(project=project).count()
    grown = {name: (after - before[name]) / calls for name, after in history.table_sizes().items()}
    note("disk per call", sum(grown.values()), "B")
    for name in (name for name, size in grown.items() if size >= 2):
        note(f"of which `{name}`", grown[name], "B")

    pages, replay = history.page_seconds(project)
    for name, seconds in pages.items():
        note(name, seconds * 1000, "ms")
    note("the advisor's replay of 30 days", replay, "s")
    for app, kind in ((traffic.APPS[0], "in a conversation"), (traffic.WITHOUT_CONVERSATIONS, "with no conversation")):
        for late in (False, True):
            note(
                f"one {'late' if late else 'new'} call {kind}", history.seconds_to_add(project, app, late) * 1000, "ms"
            )

    for workers in (1, 2):
        history.change_prices(project)
        rate, memory = history.analysis_rate(project, workers)
        note(f"repricing with {workers} worker(s), against COPY", rate, "/s", copy)
        if workers == 1:
            note("that worker's peak memory", memory, "MB")
    with rig.running("web", "worker", "beat") as server:
        note("batches of 1,000", ingest.batch_rate(server.port, project), "/s")
    return found
