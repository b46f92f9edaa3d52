"""What became of every row of an AIS file."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

KEPT = "ship position"
REPEAT = "repeated position"
NO_TIME = "has no time in it, so its positions cannot be matched to a scene"


class Ledger(BaseModel):
    file: str
    rows: dict[str, int] = {}  # by what became of them
    examples: dict[str, str] = {}
    timeless: int = 0  # kept positions that have no time
    first: datetime | None = None
    last: datetime | None = None
    error: str = ""  # why the file could not be read to its end
    is_ais: bool = True  # false for a file that is something else altogether

    def count(self, fate: str, rows: int = 1) -> None:
        if rows:
            self.rows[fate] = self.rows.get(fate, 0) + rows

    def sentence(self) -> str:
        fates = ", ".join(
            f"{fate} {n:,}" for fate, n in sorted(self.rows.items(), key=lambda f: -f[1])
        )
        return f"{self.file}: {sum(self.rows.values()):,} rows" + (f": {fates}." if fates else ".")

    def concerns(self) -> list[str]:
        lines = [
            f"{self.file}: {fate} ({self.rows.get(fate, 0):,}): {why}."
            for fate, why in self.examples.items()
        ]
        if self.timeless == self.rows.get(KEPT):
            lines.append(f"{self.file} {NO_TIME}.")
        elif self.timeless:
            lines.append(
                f"{self.file}: {self.timeless:,} positions have no time, and cannot be matched."
            )
        return lines


def read_ledger(spool: Path) -> Ledger:
    return Ledger.model_validate_json((spool / "ledger.json").read_bytes())


def write_ledger(ledger: Ledger, spool: Path) -> None:
    (spool / "ledger.json").write_text(ledger.model_dump_json(indent=2), "utf-8")
