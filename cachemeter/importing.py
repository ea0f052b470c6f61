"""`cachemeter import`. It needs no database when it sends to a server, so models load only in `local`."""

import io
import signal
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import click
from tqdm import tqdm

from bills.files import HEAD_BYTES, is_bill
from cachemeter_client.logs.lines import encoded
from cachemeter_client.logs.records import checked_choices
from cachemeter_client.logs.score import Score
from cachemeter_client.ship.finding import stamp_of
from cachemeter_client.ship.receipts import NotSent, ServerAway
from cachemeter_client.ship.server import Server
from ingest.call import Call, Stored
from ingest.files import is_candidate
from ingest.files.reading import Options
from ingest.importer import Importer, Sink
from ingest.records import write_record

if TYPE_CHECKING:
    from projects.models import Project

WATCH_SECONDS = 2
IS_A_BILL = "its rows are totals from a provider's bill, not calls; use `cachemeter bills import`"


def reading_options(
    app: str | None, user: str | None, tags: tuple[str, ...], date_order: str | None, tz: str
) -> Options:
    if tz not in available_timezones():
        raise click.BadParameter(f"{tz!r} is not a time zone such as Europe/Berlin", param_hint="--tz")
    try:
        choices = checked_choices(app, user, tags)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    return Options(choices.app, date_order, ZoneInfo(tz), user=choices.user, tags=choices.tags)


def local(project: "Project") -> Sink:
    from ingest.store import store

    return partial(store, project.pk)


def remote(url: str, key: str) -> Sink:
    try:
        server = Server(url, key)
    except NotSent as error:
        raise click.UsageError(str(error)) from error

    def send(calls: list[Call]) -> Stored:
        receipt = server.send([encoded(write_record(call)) for call in calls])
        return Stored(receipt.accepted, receipt.duplicates, receipt.rejected, receipt.kept_app)

    return send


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


class Stamp(NamedTuple):
    inode: int = 0
    size: int = 0
    # Changes whenever the file does.
    version: str = ""


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return Stamp()
    return Stamp(status.st_ino, status.st_size, stamp_of(path))


def holds_a_bill(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as source:
        return is_bill(source.read(HEAD_BYTES))


# For each file: its stamp when it was last read, and the last line that was used.
Progress = dict[Path, tuple[Stamp, int]]


def import_changes(paths: tuple[Path, ...], sink: Sink, options: Options, done: Progress) -> Score:
    importer = Importer(sink)
    stamps = {file: stamp(file) for file in files_in(paths)}
    changed = {file: now for file, now in stamps.items() if file not in done or done[file][0] != now}
    reached: Progress = {}
    total = sum(now.size for now in changed.values())
    with tqdm(total=total, unit="B", unit_scale=True, desc="Importing", disable=bool(done) or None) as bar:
        for file, now in changed.items():
            before, line = done.get(file, (now, 0))
            grew = before.inode == now.inode and before.size < now.size
            try:
                if not holds_a_bill(file):
                    with Metered(file, bar) as source:
                        line = importer.add(str(file), source, options, file in paths, line if grew else 0)
                elif file in paths:
                    importer.score.reject(f"{file}: {IS_A_BILL}")
                else:
                    importer.score.skip(str(file), IS_A_BILL)
            except OSError as error:
                importer.score.reject(f"{file}: {error.strerror}")
            reached[file] = now, line
        importer.flush()
    done.update(reached)
    return importer.score


def run(paths: tuple[Path, ...], sink: Sink, options: Options, watch: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if watch:
            follow(paths, sink, replace(options, growing=True))
            return
        score = import_changes(paths, sink, options, {})
    except NotSent as error:
        raise click.ClickException(f"{error} It is safe to run the import again.") from error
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
                if score.accepted or score.rejected or score.other_files:
                    report(score)
            except ServerAway as error:
                click.echo(f"{error} It will keep trying.", err=True)
            time.sleep(WATCH_SECONDS)
    except KeyboardInterrupt:
        return


def report(score: Score) -> None:
    for line in (score.headline(), *score.remarks()):
        click.echo(line)
    for line in score.complaints():
        click.echo(line, err=True)
