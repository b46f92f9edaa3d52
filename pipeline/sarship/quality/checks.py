"""The row checks. Each is one expectation, with the reason and remedy for a row that fails it."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

MAX_LENGTH_M = 500
MAX_WIDTH_M = 125


@dataclass(frozen=True)
class Check:
    table: Literal["chips", "ais"]
    reason: str
    remedy: str  # formatted with the failing row
    description: str
    arguments: dict[str, Any]
    expectation: str = "ExpectColumnValuesToBeBetween"
    fault: bool = True  # whether a failure counts toward stopping the run


CHECKS = (
    Check(
        "chips",
        "too small",
        "{file} is {cols} by {rows} pixels. Cut at least 5 a side.",
        "A chip is at least 5 pixels a side.",
        {"column": "side_px", "min_value": 5},
    ),
    Check(
        "chips",
        "mostly no data",
        "{file} holds data in {data_share:.0%} of its pixels. Cut it again or remove it.",
        "At least half of each polarisation holds data.",
        {"column": "data_share", "min_value": 0.5},
    ),
    Check(
        "chips",
        "blank image",
        "{file} has one value throughout. Cut it again or remove it.",
        "Each polarisation holds more than one value.",
        {"column": "contrast_db", "min_value": 0, "strict_min": True},
    ),
    Check(
        "chips",
        "implausible backscatter",
        "{file} has a median of {co_pol_db:.0f} dB. Name its `units` in labels.csv, or remove it.",
        "Calibrated sea lies between -45 and +3 dB in co-pol.",
        {"column": "sea_db", "min_value": -45, "max_value": 3},
    ),
    Check(
        "chips",
        "polarisations swapped",
        "In the scene of {file}, cross-pol is brighter than co-pol. Swap the two columns.",
        "A scene's sea is not brighter in cross-pol than in co-pol.",
        {"column": "scene_co_over_cross_db", "min_value": -2},
    ),
    Check(
        "chips",
        "implausible pixel spacing",
        "{file} has pixels of {row_m:g} by {col_m:g} m. Give `pixel_m` in metres.",
        "Pixels are between 0.1 and 100 m.",
        {"column": "row_m", "min_value": 0.1, "max_value": 100},
    ),
    Check(
        "chips",
        "position off the globe",
        "{labelled_in} has latitude {lat:g}. Check that `lat` and `lon` are not swapped.",
        "Latitude is between -90 and 90.",
        {"column": "lat", "min_value": -90, "max_value": 90},
    ),
    Check(
        "chips",
        "copies disagree",
        "{file} has a copy with another label or MMSI. Remove the wrong one.",
        "Copies of a chip agree on its label and its ship.",
        {"column": "claims", "max_value": 1},
    ),
    Check(
        "chips",
        "copy of another chip",
        "{file} has the same pixels as {original}, which is used.",
        "A chip is used once.",
        {"column": "copy_number", "max_value": 0},
        fault=False,
    ),
    Check(
        "ais",
        "implausible length",
        "{file} gives {chip_id} a length of {length_m:g} m. Its size is not used.",
        f"A ship is between 1 and {MAX_LENGTH_M} m long.",
        {"column": "length_m", "min_value": 1, "max_value": MAX_LENGTH_M},
    ),
    Check(
        "ais",
        "implausible width",
        "{file} gives {chip_id} a width of {width_m:g} m. Its size is not used.",
        f"A ship is between 1 and {MAX_WIDTH_M} m wide.",
        {"column": "width_m", "min_value": 1, "max_value": MAX_WIDTH_M},
    ),
    Check(
        "ais",
        "wider than long",
        "{file} makes {chip_id} {length_m:g} m long and {width_m:g} m wide. Its size is not used.",
        "A ship is no wider than it is long.",
        {"column": "length_over_width", "min_value": 1},
    ),
)


def plausible_size(ais: pd.DataFrame) -> pd.Series:
    """The AIS checks without Great Expectations, which prediction does without."""
    measured = with_ais_measures(ais)
    plausible = pd.Series(True, index=ais.index)
    for arguments in (check.arguments for check in CHECKS if check.table == "ais"):
        values = measured[arguments["column"]]
        plausible &= ~(values < arguments["min_value"])
        plausible &= ~(values > arguments.get("max_value", float("inf")))
    return plausible


def with_ais_measures(ais: pd.DataFrame) -> pd.DataFrame:
    return ais.assign(length_over_width=ais["length_m"] / ais["width_m"])


def with_chip_measures(chips: pd.DataFrame, ais: pd.DataFrame) -> pd.DataFrame:
    """The readable chips, with the columns that the checks need and the store does not hold."""
    ship = chips["chip_id"].map(ais.groupby("chip_id")["mmsi"].min())
    label = chips["label"].str.casefold().replace("", None)
    gap_db = (chips["co_pol_db"] - chips["cross_pol_db"]).where(chips["radiometry"] == "calibrated")
    scene = chips["scene"].mask(chips["scene"] == "", chips["shard"])
    copies = chips.assign(ship=ship, label=label, bare=ship.isna(), unlabelled=label.isna())
    copies = copies.sort_values(["unlabelled", "bare", "chip_id"]).groupby("pixel_hash")
    return chips.assign(
        side_px=chips[["rows", "cols"]].min(axis=1).astype(float),
        sea_db=chips["co_pol_db"].where(chips["radiometry"] == "calibrated"),
        scene_co_over_cross_db=gap_db.groupby(scene).transform("median").where(gap_db.notna()),
        claims=copies[["ship", "label"]].transform("nunique").max(axis=1).astype(float),
        copy_number=copies.cumcount(),
        original=copies["chip_id"].transform("first"),
    )
