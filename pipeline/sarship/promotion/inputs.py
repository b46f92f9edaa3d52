"""What the gate judges: models that were loaded from the registry, and today's chips."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers
from sarship.dataset.split import used
from sarship.evaluation.results import read_metrics, read_probabilities
from sarship.evaluation.scoring import score_chips
from sarship.promotion.comparison import USUAL_ALPHA, Difference, gain_in_macro_f1
from sarship.promotion.fairness import among, means_the_same, unseen
from sarship.promotion.verdict import Evidence
from sarship.settings.schema import Params
from sarship.training.record import TrainingRecord, read_seen
from sarship_models.predictor import Predictor


@dataclass(frozen=True)
class Candidate:
    predictor: Predictor
    record: TrainingRecord
    seen: pd.DataFrame
    version: int

    @classmethod
    def load(cls, folder: Path, version: int) -> "Candidate":
        return cls(Predictor.load(folder), TrainingRecord.read(folder), read_seen(folder), version)

    @property
    def classes(self) -> list[str]:
        return self.predictor.manifest.classes


@dataclass(frozen=True)
class GateInputs:
    """One task's chips and evaluation, as they are today."""

    table: pd.DataFrame
    store: Path
    evaluation: Path
    params: Params
    _scored: dict[tuple[int, str], np.ndarray] = field(default_factory=dict)

    def split(self, name: str) -> pd.DataFrame:
        return used(self.table).query("split == @name")

    def score(self, model: Candidate, chips: pd.DataFrame, classes: list[str]) -> np.ndarray:
        """Each held-out chip goes through a model once."""
        new = chips[[(model.version, each) not in self._scored for each in chips["chip_id"]]]
        answers = score_chips(model.predictor, self.store, new)[0].swapaxes(0, 1)
        self._scored.update(
            zip(((model.version, each) for each in new["chip_id"]), answers, strict=True)
        )
        own = np.stack([self._scored[model.version, each] for each in chips["chip_id"]], axis=1)
        return among(own, model.classes, classes)

    def fair_chips(
        self, split: str, challenger: Candidate, rival: Candidate | None
    ) -> pd.DataFrame:
        """The chips of classes that both models know, whose ships neither has learnt from."""
        seen = pd.concat([model.seen for model in (challenger, rival) if model])
        fair = unseen(self.table, seen if split == "test" else seen.query("split == 'train'"))
        fair &= self.table["task_class"].isin(shared_classes(challenger, rival))
        if rival:
            fair &= means_the_same(self.table, rival.record.task)
        chips = self.split(split)
        return chips[fair[chips.index]]

    def gain(
        self,
        challenger: Candidate,
        rival: Candidate,
        chips: pd.DataFrame,
        alpha: float = USUAL_ALPHA,
    ) -> Difference:
        classes = shared_classes(challenger, rival)
        said = np.stack([self.score(m, chips, classes).argmax(axis=2) for m in (rival, challenger)])
        ships, actual = chips["ship"].to_numpy(), class_numbers(chips, classes)
        return gain_in_macro_f1("macro-F1", ships, actual, said, classes, alpha)

    def evidence(self, chips: pd.DataFrame, classes: list[str], own: list[str]) -> Evidence:
        """The evaluation's models and baselines, which know the classes `own`."""
        probabilities = {
            name: among(read_probabilities(self.evaluation, name, chips, own), own, classes)
            for name in read_metrics(self.evaluation)
        }
        return Evidence(chips, classes, probabilities)


def shared_classes(challenger: Candidate, rival: Candidate | None) -> list[str]:
    return [name for name in challenger.classes if rival is None or name in rival.classes]
