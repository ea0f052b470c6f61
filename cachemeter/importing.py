"""`cachemeter import`. It needs no database when it sends to a server, so models load only in `local`."""

import gzip
import io
import signal
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, available_timezones

import click
import httpx2
import msgspec
from tqdm import tqdm

from ingest import values
from ingest.call import Call, Stored
from ingest.files import is_candidate
from ingest.files.reading import Options
from ingest.importer import Importer, Score, Sink
from ingest.records import write_record

if TYPE_CHECKING:
    from projects.models import Project

WATCH_SECONDS = 2
ATTEMPTS = 4
TRY_AGAIN = (429, 502, 503, 504)


class ServerAway(click.ClickException):
    pass


def reading_options(app: str | None, date_order: str | None, tz: str) -> Options:
    if tz not in available_timezones():
        raise click.BadParameter(f"{tz!r} is not a time zone such as Europe/Berlin", param_hint="--tz")
    try:
        return Options(values.text(app, "--app"), date_order, ZoneInfo(tz))
    except values.Rejected as error:
        raise click.UsageError(str(error)) from error


def local(project: "Project") -> Sink:
    from ingest.store import store

    return partial(store, project.pk)


def remote(url: str, key: str) -> Sink:
    if not url.startswith(("http://", "https://")) or not key.isascii():
        raise click.UsageError("--url must start with http:// or https://, and --key must be an API key.")
    client = httpx2.Client(headers={"Authorization": f"Bearer {key.strip()}", "Content-Encoding": "gzip"}, timeout=120)
    address = url.rstrip("/").removesuffix("/api/v1/usage") + "/api/v1/usage"

    def send(calls: list[Call]) -> Stored:
        body = gzip.compress(msgspec.json.encode([write_record(call) for call in calls]), compresslevel=3)
        reply = post(client, address, body)
        try:
            answer = reply.json()
            if refused := answer.get("error"):
                raise click.ClickException(f"{address} answered {reply.status_code}: {str(refused)[:300]}")
            reasons = {entry["index"]: entry["error"] for entry in answer["rejected"]}
            return Stored(answer["accepted"], answer["duplicates"], reasons, answer.get("kept_app", 0))
        except (ValueError, KeyError, AttributeError):
            raise click.ClickException(f"{address} answered {reply.status_code}, not as Cachemeter does") from None

    return send


def post(client: httpx2.Client, address: str, body: bytes) -> httpx2.Response:
    """Every imported call has an id, so sending a batch again is safe."""
    for attempt in range(ATTEMPTS):
        time.sleep(attempt)
        try:
            reply = client.post(address, content=body)
            if reply.status_code not in TRY_AGAIN:
                return reply
            problem = f"it answered {reply.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = str(error)
    raise ServerAway(f"Cannot reach {address}: {problem}. It is safe to run the import again.")


class Metered(io.FileIO):
    def __init__(self, path: Path, bar: "tqdm[Any]") -> None:
        super().__init__(path)
        self.bar = bar

    def readinto(self, buffer: Any, /) -> int:
        self.bar.update(size := super().readinto(buffer) or 0)
        return size


def files_in(paths: tuple[Path, ...]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            # "._" files are the resource forks that macOS leaves on other disks.
            found = (file for file in path.rglob("*") if is_candidate(file.name) and not file.name.startswith("._"))
            yield from sorted(file for file in found if file.is_file())
        else:
            yield path


def stamp(path: Path) -> tuple[int, int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns


# For each file: its inode, size and time when it was last read, and the last line that was used.
Progress = dict[Path, tuple[tuple[int, int, int], int]]


def import_changes(paths: tuple[Path, ...], sink: Sink, options: Options, done: Progress) -> Score:
    importer = Importer(sink)
    stamps = {file: stamp(file) for file in files_in(paths)}
    changed = {file: now for file, now in stamps.items() if file not in done or done[file][0] != now}
    reached: Progress = {}
    total = sum(size for _, size, _ in changed.values())
    with tqdm(total=total, unit="B", unit_scale=True, desc="Importing", disable=bool(done) or None) as bar:
        for file, now in changed.items():
            before, line = done.get(file, (now, 0))
            grew = before[0] == now[0] and before[1] < now[1]
            try:
                with Metered(file, bar) as source:
                    line = importer.add(str(file), source, options, file in paths, line if grew else 0)
            except OSError as error:
                importer.score.reject(f"{file}: {error.strerror}")
            reached[file] = now, line
        importer.flush()
    done.update(reached)
    return importer.score


def run(paths: tuple[Path, ...], sink: Sink, options: Options, watch: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if watch:
        follow(paths, sink, replace(options, growing=True))
        return
    score = import_changes(paths, sink, options, {})
    report(score)
    if not score.files and not score.rejected:
        raise click.ClickException("Found no agent logs, JSON, JSON Lines or CSV with token usage.")
    if score.rejected:
        raise SystemExit(1)


def follow(paths: tuple[Path, ...], sink: Sink, options: Options) -> None:
    done: Progress = {}
    click.echo("Watching for new calls. Press Ctrl-C to stop.", err=True)
    try:
        while True:
            try:
                score = import_changes(paths, sink, replace(options, now=datetime.now(UTC)), done)
                if score.accepted or score.rejected:
                    report(score)
            except ServerAway as error:
                error.show()
            time.sleep(WATCH_SECONDS)
    except KeyboardInterrupt:
        return


def report(score: Score) -> None:
    click.echo(
        f"Read {score.files:,} file{'' if score.files == 1 else 's'}: {score.accepted:,} new, "
        f"{score.duplicates:,} duplicates, {score.rejected:,} rejected."
    )
    if score.kept_app:
        click.echo(f"Duplicates that stay in the app that they were stored under: {score.kept_app:,}.")
    if score.other_files:
        click.echo(f"Files without usage, skipped: {score.other_files:,}.")
    for reason, skip in score.skipped.items():
        others = f" and {skip.files - 1:,} more" if skip.files > 1 else ""
        click.echo(f"  {skip.first}{others}: {reason}")
    if score.unfinished:
        click.echo(f"Half-written last lines, left for the next import: {score.unfinished:,}.")
    if score.understated:
        click.echo(f"Replies that were logged unfinished, so that their output is understated: {score.understated:,}.")
    for error in score.errors:
        click.echo(error, err=True)
    if score.rejected > len(score.errors):
        click.echo(f"… and {score.rejected - len(score.errors):,} more.", err=True)
