"""Puts chips in the training, validation or test split, and audits the result."""

import numpy as np
import pandas as pd

from sarship.dataset.identity import ship_ids
from sarship.hashing import draw
from sarship.settings.schema import Split
from sarship_models.errors import SarshipError

SPLITS = ("train", "validation", "test")


def hashed_splits(chips: pd.DataFrame, settings: Split) -> pd.Series:
    """A split follows from the ship's identity alone, so other data never moves it."""
    keys = chips["ship" if settings.by == "ship" else "original"]
    draws = keys.map({key: draw(settings.seed, key) for key in keys.unique()}).astype(float)
    held_out = [
        draws < settings.test_share,
        draws < settings.test_share + settings.validation_share,
    ]
    return pd.Series(np.select(held_out, ["test", "validation"], "train"), chips.index, dtype="str")


def leaking_ships(chips: pd.DataFrame) -> pd.Series:
    """The ships in more than one split, under the index of each chip that may show one."""
    ships = ship_ids(chips)
    splits = chips["split"].reindex(ships.index)
    return ships[splits.groupby(ships.to_numpy()).transform("nunique").to_numpy() > 1]


def straddles(chips: pd.DataFrame) -> pd.Series:
    """Chips that may show several ships, of which one lies in another split."""
    return chips["ships"].str.contains(" ") & chips.index.isin(leaking_ships(chips).index)


def audit(chips: pd.DataFrame, remedy: str) -> None:
    """Fail if any ship, or any group of near-copies, lies in two splits."""
    copies = chips[chips.groupby("original")["split"].transform("nunique") > 1]
    if len(copies):
        names = copies.loc[copies["original"] == copies["original"].iloc[0]].drop_duplicates(
            "split"
        )
        raise SarshipError(
            f"The split leaks: near-copies of one image lie in two splits, such as "
            f"{' and '.join(names['chip_id'][:2])}. {remedy}"
        )
    if len(leaks := leaking_ships(chips)):
        raise SarshipError(
            f"The split leaks: {leaks.nunique()} ship(s) lie in two splits, such as "
            f"{leaks.iloc[0]} ({chips.at[leaks.index[0], 'chip_id']}). {remedy}"
        )
