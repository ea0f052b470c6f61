"""One round: reads the files that have changed, sends what is new, and then moves their bookmarks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cachemeter_client.logs.records import Choices, with_choices
from cachemeter_client.logs.score import Score
from cachemeter_client.logs.shape import Json, NoCalls, Problem, Refused
from cachemeter_client.ship.bookmarks import Bookmark, Bookmarks, key_of
from cachemeter_client.ship.finding import files_under, stamp_of
from cachemeter_client.ship.reading import Reading
from cachemeter_client.ship.server import Receipt

BATCH = 1000


@dataclass
class Shipment:
    paths: list[Path]
    send: Callable[[list[Json]], Receipt]
    bookmarks: Bookmarks
    choices: Choices
    # The stamps of files that gave nothing. They get no bookmark, since a later release may read them.
    given_up: dict[Path, str] = field(default_factory=dict)
    score: Score = field(default_factory=Score)
    unchanged: int = 0
    # The next batch, where each of its records came from, and the bookmarks that wait for its receipt.
    batch: list[Json] = field(default_factory=list)
    origins: list[tuple[Reading, int]] = field(default_factory=list)
    waiting: dict[Path, Bookmark] = field(default_factory=dict)

    def run(self) -> None:
        """Raises NotSent."""
        stamps = self.bookmarks.stamps()
        for path in files_under(self.paths):
            stamp = stamp_of(path)  # before reading, so that what is written meanwhile counts as a change
            if stamp == stamps.get(key_of(path)):
                self.unchanged += 1
            elif stamp != self.given_up.get(path):
                self.add(Reading(path, stamp, self.bookmarks.of(path)))
        self.flush()

    def add(self, reading: Reading) -> None:
        path = reading.path
        try:
            self.add_records(reading)
            self.score.files += 1
        except (Problem, OSError) as problem:
            self.given_up[path] = reading.bookmark.stamp
            if isinstance(problem, NoCalls) or (isinstance(problem, Refused) and path not in self.paths):
                self.score.skip(str(path), str(problem))
            else:
                self.score.reject(f"{path}: {getattr(problem, 'strerror', None) or problem}")
            return
        self.score.unfinished += reading.has_half_line
        self.waiting[path] = reading.bookmark

    def add_records(self, reading: Reading) -> None:
        for place, result in reading.new_records():
            if isinstance(result, Problem):
                self.reject(reading, place, str(result))
                continue
            self.score.understated += "unfinished" in result
            self.batch.append(with_choices(result, self.choices))
            self.origins.append((reading, place))
            if len(self.batch) == BATCH:
                self.flush()

    def reject(self, reading: Reading, place: int, reason: str) -> None:
        self.score.reject(f"{reading.path}, {reading.unit} {place}: {reason}")

    def flush(self) -> None:
        if self.batch:
            receipt = self.send(self.batch)
            self.score.accepted += receipt.accepted
            self.score.duplicates += receipt.duplicates
            self.score.kept_app += receipt.kept_app
            for index, reason in receipt.rejected.items():
                self.reject(*self.origins[index], reason)
        self.bookmarks.save(self.waiting)
        self.batch, self.origins, self.waiting = [], [], {}
