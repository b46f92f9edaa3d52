"""What training one model on one task comes to. Working that out needs no torch."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sarship.dataset.columns import as_stored
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.files.cache import Cache
from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.settings.schema import Model, Params
from sarship.training.own_network import network_of
from sarship.training.pretrained import naming_the_model, pretrained_hash
from sarship.training.record import CHECKPOINT

LEARNT_FROM = [
    "pixel_hash",
    "ships",
    "split",
    "task_class",
    "length_m",
    "width_m",
    "row_m",
    "col_m",
]


@dataclass(frozen=True)
class Plan:
    task: str
    model: str
    chips: pd.DataFrame  # the training and validation splits
    settings: Model
    skipped: str  # why the pair makes no sense, or ""
    data_hash: str
    recipe_hash: str
    pretrained_hash: str
    cache: Cache
    folder: Path  # the cache's entry for the finished model
    checkpoint: Path

    @property
    def needs_training(self) -> bool:
        return not self.skipped and not self.folder.is_dir()


def plan_training(project: Project, params: Params, task: str, model: str) -> Plan:
    chips = used(read_split(project.split(task))).query("split != 'test'")
    settings = params.models[model].for_task(task)
    has = chips.loc[chips["split"] == "train", ["has_co_pol", "has_cross_pol"]].any()
    with naming_the_model(model):
        network = network_of(project, params, model).for_polarisations(*map(bool, has))
    skipped = SplitSummary.read(project.split(task)).skipped
    if network is None:
        skipped = skipped or "Not trained: the chips lack a polarisation that it needs."
    settings = settings.model_copy(update={"network": network or settings.network})
    data_hash = short_hash(as_stored(chips[LEARNT_FROM]).to_csv(index=False))
    balance = as_stored(chips[["weight", "sampling_weight"]]).to_csv(index=False)
    recipe_hash = short_hash(
        data_hash, balance, params.tasks[task].model_dump_json(), settings.model_dump_json()
    )
    weights_hash = pretrained_hash(project, settings)
    key = recipe_hash, weights_hash, params.compute.precision
    cache = Cache(project.state / "training" / task / model, "train")
    return Plan(
        *(task, model, chips, settings, skipped, data_hash, recipe_hash, weights_hash, cache),
        folder=cache.path(key),
        checkpoint=cache.path((key, "unfinished")) / CHECKPOINT,
    )
