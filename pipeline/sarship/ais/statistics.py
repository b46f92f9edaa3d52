"""Ingest statistics: how many of an AIS file's rows were kept, and why the others were dropped."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

KEPT = "ship position"
REPEAT = "repeated position"
NO_TIME = "has no time in it, so its positions cannot be matched to a scene"


class IngestStatistics(BaseModel):
    file: str
    rows: dict[str, int] = {}  # by drop reason, and under `KEPT`
    examples: dict[str, str] = {}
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
        if self.timeless == self.rows.get(KEPT):
            lines.append(f"{self.file} {NO_TIME}.")
        elif self.timeless:
            lines.append(
                f"{self.file}: {self.timeless:,} positions have no time, and cannot be matched."
            )
        return lines


def read_statistics(partition: Path) -> IngestStatistics:
    return IngestStatistics.model_validate_json((partition / "statistics.json").read_bytes())


def write_statistics(stats: IngestStatistics, partition: Path) -> None:
    (partition / "statistics.json").write_text(stats.model_dump_json(indent=2), "utf-8")
