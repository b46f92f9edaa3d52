"""Chooses the chips and classes on which two models can be compared."""

import numpy as np
import pandas as pd

from sarship.dataset.identity import ship_ids
from sarship.dataset.labels import classes_of
from sarship.dataset.match import EXCLUDED, OTHER_CLASS
from sarship.dataset.split import used
from sarship.hashing import short_hash
from sarship.settings.schema import Task


def held_out_hash(table: pd.DataFrame) -> str:
    """Changes with the validation or test chips, or with anything that their scores rest on."""
    columns = ["pixel_hash", "ships", "split", "task_class", "length_m", "width_m"]
    return short_hash(used(table).query("split != 'train'")[columns].to_csv(index=False))


def unseen(table: pd.DataFrame, seen: pd.DataFrame) -> pd.Series:
    """The chips that show no ship in `seen`.

    A chip's identity may have changed since, as when it gains an MMSI, so pixels count too.
    """
    ships = ship_ids(table)
    same_pixels = table[table["pixel_hash"].isin(seen["pixel_hash"])]
    known = {*ship_ids(seen), *ship_ids(same_pixels)}
    return ~ships.isin(known).groupby(level=0).any().reindex(table.index, fill_value=False)


def means_the_same(chips: pd.DataFrame, earlier: Task) -> pd.Series:
    """The chips that an earlier label map does not put in another class than today's."""
    then = classes_of(chips, earlier)
    return (then == chips["task_class"]) | (then == "")


def as_delivered(table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """With the corrections of held-out chips undone, and the number of chips that this changes."""
    before = table.get("delivered_class", pd.Series("", table.index))
    is_removed = table["set_aside"].isin([EXCLUDED, OTHER_CLASS])
    is_changed = (before != "") & table["split"].isin(["validation", "test"])
    is_changed &= is_removed | ((table["set_aside"] == "") & (before != table["task_class"]))
    undone = table.assign(
        task_class=table["task_class"].mask(is_changed, before),
        set_aside=table["set_aside"].mask(is_changed, ""),
    )
    # So that an earlier label map reads them as it reads the class itself.
    undone.loc[is_changed, "label"] = undone.loc[is_changed, "detailed_label"] = before[is_changed]
    return undone, int(is_changed.sum())


def newest(chips: pd.DataFrame, scenes: int | None) -> pd.DataFrame:
    """The chips of the newest scenes. A chip with no time is in none of them."""
    if scenes is None:
        return chips
    dated = chips[chips["time"].notna()]
    scene = dated["scene"].mask(dated["scene"] == "", dated["time"].dt.strftime("%F"))
    return dated[scene.isin(dated["time"].groupby(scene).max().nlargest(scenes).index)]


def among(probabilities: np.ndarray, own: list[str], shared: list[str]) -> np.ndarray:
    """A model's probabilities, given that the class is one of `shared`."""
    chosen = probabilities[..., [own.index(name) for name in shared]] + 1e-12
    return chosen / chosen.sum(axis=-1, keepdims=True)
