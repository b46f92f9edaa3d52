"""One row check: an expectation, with the reason and remedy for a row that fails it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd


@dataclass(frozen=True)
class Check:
    table: Literal["chips", "ais"]
    reason: str
    remedy: str  # formatted with the failing row
    description: str
    arguments: dict[str, Any]
    expectation: str = "ExpectColumnValuesToBeBetween"
    fault: bool = True  # whether a failure counts toward stopping the run
    # Makes the column under test, where the table does not have it.
    measure: Callable[[pd.DataFrame], pd.Series] | None = None
