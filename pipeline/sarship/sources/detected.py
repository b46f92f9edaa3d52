"""Chips cut from scenes, which the detect stage has already packed, with what AIS says of them."""

from pathlib import Path

import pandas as pd

from sarship.layout import Project
from sarship.mmsi import STATION_TYPES, is_placeholder, is_ship
from sarship.store.chips import AIS_COLUMNS, Store

AIS_FIELDS = {"ais_name": "name", "ais_length_m": "length_m", "ais_width_m": "width_m"}


def scene_shards(project: Project) -> list[Path]:
    return [folder for folder in project.scene_folders() if (folder / "chips").is_file()]


def with_scene_labels(store: Store, detections: pd.DataFrame) -> Store:
    """Only a clear match labels a chip, and not one whose image belies the length it broadcasts."""
    if detections.empty:
        return store
    trusted = detections.query(
        "status == 'matched' and not (length_mismatch or doubtful_match or duplicate)"
    )
    is_one_ship = is_ship(trusted["mmsi"]) & ~trusted["ais_type"].isin(STATION_TYPES)
    trusted = trusted[is_one_ship & ~trusted["mmsi"].map(is_placeholder).astype(bool)]
    trusted = trusted.set_index("detection_id")
    # Under the name it was detected by, though the store may have added to that.
    own = store.chips[store.chips["source"] == "scenes"]
    own = own.join(
        trusted[["mmsi", "ais_type", *AIS_FIELDS]],
        own["chip_id"].str.partition("~")[0].to_numpy(),
        "inner",
    )
    chips = store.chips.copy()
    chips.loc[own.index, "label"] = own["ais_type"].fillna("")
    chips.loc[own.index, "labelled_in"] = "data/ais"
    records = (
        own[["chip_id", "mmsi", *AIS_FIELDS]].rename(columns=AIS_FIELDS).assign(file="data/ais")
    )
    records = records.fillna({"name": ""})[list(AIS_COLUMNS)].astype(AIS_COLUMNS)
    return Store(store.folder, chips, pd.concat([store.ais, records], ignore_index=True))
