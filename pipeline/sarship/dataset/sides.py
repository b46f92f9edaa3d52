"""Puts chips on the training, validation or test side, and audits the result."""

import numpy as np
import pandas as pd

from sarship.dataset.identity import ship_ids
from sarship.hashing import draw
from sarship.settings.schema import Split
from sarship_models.errors import SarshipError

SIDES = ("train", "validation", "test")


def hashed_sides(chips: pd.DataFrame, settings: Split) -> pd.Series:
    """A side follows from the ship's identity alone, so other data never moves it."""
    keys = chips["ship" if settings.by == "ship" else "original"]
    draws = keys.map({key: draw(settings.seed, key) for key in keys.unique()}).astype(float)
    held_out = [
        draws < settings.test_share,
        draws < settings.test_share + settings.validation_share,
    ]
    return pd.Series(np.select(held_out, ["test", "validation"], "train"), chips.index, dtype="str")


def leaking_ships(chips: pd.DataFrame) -> pd.Series:
    """The ships on more than one side, under the index of each chip that may show one."""
    ships = ship_ids(chips)
    sides = chips["side"].reindex(ships.index)
    return ships[sides.groupby(ships.to_numpy()).transform("nunique").to_numpy() > 1]


def straddles(chips: pd.DataFrame) -> pd.Series:
    """Chips that may show several ships, of which one lies on another side."""
    return chips["ships"].str.contains(" ") & chips.index.isin(leaking_ships(chips).index)


def audit(chips: pd.DataFrame, remedy: str) -> None:
    """Fail if any ship, or any group of near-copies, lies on two sides."""
    copies = chips[chips.groupby("original")["side"].transform("nunique") > 1]
    if len(copies):
        names = copies.loc[copies["original"] == copies["original"].iloc[0]].drop_duplicates("side")
        raise SarshipError(
            f"The split leaks: near-copies of one image lie on two sides, such as "
            f"{' and '.join(names['chip_id'][:2])}. {remedy}"
        )
    if len(leaks := leaking_ships(chips)):
        raise SarshipError(
            f"The split leaks: {leaks.nunique()} ship(s) lie on two sides, such as "
            f"{leaks.iloc[0]} ({chips.at[leaks.index[0], 'chip_id']}). {remedy}"
        )
