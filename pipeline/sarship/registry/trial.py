"""Loads a challenger and the champion back from the registry, and puts them before the gate."""

import tempfile
from pathlib import Path

import mlflow
import numpy as np

from sarship.dataset.split import SplitSummary, read_split
from sarship.evaluation.gate import MAX_RELOAD_GAP, Contender, Court, judge
from sarship.evaluation.verdict import Verdict
from sarship.layout import MODEL_FILES, Project
from sarship.registry.tracking import CHAMPION, Registry
from sarship.reports.model_review import Case
from sarship.settings.schema import Params
from sarship.store import read_chips
from sarship.training.record import TrainingRecord
from sarship_models.errors import SarshipError
from sarship_models.serving import as_request

SERVED_CHIPS = 4


def try_version(
    registry: Registry,
    project: Project,
    params: Params,
    name: str,
    version: int,
    record: TrainingRecord,
    commit: str,
) -> Case:
    task, reigning = record.task_name, registry.aliases(name).get(CHAMPION)
    court = Court(read_split(project.split(task)), project.store, project.evaluation(task), params)
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        # A failed download raises, since it says nothing of the model: the next run tries again.
        folder = registry.fetch(name, version, Path(scratch))
        reigning_folder = registry.fetch(name, reigning, Path(scratch)) if reigning else None
        failure = "No fair comparison exists: the champion does not load"
        try:
            champion = Contender.load(reigning_folder / MODEL_FILES) if reigning_folder else None
            failure = "It does not reload from the registry"
            challenger = _load_as_served(folder, court)
        except Exception as error:  # damaged files can raise anything
            cause = str(error).partition("\n")[0][:200]
            classes = SplitSummary.read(project.split(task)).classes
            verdict = Verdict(outcome="refused", reasons=[f"{failure} ({cause})."])
            evidence = court.evidence(court.side("test"), classes, classes)
            return Case(name, version, commit, record, reigning, None, verdict, evidence)
        verdict, evidence = judge(court, challenger, champion, record.model_name)
    champion_record = champion.record if champion else None
    return Case(name, version, commit, record, reigning, champion_record, verdict, evidence)


def _load_as_served(folder: Path, court: Court) -> Contender:
    model = Contender.load(folder / MODEL_FILES)
    some = read_chips(court.store, court.side("test").head(SERVED_CHIPS))
    chips = [chip for chip in some if not model.predictor.manifest.refusal(chip)]
    served = mlflow.pyfunc.load_model(str(folder)).predict(as_request(chips)).filter(regex="^p_")
    if not np.allclose(served, model.predictor.predict(chips).with_size, atol=MAX_RELOAD_GAP):
        raise SarshipError("its pyfunc gives other answers than its weights")
    return model
