"""The gate's rules, applied to two models that were loaded afresh from the registry."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers, sensor_modes, sizes_m
from sarship.dataset.split import used
from sarship.evaluation.comparison import (
    VETO_ALPHA,
    Comparison,
    Difference,
    Trial,
    compare,
    gain_in_macro_f1,
)
from sarship.evaluation.fairness import among, means_the_same, newest, unseen
from sarship.evaluation.results import (
    CHAMPION,
    MAJORITY,
    SIZE_ONLY,
    read_metrics,
    read_probabilities,
)
from sarship.evaluation.scoring import score_chips
from sarship.evaluation.verdict import Evidence, Limit, Verdict
from sarship.scores import excess_calibration_error, mean_macro_f1
from sarship.settings.schema import Params
from sarship.store import read_chips
from sarship.training.record import TrainingRecord, read_seen
from sarship_models.chip import RADIOMETRIES, has_size
from sarship_models.predictor import Predictor

MIN_SHIPS = 10
# A GPU's and a CPU's probabilities differ by less than this; a broken model's by far more.
MAX_RELOAD_GAP = 0.01


@dataclass(frozen=True)
class Contender:
    predictor: Predictor
    record: TrainingRecord
    seen: pd.DataFrame

    @classmethod
    def load(cls, folder: Path) -> "Contender":
        return cls(Predictor.load(folder), TrainingRecord.read(folder), read_seen(folder))

    @property
    def classes(self) -> list[str]:
        return self.predictor.manifest.classes


@dataclass(frozen=True)
class Court:
    """One task's chips and evaluation, as they are today."""

    table: pd.DataFrame
    store: Path
    evaluation: Path
    params: Params

    def side(self, name: str) -> pd.DataFrame:
        return used(self.table).query("side == @name")

    def score(self, model: Contender, chips: pd.DataFrame, classes: list[str]) -> np.ndarray:
        return among(score_chips(model.predictor, self.store, chips)[0], model.classes, classes)

    def evidence(self, chips: pd.DataFrame, classes: list[str], own: list[str]) -> Evidence:
        """The evaluation's models and baselines, which know the classes `own`."""
        probabilities = {
            name: among(read_probabilities(self.evaluation, name, chips, own), own, classes)
            for name in read_metrics(self.evaluation)
        }
        return Evidence(chips, classes, probabilities)


def judge(
    court: Court, challenger: Contender, champion: Contender | None, name: str
) -> tuple[Verdict, Evidence]:
    """`name` is the challenger's in the evaluation."""
    verdict = Verdict(outcome="refused", reasons=[])
    test, classes = court.side("test"), challenger.classes
    fresh = court.score(challenger, test, classes)
    own_evidence = court.evidence(test, classes, classes)
    verdict.limits = _limits(court, challenger, fresh, own_evidence.probabilities[name])
    vetoes = [
        f"Its {limit.name} is {limit.value:.3g}, past the limit of {limit.limit:g}."
        for limit in verdict.limits
        if not limit.passed
    ]

    fair = unseen(court.table, challenger.seen)
    if champion:
        classes = [each for each in classes if each in champion.classes]
        comparable = court.table["task_class"].isin(classes)
        comparable &= means_the_same(court.table, champion.record.task)
        fair &= comparable & unseen(court.table, champion.seen)
        if changed := sorted({*challenger.classes} ^ {*champion.classes}):
            verdict.notes.append(
                f"Not compared, as only one model knows them: {', '.join(changed)}."
            )
    chips = newest(test[fair[test.index]], court.params.gate.newest_scenes)
    if obstacle := _obstacle(court, challenger, champion, chips, classes):
        verdict.reasons = [f"No fair comparison exists: {obstacle}.", *vetoes]
        return verdict, own_evidence

    evidence = court.evidence(chips, classes, challenger.classes)
    rows = test.index.get_indexer(chips.index)
    evidence.probabilities[name] = among(fresh[:, rows], challenger.classes, classes)
    if champion:
        evidence.probabilities[CHAMPION] = court.score(champion, chips, classes)
        validation = court.side("validation")
        trained_on = pd.concat([challenger.seen, champion.seen]).query("side == 'train'")
        validation = validation[(comparable & unseen(court.table, trained_on))[validation.index]]
        if loss := _loses_on_validation(court, challenger, champion, validation, classes, verdict):
            verdict.reasons = [loss, *vetoes]
            return verdict, evidence

    incumbent = evidence.probabilities[CHAMPION if champion else MAJORITY]
    trial = Trial(
        classes,
        chips["ship"].to_numpy(),
        sensor_modes(chips).to_numpy(),
        class_numbers(chips, classes),
        incumbent.argmax(axis=2),
        evidence.probabilities[name].argmax(axis=2),
    )
    verdict.comparison = compare(trial, court.params.split.min_test_ships)
    won, verdict.reasons = read_comparison(
        verdict.comparison, court.params.gate.alpha, champion is None
    )
    verdict.size_only = gain = _against_size_only(evidence, name)
    if gain and gain.veto:
        vetoes.append(f"With AIS size it is worse than the size alone: {gain.in_points()}.")
    verdict.reasons = vetoes + verdict.reasons
    if won and not vetoes:
        verdict.outcome = "held" if court.params.gate.mode == "review" else "promoted"
    return verdict, evidence


def _against_size_only(evidence: Evidence, name: str) -> Difference | None:
    """On the chips that have a size, if they are enough."""
    known = has_size(sizes_m(evidence.chips))
    chips, classes = evidence.chips[known], evidence.classes
    if SIZE_ONLY not in evidence.probabilities or chips["ship"].nunique() < MIN_SHIPS:
        return None
    both = np.stack([evidence.probabilities[each][:1, known] for each in (SIZE_ONLY, name)])
    ships, actual = chips["ship"].to_numpy(), class_numbers(chips, classes)
    gain = gain_in_macro_f1(SIZE_ONLY, ships, actual, both.argmax(axis=3), classes)
    gain.veto = gain.p_no_loss <= VETO_ALPHA
    return gain


def _obstacle(
    court: Court,
    challenger: Contender,
    champion: Contender | None,
    chips: pd.DataFrame,
    classes: list[str],
) -> str:
    if champion:
        ours, theirs = challenger.predictor.manifest, champion.predictor.manifest
        if ours.sensor != theirs.sensor:
            return f"the champion reads {theirs.sensor}, and the task is now {ours.sensor}"
        if (old := theirs.preprocessing.radiometry) != ours.preprocessing.radiometry:
            return f"the champion reads {RADIOMETRIES[old]}, which the task no longer has"
        if len(classes) < 2:
            return "the two models share fewer than two classes"
    where = " in dated scenes (`gate.newest_scenes`)" if court.params.gate.newest_scenes else ""
    if (ships := chips["ship"].nunique()) < MIN_SHIPS:
        return f"only {ships} test ships{where} were never trained on, and {MIN_SHIPS} are needed"
    if chips["task_class"].nunique() < 2:
        return f"the unseen test ships{where} are all of one class"
    return ""


def _loses_on_validation(
    court: Court,
    challenger: Contender,
    champion: Contender,
    chips: pd.DataFrame,
    classes: list[str],
    verdict: Verdict,
) -> str:
    """Spares the test ships a challenger that is unlikely to be better."""
    if chips.empty:
        return "No fair comparison exists: the champion trained on every validation ship."
    ours, theirs = (
        mean_macro_f1(class_numbers(chips, classes), court.score(model, chips, classes))
        for model in (challenger, champion)
    )
    verdict.validation = {"challenger": ours, "champion": theirs}
    if ours > theirs:
        return ""
    return (
        f"It is no better on validation (macro-F1 {ours:.3f} against the champion's "
        f"{theirs:.3f}), so it was not put to the test ships."
    )


def read_comparison(comparison: Comparison, alpha: float, first: bool) -> tuple[bool, list[str]]:
    overall = comparison.overall
    rival = "the majority class" if first else "the champion"
    margin = (
        f"macro-F1 {overall.challenger:.3f} against {overall.incumbent:.3f} on {overall.ships} "
        f"unseen ships, {overall.in_points()}"
    )
    if first:
        # The majority class is unbeatable on its own class, so no slice can veto.
        for each in comparison.slices:
            each.judged = each.veto = False
        # Mere guessing beats it on macro-F1, but not on balanced accuracy.
        if overall.p_no_gain <= alpha < comparison.balanced_accuracy.p_no_gain:
            recall = comparison.balanced_accuracy.in_points()
            return False, [f"It does not clearly beat {rival} on balanced accuracy: {recall}."]
    vetoes = [f"It loses on {s.name}: {s.in_points()}." for s in comparison.slices if s.veto]
    beats = "beats" if overall.p_no_gain <= alpha else "does not clearly beat"
    return comparison.wins(alpha), [*vetoes, f"It {beats} {rival}: {margin}."]


def _limits(
    court: Court, model: Contender, fresh: np.ndarray, evaluated: np.ndarray
) -> list[Limit]:
    gate, chips = court.params.gate, court.side("test")
    gap = np.abs(fresh - evaluated).max()
    correct = fresh.argmax(axis=2) == class_numbers(chips, model.classes)
    calibration = max(map(excess_calibration_error, fresh.max(axis=2), correct))
    seconds = []
    for chip in read_chips(court.store, chips.head(7)):
        if not model.predictor.manifest.refusal(chip):
            started = time.perf_counter()
            model.predictor.predict([chip])
            seconds.append(time.perf_counter() - started)
    latency_ms = 1000 * statistics.median(seconds or [0])
    return [
        Limit(name="gap from its evaluation after reloading", value=gap, limit=MAX_RELOAD_GAP),
        Limit(name="excess calibration error", value=calibration, limit=gate.max_calibration_error),
        Limit(name="latency in ms on this CPU", value=latency_ms, limit=gate.max_latency_ms),
    ]
