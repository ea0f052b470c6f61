"""Keeps each step's figures in a file, so that a run that was cut off carries on where it stopped."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


class Figure(msgspec.Struct):
    name: str
    value: float
    unit: str
    baseline: float | None = None

    def as_row(self) -> str:
        against = f"{self.shown(self.baseline)} | {self.value / self.baseline:.2f}×" if self.baseline else " | "
        return f"| {self.name} | {self.shown(self.value)} | {against} |"

    def shown(self, number: float) -> str:
        return f"{number:,.{0 if number >= 20 else 1}f} {self.unit}"


class Results:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.steps: dict[str, Any] = msgspec.json.decode(file.read_bytes()) if file.exists() else {}

    def of(self, step: str, measure: Callable[[], T], kind: type[T]) -> T:
        """Measures, unless an earlier run has."""
        if step not in self.steps:
            self.steps[step] = msgspec.to_builtins(measure())
            draft = self.file.with_suffix(".draft")
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self.steps)))
            draft.replace(self.file)
        return msgspec.convert(self.steps[step], kind)

    def figures(self, step: str, measure: Callable[[], Iterable[Figure]]) -> list[Figure]:
        return self.of(step, lambda: list(measure()), list[Figure])


def show(title: str, figures: list[Figure]) -> None:
    print(f"| **{title}** | | | |", *[figure.as_row() for figure in figures], sep="\n", flush=True)
