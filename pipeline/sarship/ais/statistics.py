"""Ingest statistics: how many of an AIS file's rows were kept, and why the others were dropped."""

from collections import Counter
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

KEPT = "ship position"
STATIC_ONLY = "size or type only"
NO_POSITION = "no position"
NOT_A_SHIP = "not a ship"
OTHER_MESSAGE = "other kind of message"
REPEAT = "repeated position"
NO_TIME = "has no time in it, so its positions cannot be matched to a scene"
SHOWN_TYPES = 8


class IngestStatistics(BaseModel):
    file: str
    rows: dict[str, int] = {}  # by drop reason, and under `KEPT`
    examples: dict[str, str] = {}
    unknown_types: dict[str, int] = {}  # the rows of each word that names no known ship type
    notes: list[str] = []
    timeless: int = 0  # kept positions that have no time
    first: datetime | None = None
    last: datetime | None = None
    error: str = ""  # why the file could not be read to its end
    is_ais: bool = True  # false for a file that is something else altogether

    def count(self, reason: str, rows: int = 1) -> None:
        if rows:
            self.rows[reason] = self.rows.get(reason, 0) + rows

    def sentence(self) -> str:
        reasons = ", ".join(
            f"{reason} {n:,}" for reason, n in sorted(self.rows.items(), key=lambda f: -f[1])
        )
        return f"{self.file}: {sum(self.rows.values()):,} rows" + (
            f": {reasons}." if reasons else "."
        )

    def concerns(self) -> list[str]:
        lines = [
            f"{self.file}: {reason} ({self.rows.get(reason, 0):,}): {why}."
            for reason, why in self.examples.items()
        ]
        lines += [f"{self.file}: {note}." for note in self.notes]
        if self.unknown_types:
            commonest = Counter(self.unknown_types).most_common(SHOWN_TYPES)
            lines.append(
                f"{self.file}: {sum(self.unknown_types.values()):,} rows have a ship type that is "
                f"not understood: {', '.join(f'{word!r} ({n:,})' for word, n in commonest)}."
            )
        if self.timeless == self.rows.get(KEPT):
            lines.append(f"{self.file} {NO_TIME}.")
        elif self.timeless:
            lines.append(
                f"{self.file}: {self.timeless:,} positions have no time, and cannot be matched."
            )
        return lines


def why_unusable(all_stats: list[IngestStatistics], needs_times: bool) -> list[str]:
    """Why these files cannot serve, if they cannot. One with no rows is sound among others."""
    if errors := [stats.error for stats in all_stats if stats.error]:
        return errors
    if not any(stats.rows for stats in all_stats):
        return [f"{stats.file} has no rows. Check how it was exported." for stats in all_stats]
    if needs_times and not any(stats.first for stats in all_stats):
        return [
            f"{stats.file} has no position with a time, so nothing can be matched to it."
            for stats in all_stats
        ]
    return []


def read_statistics(partition: Path) -> IngestStatistics:
    return IngestStatistics.model_validate_json((partition / "statistics.json").read_bytes())


def write_statistics(stats: IngestStatistics, partition: Path) -> None:
    (partition / "statistics.json").write_text(stats.model_dump_json(indent=2), "utf-8")
