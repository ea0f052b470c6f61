"""One round: reads the files that have changed, sends what is new, and then moves their bookmarks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cachemeter_client.logs.records import Choices
from cachemeter_client.logs.score import Score
from cachemeter_client.logs.shape import NoCalls, Refused
from cachemeter_client.ship.bookmarks import Bookmark, Bookmarks, key_of
from cachemeter_client.ship.finding import files_under, stamp_of
from cachemeter_client.ship.parcels import Parcel, parcels_of
from cachemeter_client.ship.reading import Reading
from cachemeter_client.ship.receipts import Receipt

BATCH = 1000


@dataclass
class Shipment:
    paths: list[Path]
    send: Callable[[list[bytes]], Receipt]
    bookmarks: Bookmarks
    choices: Choices
    # The stamps of files that gave nothing. They get no bookmark, since a later release may read them.
    given_up: dict[Path, str] = field(default_factory=dict)
    score: Score = field(default_factory=Score)
    unchanged: int = 0
    # The next batch, where each of its records came from, and the bookmarks that wait for its receipt.
    batch: list[bytes] = field(default_factory=list)
    origins: list[tuple[Parcel, int]] = field(default_factory=list)
    waiting: dict[Path, Bookmark] = field(default_factory=dict)

    def run(self) -> None:
        """Raises NotSent."""
        for parcel in parcels_of(self.changed_files(), self.choices):
            self.add(parcel)
        self.flush()

    def changed_files(self) -> list[Reading]:
        stamps = self.bookmarks.stamps()
        changed = []
        for path in files_under(self.paths):
            stamp = stamp_of(path)  # before reading, so that what is written meanwhile counts as a change
            if stamp == stamps.get(key_of(path)):
                self.unchanged += 1
            elif stamp != self.given_up.get(path):
                changed.append(Reading(path, stamp, self.bookmarks.of(path)))
        return changed

    def add(self, parcel: Parcel) -> None:
        for place, reason in parcel.problems:
            self.reject(parcel, place, reason)
        for place, record in parcel.records:
            self.batch.append(record)
            self.origins.append((parcel, place))
            if len(self.batch) == BATCH:
                self.flush()
        self.score.understated += parcel.understated
        self.score.unfinished += parcel.has_half_line
        if parcel.failure:
            self.give_up(parcel)
        else:
            self.score.files += 1
            self.waiting[parcel.path] = parcel.bookmark

    def give_up(self, parcel: Parcel) -> None:
        """A file of another kind is an error only if the user named it."""
        path, failure = parcel.path, parcel.failure
        self.given_up[path] = parcel.bookmark.stamp
        if isinstance(failure, NoCalls) or (isinstance(failure, Refused) and path not in self.paths):
            self.score.skip(str(path), str(failure))
        else:
            self.score.reject(f"{path}: {failure}")

    def reject(self, parcel: Parcel, place: int, reason: str) -> None:
        self.score.reject(f"{parcel.path}, {parcel.unit} {place}: {reason}")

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
