"""What the validate stage leaves in outputs/quality: `verdict.json` and `quarantine.parquet`."""

from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from sarship_models.errors import SarshipError

QUARANTINE_COLUMNS = {
    "table": "str",
    "row": "int64",
    "chip_id": "str",
    "reason": "str",
    "remedy": "str",
    "fault": "bool",
}


class QualityStop(SarshipError):
    """The data is too bad to train on."""


class RowCounts(BaseModel):
    rows_in: int
    kept: int
    quarantined: int


class QualityVerdict(BaseModel):
    chips: RowCounts
    ais: RowCounts
    stops: list[str]

    @classmethod
    def read(cls, folder: Path) -> "QualityVerdict":
        return cls.model_validate_json((folder / "verdict.json").read_bytes())

    def enforce(self) -> None:
        if self.stops:
            raise QualityStop("\n".join(self.stops))


def read_quarantine(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "quarantine.parquet")


def describe_faults(rows: pd.DataFrame) -> list[str]:
    """A line for each reason, commonest first, with the first row's file and remedy."""
    groups = sorted(rows.groupby("reason")["remedy"], key=lambda group: -len(group[1]))
    return [f"{reason} ({len(remedies)}): {remedies.iloc[0]}" for reason, remedies in groups]
