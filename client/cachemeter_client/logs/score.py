"""What became of some files, for the shipper, the import and the upload page."""

from dataclasses import dataclass, field

ERRORS_KEPT = 10


@dataclass
class Skip:
    first: str
    files: int = 0


@dataclass
class Score:
    files: int = 0
    other_files: int = 0
    accepted: int = 0
    duplicates: int = 0
    rejected: int = 0
    unfinished: int = 0
    understated: int = 0
    kept_app: int = 0
    errors: list[str] = field(default_factory=list)
    # For each reason that `other_files` gave nothing: the name of the first, and their number.
    skipped: dict[str, Skip] = field(default_factory=dict)

    def skip(self, name: str, reason: str) -> None:
        self.other_files += 1
        if reason in self.skipped or len(self.skipped) < ERRORS_KEPT:
            self.skipped.setdefault(reason, Skip(name)).files += 1

    def reject(self, error: str) -> None:
        self.rejected += 1
        if len(self.errors) < ERRORS_KEPT:
            self.errors.append(error)

    def headline(self) -> str:
        counts = f"{self.accepted:,} new, {self.duplicates:,} duplicates, {self.rejected:,} rejected"
        return f"Read {counted(self.files, 'file')}: {counts}."

    def remarks(self) -> list[str]:
        lines = []
        if self.kept_app:
            lines.append(f"Duplicates that stay in the app that they were stored under: {self.kept_app:,}.")
        if self.other_files:
            lines.append(f"Files without usage, skipped: {self.other_files:,}.")
        for reason, skip in self.skipped.items():
            others = f" and {skip.files - 1:,} more" if skip.files > 1 else ""
            lines.append(f"  {skip.first}{others}: {reason}")
        if self.unfinished:
            lines.append(f"Half-written last lines, left for the next import: {self.unfinished:,}.")
        if self.understated:
            lines.append(
                f"Replies that were logged unfinished, so that their output is understated: {self.understated:,}."
            )
        return lines

    def complaints(self) -> list[str]:
        if self.rejected > len(self.errors):
            return [*self.errors, f"… and {self.rejected - len(self.errors):,} more."]
        return self.errors


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
