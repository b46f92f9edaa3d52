"""The champion's score on today's test ships, which differ from those that it was judged on."""

import logging
import tempfile
from pathlib import Path

from pydantic import BaseModel

from sarship.dataset.columns import class_numbers
from sarship.dataset.identity import describe_ships
from sarship.dataset.split import read_split, used
from sarship.hashing import short_hash
from sarship.layout import MODEL_FILES, Project
from sarship.promotion.fairness import held_out_hash, means_the_same, unseen
from sarship.registry.tracking import CHAMPION, Registry
from sarship.scores import mean_macro_f1
from sarship.versions import STAGE_VERSIONS
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
TAG = "todays_score"


class TodaysScore(BaseModel):
    version: int
    key: str = ""  # of the test chips and the version of the stage
    macro_f1: float | None
    tested_on: str


def todays_score(registry: Registry, name: str) -> TodaysScore | None:
    """As of the last run, if that scored today's champion."""
    text = registry.client.get_registered_model(name).tags.get(TAG)
    score = TodaysScore.model_validate_json(text) if text else None
    return score if score and score.version == registry.aliases(name).get(CHAMPION) else None


def update_todays_score(registry: Registry, project: Project, name: str) -> None:
    tasks = (name, name.removesuffix("-simulated"))
    folder = next(filter(Path.is_dir, map(project.split, tasks)), None)
    if folder is None or (version := registry.aliases(name).get(CHAMPION)) is None:
        return
    table, known = read_split(folder), todays_score(registry, name)
    key = short_hash(held_out_hash(table), STAGE_VERSIONS["promote"])
    if known and known.key == key:
        return
    from sarship.evaluation.scoring import score_chips
    from sarship.promotion.inputs import Candidate

    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        try:
            model = Candidate.load(
                registry.fetch(name, version, Path(scratch), MODEL_FILES), version
            )
            fair = unseen(table, model.seen) & means_the_same(table, model.record.task)
            fair &= table["radiometry"] == model.predictor.manifest.preprocessing.radiometry
            if noise := model.predictor.manifest.thermal_noise:
                fair &= table["thermal_noise"].isin(["", noise])
            chips = used(table[fair & table["task_class"].isin(model.classes)])
            chips = chips.query("split == 'test'")
            probabilities = score_chips(model.predictor, project.store, chips)[0]
        except (SarshipError, OSError) as error:
            log.warning("%s version %d cannot be scored on today's ships: %s", name, version, error)
            return
    actual = class_numbers(chips, model.classes)
    score = TodaysScore(
        version=version,
        key=key,
        macro_f1=mean_macro_f1(actual, probabilities) if len(chips) else None,
        tested_on=describe_ships(chips["ship"]),
    )
    registry.client.set_registered_model_tag(name, TAG, score.model_dump_json())
