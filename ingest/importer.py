"""Imports files in batches and keeps the score, for the command and the upload page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

from cachemeter_client.logs.score import Score
from ingest.call import Call, Stored
from ingest.files import read_file
from ingest.files.gauge import TooLarge
from ingest.files.reading import NoCalls, NotUsage, Options, Unfinished
from ingest.notes import OUTPUT_UNDERSTATED
from ingest.values import Rejected

BATCH = 2000

Sink = Callable[[list[Call]], Stored]


@dataclass
class Importer:
    sink: Sink
    score: Score = field(default_factory=Score)
    # Each call with its file and place.
    batch: list[tuple[str, Call]] = field(default_factory=list)
    was_too_large: bool = False

    def add(self, name: str, source: IO[bytes], options: Options, named: bool, from_line: int = 0) -> int:
        """A file of another kind is an error only if the user `named` it. Returns the last line used."""
        last_line = from_line
        try:
            for place, result, unit in read_file(source, options):
                if place < from_line or (place == from_line and isinstance(result, Rejected)):
                    continue
                if isinstance(result, Unfinished):
                    self.score.unfinished += 1
                    continue
                last_line = max(last_line, place) if unit == "line" else 0
                if isinstance(result, Rejected):
                    self.score.reject(f"{name}, {unit} {place}: {result}")
                else:
                    self.score.understated += OUTPUT_UNDERSTATED in (result.note or "")
                    self.batch.append((f"{name}, {unit} {place}", result))
                    if len(self.batch) >= BATCH:
                        self.flush()
            self.score.files += 1
        except Rejected as error:
            self.was_too_large |= isinstance(error, TooLarge)
            if isinstance(error, NoCalls) or (isinstance(error, NotUsage) and not named):
                self.score.skip(name, str(error))
            else:
                self.score.reject(f"{name}: {error}")
        return last_line

    def flush(self) -> None:
        if self.batch:
            stored = self.sink([call for _, call in self.batch])
            for index, reason in stored.refused.items():
                self.score.reject(f"{self.batch[index][0]}: {reason}")
            self.score.accepted += stored.accepted
            self.score.duplicates += stored.duplicates
            self.score.kept_app += stored.kept_app
            self.batch = []
