"""Shareable lists of a split: a table of `chip_id` and `side`, which names the split."""

from pathlib import Path

import pandas as pd

from sarship.tables.reading import file_content, read_table
from sarship_models.errors import SarshipError

SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_list(path: Path) -> pd.DataFrame:
    columns = ["chip_id", "split", "pixel_hash"]
    rows: dict[str, tuple[str, str, str]] = {}
    table = read_table(
        file_content(path),
        str(path),
        ["chip_id", "side", "pixel_hash"],
        ["side"],
        {"split": "side"},
    )
    for row in table.rows:
        chip_id, split = row.text("chip_id"), SPELLINGS.get(row.text("side").casefold())
        if not chip_id or not split:
            raise SarshipError(f"{row.where} needs a chip_id, and train, validation or test.")
        if rows.setdefault(chip_id, (chip_id, split, row.text("pixel_hash")))[1] != split:
            raise SarshipError(f"{row.where}: {chip_id} is listed in two splits. Keep one.")
    if not rows:
        raise SarshipError(f"{path} lists no chips. Add a row for each, or remove the file.")
    return pd.DataFrame(list(rows.values()), columns=columns, dtype="str")


def listed_splits(chips: pd.DataFrame, listed: pd.DataFrame) -> pd.Series:
    """Each chip's split, or "". A chip under another name is known by its pixels."""
    by_pixels = chips["pixel_hash"].map(
        dict(zip(listed["pixel_hash"], listed["split"], strict=True))
    )
    by_name = chips["chip_id"].map(dict(zip(listed["chip_id"], listed["split"], strict=True)))
    return by_name.astype("str").fillna(by_pixels.astype("str")).fillna("")
