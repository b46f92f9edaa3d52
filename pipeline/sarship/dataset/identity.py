"""Joins chips to their AIS records, and says which ship each shows."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from sarship.mmsi import is_placeholder
from sarship.quality.checks import plausible_size
from sarship.sentinel1 import SENTINEL1_NAME


def join_ais(chips: pd.DataFrame, ais: pd.DataFrame) -> pd.DataFrame:
    """Adds `mmsi`, `name`, `length_m` and `width_m`, where a chip's records agree on them."""
    agreed = ais.groupby("chip_id")[["mmsi", "name", "length_m", "width_m"]]
    agreed = agreed.first().where(agreed.nunique() == 1)
    return chips.join(agreed, on="chip_id").fillna({"name": ""})


def with_usable_sizes(ais: pd.DataFrame) -> pd.DataFrame:
    """A record whose size fails validation still says which ship a chip shows."""
    plausible = plausible_size(ais)
    return ais.assign(**{c: ais[c].where(plausible) for c in ("length_m", "width_m")})


def with_identity(chips: pd.DataFrame, ais: pd.DataFrame) -> pd.DataFrame:
    """Adds `ships`, every ship that a chip may show, between spaces, and `ship`, the first.

    Chips with no usable MMSI count as one ship for each acquisition.
    """
    mmsis: dict[str, set[str]] = {}
    named = ais[["chip_id", "mmsi"]].dropna()
    for chip_id, mmsi in zip(named["chip_id"].tolist(), named["mmsi"].tolist(), strict=True):
        if not is_placeholder(mmsi):
            mmsis.setdefault(chip_id, set()).add(f"{mmsi:09d}")
    anonymous = chips.loc[[each not in mmsis for each in chips["chip_id"].tolist()]]
    for chip in anonymous[["chip_id", "scene", "time", "pixel_hash"]].itertuples():
        mmsis[chip.chip_id] = {_acquisition(chip.scene, chip.time, chip.pixel_hash)}
    ships = [sorted(mmsis[chip_id]) for chip_id in chips["chip_id"].tolist()]
    return chips.assign(
        ship=pd.array([each[0] for each in ships], dtype="str"),
        ships=pd.array([" ".join(each) for each in ships], dtype="str"),
    )


def _acquisition(scene: str, time: pd.Timestamp, pixel_hash: str) -> str:
    if name := SENTINEL1_NAME.search(scene):
        # The GRD and the SLC product of one pass share their data take.
        return f"pass:{name['mission']}_{name['take']}"
    if scene:
        return "scene:" + "_".join(scene.split())
    return f"chip:{pixel_hash}" if pd.isna(time) else f"day:{time:%Y-%m-%d}"


def ship_ids(chips: pd.DataFrame) -> pd.Series:
    """One entry for each ship that a chip may show, under the chip's index."""
    return chips["ships"].str.split(" ").explode()


def has_mmsi(chips: pd.DataFrame) -> pd.Series:
    """Whether each chip's `ship` is one ship's MMSI, and not a group that stands in for a ship."""
    return chips["ship"].str.isdigit()


def describe_ships(ships: Iterable[str], kind: str = "") -> str:
    """Such as "12 unseen ships and 3 scenes of chips with no MMSI". Only an MMSI is a ship."""
    counts = Counter(ship.partition(":")[0] if ":" in ship else "" for ship in set(ships))
    counts["scene"] += counts.pop("pass", 0)
    nouns = {
        "": (f"{kind} ship", f"{kind} ships"),
        "scene": ("scene of chips with no MMSI", "scenes of chips with no MMSI"),
        "day": ("day of chips with no MMSI", "days of chips with no MMSI"),
        "chip": ("distinct image with no MMSI", "distinct images with no MMSI"),
    }
    parts = [
        f"{counts[key]:,} {noun[counts[key] > 1].strip()}"
        for key, noun in nouns.items()
        if counts[key]
    ]
    return " and ".join(parts) or f"0 {nouns[''][1].strip()}"


def identity_caveat(chips: pd.DataFrame) -> str:
    """What the scores on these test chips cannot promise, or ""."""
    if not (anonymous := int((~has_mmsi(chips)).sum())):
        return ""
    return (
        f"There is no MMSI for {anonymous:,} of the {len(chips):,} test chips. Such chips may show "
        "ships that were trained on, so the score on new ships may be lower."
    )


def describe_chips(chips: pd.DataFrame) -> str:
    """Such as "9 chips, from 5 ships"."""
    return (
        f"{len(chips):,} chip{'' if len(chips) == 1 else 's'}, from {describe_ships(chips['ship'])}"
    )
