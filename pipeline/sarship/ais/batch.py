"""What every AIS reader yields."""

from dataclasses import dataclass

import polars as pl

from sarship.ais.providers import USUAL, Provider


@dataclass(frozen=True)
class Batch:
    rows: pl.DataFrame  # under our column names, with the file's own values
    provider: Provider = USUAL
    is_log: bool = False  # a log's messages may have no time, where a table's rows must
