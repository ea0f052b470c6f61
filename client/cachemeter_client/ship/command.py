"""Runs one round or many, and says what happened."""

import gc
import os
import signal
import sqlite3
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from cachemeter_client.logs.score import counted
from cachemeter_client.ship.bookmarks import Bookmarks, file_for
from cachemeter_client.ship.finding import agents_places, files_under
from cachemeter_client.ship.options import Options, parse_options
from cachemeter_client.ship.receipts import NotSent, Receipt, ServerAway, WrongKey
from cachemeter_client.ship.shipment import Shipment

DONE, INCOMPLETE, WRONG_SETTING, SERVER_AWAY, INTERRUPTED = 0, 1, 2, 3, 130
WATCH_SECONDS, LONGEST_PAUSE = 2, 60
# A large database is read whole when it changes. Resting this many times as long keeps a laptop cool.
REST_RATIO = 10

Send = Callable[[list[bytes]], Receipt]


def main(arguments: list[str] | None = None) -> int:
    options = parse_options(arguments)
    gc.set_threshold(100_000)  # records have no cycles, and looking for them would take a tenth of the time
    try:
        return ship(options)
    except ServerAway as error:
        warn(f"{error} Nothing is lost: the next run carries on.")
        return SERVER_AWAY
    except NotSent as error:
        warn(str(error))
        return WRONG_SETTING
    except KeyboardInterrupt:
        return DONE if options.watch else INTERRUPTED


def ship(options: Options) -> int:
    send: Send = show
    if not options.url or not options.key:
        return ship_with(options, send, Bookmarks.blank())
    from cachemeter_client.ship.server import Server  # urllib and ssl are slow to load

    server = Server(options.url, options.key)
    file = file_for(server.url, server.key)
    try:
        if options.dry_run:
            return ship_with(options, send, Bookmarks.copied_from(file))
        if not options.watch:
            server.send([])  # a wrong key is told of even if nothing is new
        return ship_with(options, server.send, Bookmarks.kept_in(file))
    except (sqlite3.Error, OSError) as error:
        warn(f"Cannot keep bookmarks in {file}: {error}. If it is damaged, delete it: no call is counted twice.")
        return WRONG_SETTING


def ship_with(options: Options, send: Send, bookmarks: Bookmarks) -> int:
    if options.again:
        bookmarks.forget(files_under(options.paths))
    if options.watch:
        watch(options, send, bookmarks)
    shipment = Shipment(options.paths, send, bookmarks, options.choices)
    shipment.run()
    report(shipment, options.dry_run)
    if shipment.score.rejected:
        return INCOMPLETE
    if not shipment.score.files and not shipment.unchanged:
        folders = dict.fromkeys(options.paths or [place.folder for place in agents_places()])
        warn(f"Found no agent's log with token counts in {', '.join(map(str, folders))}.")
        return INCOMPLETE
    return DONE


def watch(options: Options, send: Send, bookmarks: Bookmarks) -> None:
    """Only a signal or a refused key ends it. A wrong answer may come from a hotel's network, and pass."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warn("Watching for new calls. Press Ctrl-C to stop.")
    given_up: dict[Path, str] = {}
    is_connected, last_error, pause = False, "", 0.0
    while True:
        shipment = Shipment(options.paths, send, bookmarks, options.choices, given_up)
        began = time.process_time()
        try:
            if not is_connected:
                send([])
            is_connected = True
            shipment.run()
            last_error, pause = "", (time.process_time() - began) * REST_RATIO
        except WrongKey:
            raise
        except NotSent as error:
            if str(error) != last_error:
                warn(f"{error} It will keep trying.")
            is_connected, last_error, pause = False, str(error), pause * 2
        score = shipment.score
        if score.accepted or score.rejected or score.other_files:
            report(shipment, options.dry_run)
        pause = min(max(pause, WATCH_SECONDS), LONGEST_PAUSE)
        time.sleep(pause)


def show(records: list[bytes]) -> Receipt:
    """Stands in for the server in a dry run."""
    try:
        sys.stdout.buffer.write(b"\n".join([*records, b""]))
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`. Python would flush again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(DONE) from None
    return Receipt(accepted=len(records))


def report(shipment: Shipment, is_dry_run: bool) -> None:
    """A dry run keeps standard output for the records."""
    score = shipment.score
    lines = [score.headline()]
    if is_dry_run:
        lines = [f"Read {counted(score.files, 'file')}: {counted(score.accepted, 'record')} would be sent."]
    if shipment.unchanged:
        lines.append(f"Files with nothing new: {shipment.unchanged:,}.")
    for line in lines + score.remarks():
        say(line, sys.stderr if is_dry_run else sys.stdout)
    for line in score.complaints():
        warn(line)


def warn(line: str) -> None:
    say(line, sys.stderr)


def say(line: str, stream: TextIO) -> None:
    """A file's name may hold what the terminal cannot show."""
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
