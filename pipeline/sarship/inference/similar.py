"""The training ships that a model's network finds most like a chip."""

from pathlib import Path

import numpy as np
import pandas as pd

from sarship.dataset.identity import has_mmsi, join_ais
from sarship.files.cache import Cache
from sarship.hashing import short_hash
from sarship.inference.model_choice import StoredModel
from sarship.layout import Project
from sarship.store.chips import Store, read_chips
from sarship.training.record import TrainingRecord, read_seen

SIMILAR = 3
MAX_SHIPS = 5000
CHIPS_AT_ONCE = 1000


def similar_ships(
    model: StoredModel, features: np.ndarray, project: Project | None
) -> list[pd.DataFrame]:
    """For each row of `features`, rows of the project's store. It may lack the training chips."""
    none = [pd.DataFrame(columns=["chip_id"])] * len(features)
    if not (project and project.store.is_dir()):
        return none
    store, seen = Store.open(project.store), read_seen(model.folder).query("split == 'train'")
    seen = seen[~(has_mmsi(seen) & seen["ship"].duplicated())]
    chips = join_ais(store.chips.query("problem == ''"), store.ais).drop_duplicates("pixel_hash")
    chips = seen[["pixel_hash", "task_class"]].merge(chips)[:MAX_SHIPS]
    if chips.empty:
        return none

    def write(folder: Path) -> None:
        prediction = model.predictor.predict(read_chips(store.folder, chips), features=True)
        np.save(folder / "features.npy", prediction.features)

    record = TrainingRecord.read(model.folder)
    cache = Cache(project.state / "features" / short_hash(record.task_name), "evaluate")
    known = np.load(
        cache.entry((record.fingerprint, list(chips["pixel_hash"])), write) / "features.npy"
    )
    cache.prune()
    centre = known.mean(axis=0)
    known = (known - centre) / (np.linalg.norm(known - centre, axis=1, keepdims=True) + 1e-9)
    parts = np.array_split(features - centre, len(features) // CHIPS_AT_ONCE + 1)
    nearest = np.concatenate([np.argsort(-part @ known.T)[:, :SIMILAR] for part in parts])
    return [chips.iloc[rows] for rows in nearest]
