"""Loads a challenger and the champion back from the registry, and has the gate judge them."""

import tempfile
from pathlib import Path

import mlflow
import numpy as np

from sarship.dataset.split import SplitSummary, read_split
from sarship.layout import MODEL_FILES, Project
from sarship.promotion.gate import judge, open_verdict
from sarship.promotion.inputs import Candidate, GateInputs
from sarship.promotion.limits import MAX_RELOAD_GAP
from sarship.promotion.verdict import GateResult
from sarship.registry.tracking import CHAMPION, Registry
from sarship.settings.schema import Params
from sarship.store.chips import read_chips
from sarship.training.record import TrainingRecord
from sarship_models.errors import SarshipError
from sarship_models.serving import as_request
from sarship_models.visibility import shows_a_ship

SERVED_CHIPS = 4


def judge_version(
    registry: Registry,
    project: Project,
    params: Params,
    name: str,
    version: int,
    record: TrainingRecord,
    commit: str,
    best_version: int | None,
) -> GateResult:
    task, champion_version = record.task_name, registry.aliases(name).get(CHAMPION)
    inputs = GateInputs(
        read_split(project.split(task)), project.store, project.evaluation(task), params
    )
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        # A failed download raises, since it says nothing of the model: the next run tries again.
        folder = registry.fetch(name, version, Path(scratch))
        numbers = {number for number in (champion_version, best_version) if number}
        folders = {number: registry.fetch(name, number, Path(scratch)) for number in numbers}
        rivals = {}
        try:
            for number, own in folders.items():
                failure = f"No fair comparison exists: version {number} does not load"
                rivals[number] = Candidate.load(own / MODEL_FILES, number)
            failure = "It does not reload from the registry"
            challenger = _load_as_served(folder, version, inputs)
        except Exception as error:  # damaged files can raise anything
            cause = str(error).partition("\n")[0][:200]
            classes = SplitSummary.read(project.split(task)).classes
            verdict = open_verdict(params)
            verdict.reasons, verdict.may_pass = [f"{failure} ({cause})."], True
            evidence = inputs.evidence(inputs.split("test"), classes, classes)
            return GateResult(
                name, version, commit, record, champion_version, None, verdict, evidence
            )
        champion = rivals.pop(champion_version) if champion_version else None
        verdict, evidence = judge(inputs, challenger, champion, *rivals.values())
    champion_record = champion.record if champion else None
    return GateResult(
        name, version, commit, record, champion_version, champion_record, verdict, evidence
    )


def _load_as_served(folder: Path, version: int, inputs: GateInputs) -> Candidate:
    model = Candidate.load(folder / MODEL_FILES, version)
    some = read_chips(inputs.store, inputs.split("test").head(SERVED_CHIPS))
    chips = [
        chip for chip in some if not model.predictor.manifest.refusal(chip) and shows_a_ship(chip)
    ]
    served = mlflow.pyfunc.load_model(str(folder)).predict(as_request(chips)).filter(regex="^p_")
    if not np.allclose(served, model.predictor.predict(chips).with_size, atol=MAX_RELOAD_GAP):
        raise SarshipError("its pyfunc gives other answers than its weights")
    return model
