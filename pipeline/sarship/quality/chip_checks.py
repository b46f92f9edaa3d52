"""What makes a chip unusable."""

import pandas as pd

from sarship.quality.check import Check


def _sea_db(chips: pd.DataFrame) -> pd.Series:
    return chips["co_pol_db"].where(chips["radiometry"] == "calibrated")


def _scene_co_over_cross_db(chips: pd.DataFrame) -> pd.Series:
    gap_db = _sea_db(chips) - chips["cross_pol_db"]
    scene = chips["scene"].mask(chips["scene"] == "", chips["shard"])
    return gap_db.groupby(scene).transform("median").where(gap_db.notna())


CHECKS = (
    Check(
        "chips",
        "too small",
        "{file} is {cols} by {rows} pixels. Cut at least 5 a side.",
        "A chip is at least 5 pixels a side.",
        {"column": "side_px", "min_value": 5},
        measure=lambda chips: chips[["rows", "cols"]].min(axis=1).astype(float),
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
        measure=_sea_db,
    ),
    Check(
        "chips",
        "polarisations swapped",
        "In the scene of {file}, cross-pol is brighter than co-pol. Swap the two columns.",
        "A scene's sea is not brighter in cross-pol than in co-pol.",
        {"column": "scene_co_over_cross_db", "min_value": -2},
        measure=_scene_co_over_cross_db,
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
)
