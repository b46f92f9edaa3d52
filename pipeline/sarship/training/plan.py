"""What training one model on one task comes to. Working that out needs no torch."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import sarship_models
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.hashing import files_hash, short_hash
from sarship.layout import Project
from sarship.settings.schema import Model, Params
from sarship.training.record import RECORD

LEARNT_FROM = ["pixel_hash", "ships", "side", "task_class", "length_m", "width_m", "row_m", "col_m"]


@dataclass(frozen=True)
class Plan:
    task: str
    model: str
    chips: pd.DataFrame  # the training and validation sides
    settings: Model
    skipped: str  # why the pair makes no sense, or ""
    data_hash: str
    recipe_hash: str
    pretrained_hash: str
    # Holds the checkpoint, then the model. It is outside the outputs, which DVC deletes.
    folder: Path

    @property
    def needs_training(self) -> bool:
        return not self.skipped and not (self.folder / RECORD).is_file()


def plan_training(project: Project, params: Params, task: str, model: str) -> Plan:
    chips = used(read_split(project.split(task))).query("side != 'test'")
    settings = params.models[model]
    has = chips.loc[chips["side"] == "train", ["has_co_pol", "has_cross_pol"]].any()
    network = settings.network.for_polarisations(*map(bool, has))
    skipped = SplitSummary.read(project.split(task)).skipped
    if network is None:
        skipped = skipped or "Not trained: the chips lack a polarisation that it needs."
    settings = settings.model_copy(update={"network": network or settings.network})
    data_hash = short_hash(chips[LEARNT_FROM].to_csv(index=False))
    balance = chips[["weight", "odds"]].to_csv(index=False)
    recipe_hash = short_hash(
        data_hash, balance, params.tasks[task].model_dump_json(), settings.model_dump_json()
    )
    weights = getattr(settings.network, "pretrained", None)
    is_here = isinstance(weights, str) and (project.root / weights).is_file()
    pretrained_hash = files_hash([project.root / str(weights)]) if is_here else ""
    key = short_hash(recipe_hash, pretrained_hash, params.compute.precision, training_code_hash())
    folder = project.state / "training" / task / model / key
    return Plan(
        task, model, chips, settings, skipped, data_hash, recipe_hash, pretrained_hash, folder
    )


def training_code_hash() -> str:
    packages = Path(__file__).parent, Path(sarship_models.__file__).parent
    return short_hash(*(files_hash(package.rglob("*.py")) for package in packages))
