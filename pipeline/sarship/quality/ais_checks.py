"""What makes an AIS size unusable. The chip stays, and so does its MMSI."""

from sarship.quality.check import Check

MAX_LENGTH_M = 500
MAX_WIDTH_M = 125

CHECKS = (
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
        measure=lambda ais: ais["length_m"] / ais["width_m"],
    ),
)
