"""The split stage: each chip's split, the classes big enough to train, and class balance."""

import logging
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from sarship.dataset.assignment import SPLITS, audit, hashed_splits, leaking_ships, straddles
from sarship.dataset.columns import from_stored
from sarship.dataset.identity import describe_chips, has_mmsi
from sarship.dataset.split_lists import listed_splits, read_list
from sarship.hashing import draw
from sarship.layout import Project
from sarship.settings.schema import Split
from sarship.tables.writing import write_table
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
MIN_HELD_OUT_CHIPS = 3
TOO_SMALL = "class too small"


class SplitSummary(BaseModel):
    classes: list[str]
    simulated: bool
    ships: dict[str, dict[str, int]]  # by class, then split
    has_anonymous: bool = False  # whether scenes, days or images stand in for some of those ships
    too_small_to_train: list[str]
    left_out: dict[str, str] = {}  # the chips and ships of each of those classes, in words
    too_small_to_judge: list[str]
    leaking_ships: int  # above 0 only with `by: chip`
    skipped: str  # why nothing can be trained, or ""

    @classmethod
    def read(cls, folder: Path) -> "SplitSummary":
        if not (folder / "summary.json").is_file():
            raise SarshipError(f"There is no split in {folder}. Run `sarship run` first.")
        return cls.model_validate_json((folder / "summary.json").read_bytes())

    def notes(self) -> list[str]:
        def ships(names: list[str], split: str) -> str:
            return ", ".join(f"{name} ({count(name, split)})" for name in names)

        def count(name: str, split: str) -> str:
            number = self.ships[name][split]
            own = f"{number} {'training' if split == 'train' else split} ship{'s' * (number != 1)}"
            return f"{self.left_out[name]}, with {own}" if name in self.left_out else own

        notes = [self.skipped]
        if self.too_small_to_train:
            notes.append(
                f"Too few ships to train, left out: {ships(self.too_small_to_train, 'train')}."
            )
        if self.too_small_to_judge and not self.skipped:
            notes.append(f"Too few test ships to judge: {ships(self.too_small_to_judge, 'test')}.")
        if self.has_anonymous and (self.too_small_to_train or self.too_small_to_judge):
            notes.append("In these counts, chips with no MMSI count once for each scene or day.")
        if self.leaking_ships:
            notes.append(
                f"`split.by: chip` puts {self.leaking_ships} ships in two splits, which flatters "
                "the scores. The gate uses only unseen ships."
            )
        return [note for note in notes if note]


def split_task(project: Project, task: str, settings: Split) -> SplitSummary:
    matched = read_matched(project.matched / f"{task}.parquet")
    imported = project.imported_split(task)
    table, summary = split_table(
        matched, settings, read_list(imported) if imported.is_file() else None
    )
    write_table(table, project.split(task) / "chips.parquet")
    (project.split(task) / "summary.json").write_text(summary.model_dump_json(indent=2), "utf-8")
    counts = used(table)["split"].value_counts()
    log.info(
        "%s: %s chips.", task, ", ".join(f"{counts.get(split, 0)} {split}" for split in SPLITS)
    )
    return summary


def split_table(
    matched: pd.DataFrame, settings: Split, listed: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, SplitSummary]:
    table = matched.assign(split=hashed_splits(matched, settings))
    if listed is not None:
        table["split"] = _imported_splits(table, listed, settings)
        _set_aside(table, table["split"] == "", "not in the imported split")
    if settings.by == "ship":
        _set_aside(table, straddles(used(table)), "may show a ship of another split")
        audit(used(table), "Put them in one split in the imported list, or set `split.by: chip`.")

    ships = used(table).groupby(["task_class", "split"])["ship"].nunique().unstack(fill_value=0)
    ships = ships.reindex(columns=SPLITS, fill_value=0)
    trainable = ships["train"] >= settings.min_train_ships
    _set_aside(table, table["task_class"].isin(ships.index[~trainable]), TOO_SMALL)
    table = _balance(table, settings)
    chips = used(table)
    summary = SplitSummary(
        classes=list(ships.index[trainable]),
        simulated=bool(matched.loc[matched["set_aside"] == "", "simulated"].any()),
        ships=ships.to_dict("index"),
        has_anonymous=not has_mmsi(matched[matched["set_aside"] == ""]).all(),
        too_small_to_train=list(ships.index[~trainable]),
        left_out={
            name: describe_chips(own)
            for name, own in table[table["set_aside"] == TOO_SMALL].groupby("task_class")
        },
        too_small_to_judge=list(ships.index[trainable & (ships["test"] < settings.min_test_ships)]),
        leaking_ships=leaking_ships(chips).nunique(),
        skipped=_why_skipped(chips, settings),
    )
    return table, summary


def used(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["set_aside"] == ""]


def read_matched(file: Path) -> pd.DataFrame:
    if "original" not in (table := pd.read_parquet(file)):
        raise SarshipError(f"An earlier sarship made {file}. Run `sarship run` first.")
    return table


def read_split(folder: Path) -> pd.DataFrame:
    """Every chip in a task's scope, set aside or not."""
    return from_stored(pd.read_parquet(folder / "chips.parquet"))


def _imported_splits(table: pd.DataFrame, listed: pd.DataFrame, settings: Split) -> pd.Series:
    """A list with no validation split, as in both papers, gives up some training ships to one."""
    splits = listed_splits(table, listed)
    if (splits == "validation").any():
        return splits
    return splits.mask(
        (splits == "train") & (hashed_splits(table, settings) == "validation"), "validation"
    )


def _balance(table: pd.DataFrame, settings: Split) -> pd.DataFrame:
    """Adds `weight`, a chip's weight in the loss, and its `sampling_weight`."""
    train = used(table).query("split == 'train'")
    if settings.balance == "cap":
        order = train["pixel_hash"].map(lambda pixels: draw(settings.seed, "cap", pixels))
        over = order.astype(float).groupby(train["task_class"]).rank(method="first") > settings.cap
        _set_aside(table, over, "over the cap")
    counts = train.groupby("task_class")["split"].transform("size")
    evening = (len(train) / max(train["task_class"].nunique(), 1) / counts).reindex(table.index)
    return table.assign(
        weight=evening.fillna(1.0) if settings.balance == "weights" else 1.0,
        sampling_weight=evening.fillna(1.0) if settings.balance == "sampler" else 1.0,
    )


def _set_aside(table: pd.DataFrame, rows: pd.Series, reason: str) -> None:
    rows = rows.reindex(table.index, fill_value=False) & (table["set_aside"] == "")
    table.loc[rows, "set_aside"] = reason


def _why_skipped(chips: pd.DataFrame, settings: Split) -> str:
    if chips["task_class"].nunique() < 2:
        return (
            f"Not trained: fewer than two classes have {settings.min_train_ships} training ships. "
            "Add data, or lower `split.min_train_ships`."
        )
    for split in ("validation", "test"):
        if (chips["split"] == split).sum() < MIN_HELD_OUT_CHIPS:
            return (
                f"Not trained: the {split} split has fewer than {MIN_HELD_OUT_CHIPS} chips. "
                f"Add data, or raise `split.{split}_share`."
            )
    return ""
