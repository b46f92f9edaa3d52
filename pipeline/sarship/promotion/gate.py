"""The gate's rules, applied to two models that were loaded afresh from the registry."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers, sensor_modes, sizes_m
from sarship.dataset.identity import describe_ships, identity_caveat
from sarship.evaluation.results import CHAMPION, MAJORITY, SIZE_ONLY
from sarship.promotion.comparison import (
    VETO_ALPHA,
    Comparison,
    Difference,
    PairedPredictions,
    compare,
    gain_in_macro_f1,
)
from sarship.promotion.fairness import as_delivered, newest
from sarship.promotion.inputs import Candidate, GateInputs, shared_classes
from sarship.promotion.limits import LATENCY, measure_limits
from sarship.promotion.retraining import (
    is_clear_loss,
    is_tolerable,
    validation_counts,
    why_no_retrain,
)
from sarship.promotion.verdict import (
    Evidence,
    Verdict,
    describe_settings,
    gate_settings,
    unusual_settings,
)
from sarship.settings.schema import Params
from sarship_models.chip import RADIOMETRIES, has_size

MIN_SHIPS = 10


def open_verdict(params: Params) -> Verdict:
    """A refusal that awaits its reasons, with the settings on record."""
    verdict = Verdict(outcome="refused", reasons=[], settings=gate_settings(params))
    unusual = unusual_settings(verdict.settings)
    unusual.pop("gate.mode", None)
    if unusual:
        verdict.notes.append(f"The gate is not at its defaults ({describe_settings(unusual)}).")
    return verdict


def judge(
    inputs: GateInputs,
    challenger: Candidate,
    champion: Candidate | None,
    best: Candidate | None = None,
) -> tuple[Verdict, Evidence]:
    """`best` is an earlier champion that scored higher than today's, if there is one."""
    gate, name = inputs.params.gate, challenger.record.model_name
    verdict, classes = open_verdict(inputs.params), shared_classes(challenger, champion)
    own_evidence = inputs.evidence(inputs.split("test"), challenger.classes, challenger.classes)
    verdict.limits = measure_limits(inputs, challenger, own_evidence.probabilities[name])
    failed = [limit for limit in verdict.limits if not limit.passed]
    vetoes = [
        f"Its {each.name} is {each.value:.3g}, past the limit of {each.limit:g}." for each in failed
    ]
    verdict.may_pass = [limit.name for limit in failed] == [LATENCY]
    _choose_policy(verdict, challenger, champion, gate.retrain_tolerance)

    chips = newest(inputs.fair_chips("test", challenger, champion), gate.newest_scenes)
    if obstacle := _obstacle(inputs, challenger, champion, chips, classes):
        verdict.reasons = [f"No fair comparison exists: {obstacle}.", *vetoes]
        return verdict, own_evidence
    evidence = inputs.evidence(chips, classes, challenger.classes)
    evidence.probabilities[name] = inputs.score(challenger, chips, classes)
    if champion:
        evidence.probabilities[CHAMPION] = inputs.score(champion, chips, classes)
    verdict.left_out = len(inputs.split("test")) - len(chips)
    incumbent = evidence.probabilities[CHAMPION if champion else MAJORITY]
    won, reasons = _contest(inputs, challenger, champion, best, verdict, chips, incumbent)
    doubt = _doubt_of_corrections(inputs, challenger, champion, best, verdict, won)
    verdict.size_only = gain = _against_size_only(evidence, name) if verdict.comparison else None
    if gain and gain.veto:
        # Refusing a retrain for this would keep a champion that has the same fault.
        gain.veto = verdict.policy != "retrain"
        said = vetoes if gain.veto else verdict.notes
        said.append(f"With AIS size it is worse than the size alone: {gain.on_its_ships()}.")
    verdict.reasons = vetoes + reasons if verdict.comparison else reasons + vetoes
    if (won or doubt) and not vetoes:
        verdict.outcome = "held" if gate.mode == "review" or doubt else "promoted"
        verdict.reasons = [*filter(None, [doubt]), *verdict.reasons]
    return verdict, evidence


def _contest(
    inputs: GateInputs,
    challenger: Candidate,
    champion: Candidate | None,
    best: Candidate | None,
    verdict: Verdict,
    chips: pd.DataFrame,
    incumbent: np.ndarray,
) -> tuple[bool, list[str]]:
    """Whether the challenger does well enough on these test chips, and why. Fills in `verdict`."""
    if champion and (loss := _loses_on_validation(inputs, challenger, champion, verdict)):
        return False, [loss]
    classes = shared_classes(challenger, champion)
    predictions = PairedPredictions(
        classes,
        chips["ship"].to_numpy(),
        sensor_modes(chips).to_numpy(),
        class_numbers(chips, classes),
        incumbent.argmax(axis=2),
        inputs.score(challenger, chips, classes).argmax(axis=2),
    )
    alpha = VETO_ALPHA if verdict.policy == "retrain" else inputs.params.gate.alpha
    verdict.comparison = compare(predictions, inputs.params.split.min_test_ships, alpha)
    verdict.tested_on = describe_ships(chips["ship"])
    verdict.notes += filter(None, [identity_caveat(chips)])
    tested_on = describe_ships(chips["ship"], "unseen")
    if verdict.policy == "retrain":
        rivals = [model for model in (champion, best) if model]
        return _judge_retrain(inputs, challenger, rivals, verdict, tested_on)
    return read_comparison(verdict.comparison, alpha, champion is None, tested_on)


def _doubt_of_corrections(
    inputs: GateInputs,
    challenger: Candidate,
    champion: Candidate | None,
    best: Candidate | None,
    verdict: Verdict,
    won: bool,
) -> str:
    """Labels that were corrected toward one model's answers favour that model, so they must not
    decide alone. Says why a person must, or gives ""."""
    table, count = as_delivered(inputs.table)
    if not (champion and count):
        return ""
    before, other = replace(inputs, table=table), verdict.model_copy(deep=True)
    chips = newest(
        before.fair_chips("test", challenger, champion), inputs.params.gate.newest_scenes
    )
    if chips.empty:
        return ""
    incumbent = before.score(champion, chips, shared_classes(challenger, champion))
    won_before, reasons = _contest(before, challenger, champion, best, other, chips, incumbent)
    corrected = f"{count} held-out chip{'s' * (count != 1)}"
    if won_before == won:
        verdict.notes.append(f"The verdict is the same without the corrections to {corrected}.")
        return ""
    return (
        f"It passes only {'with' if won else 'without'} the corrections to {corrected}, which may "
        f"favour one model, so a person decides. On the labels as delivered: {reasons[-1]} "
        "What follows is on the corrected labels."
    )


def _choose_policy(
    verdict: Verdict, challenger: Candidate, champion: Candidate | None, tolerance: float | None
) -> None:
    if champion is None:
        verdict.policy = "first model"
        return
    if changed := sorted({*challenger.classes} ^ {*champion.classes}):
        verdict.notes.append(f"Not compared, as only one model knows them: {', '.join(changed)}.")
    cause = why_no_retrain(challenger.record, champion.record)
    if not cause and {*champion.classes} - {*challenger.classes}:
        cause = "it lacks a class that the champion knows"
    if cause:
        verdict.notes.append(f"It needs a clear win, because {cause}.")
    elif tolerance is not None:
        verdict.policy = "retrain"


def _judge_retrain(
    inputs: GateInputs,
    challenger: Candidate,
    rivals: list[Candidate],
    verdict: Verdict,
    tested_on: str,
) -> tuple[bool, list[str]]:
    """The first of `rivals` is the champion."""
    gate, comparison = inputs.params.gate, verdict.comparison
    assert comparison and gate.retrain_tolerance is not None
    losses = _slice_losses(comparison)
    if is_clear_loss(comparison.overall):
        margin = _margin(comparison.overall, tested_on)
        return False, [*losses, f"It is clearly worse than the champion: {margin}."]
    scores, won = [], not losses
    for rival in rivals:
        counts = validation_counts(challenger.record, rival.record)
        splits = ["test", "validation"] if counts else ["test"]
        chips = pd.concat(inputs.fair_chips(split, challenger, rival) for split in splits)
        if (chips := newest(chips, gate.newest_scenes)).empty:
            continue
        verdict.retrain_gains[rival.version] = gain = inputs.gain(challenger, rival, chips)
        won &= is_tolerable(gain.gain, gate.retrain_tolerance)
        who = "the champion" if rival is rivals[0] else f"version {rival.version}, the best so far"
        ships = f"{describe_ships(chips['ship'], 'unseen')} ({' and '.join(splits)})"
        scores.append(f"Against {who}: {_margin(gain, ships)}.")
    rule = (
        "It is the champion's recipe on changed data, which is promoted unless it scores over "
        f"{100 * gate.retrain_tolerance:.1f} points lower."
    )
    return won, [*losses, rule, *scores]


def _against_size_only(evidence: Evidence, name: str) -> Difference | None:
    """On the chips that have a size, if they are enough."""
    known = has_size(sizes_m(evidence.chips))
    chips, classes = evidence.chips[known], evidence.classes
    if SIZE_ONLY not in evidence.probabilities or chips["ship"].nunique() < MIN_SHIPS:
        return None
    both = np.stack([evidence.probabilities[each][:1, known] for each in (SIZE_ONLY, name)])
    ships, actual = chips["ship"].to_numpy(), class_numbers(chips, classes)
    gain = gain_in_macro_f1(SIZE_ONLY, ships, actual, both.argmax(axis=3), classes, VETO_ALPHA)
    gain.veto = is_clear_loss(gain)
    return gain


def _obstacle(
    inputs: GateInputs,
    challenger: Candidate,
    champion: Candidate | None,
    chips: pd.DataFrame,
    classes: list[str],
) -> str:
    if champion:
        ours, theirs = challenger.predictor.manifest, champion.predictor.manifest
        if ours.sensor != theirs.sensor:
            return f"the champion reads {theirs.sensor}, and the task is now {ours.sensor}"
        if (old := theirs.preprocessing.radiometry) != ours.preprocessing.radiometry:
            return f"the champion reads {RADIOMETRIES[old]}, which the task no longer has"
        if (
            theirs.thermal_noise
            and not chips["thermal_noise"].isin(["", theirs.thermal_noise]).all()
        ):
            return f"the champion reads only chips with their thermal noise {theirs.thermal_noise}"
        if len(classes) < 2:
            return "the two models share fewer than two classes"
    where = " in dated scenes (`gate.newest_scenes`)" if inputs.params.gate.newest_scenes else ""
    if chips["ship"].nunique() < MIN_SHIPS:
        ships = describe_ships(chips["ship"], "test")
        return f"only {ships}{where} were never trained on, and {MIN_SHIPS} are needed"
    if chips["task_class"].nunique() < 2:
        return f"the unseen test chips{where} are all of one class"
    return ""


def _loses_on_validation(
    inputs: GateInputs, challenger: Candidate, champion: Candidate, verdict: Verdict
) -> str:
    """Spares the test ships a challenger that is unlikely to pass."""
    if (chips := inputs.fair_chips("validation", challenger, champion)).empty:
        return "No fair comparison exists: the champion trained on every validation ship."
    verdict.validation = gain = inputs.gain(challenger, champion, chips, VETO_ALPHA)
    gain.veto = is_clear_loss(gain) if verdict.policy == "retrain" else gain.gain <= 0
    if not gain.veto:
        return ""
    return (
        f"It is no better on validation ({_margin(gain, describe_ships(chips['ship']))}), so it "
        "was not put to the test ships."
    )


def _margin(difference: Difference, ships: str) -> str:
    scores = f"macro-F1 {difference.challenger:.3f} against {difference.incumbent:.3f}"
    return f"{scores} on {ships}, {difference.in_points()}"


def _slice_losses(comparison: Comparison) -> list[str]:
    return [f"It loses on {s.name}: {s.on_its_ships()}." for s in comparison.slices if s.veto]


def read_comparison(
    comparison: Comparison, alpha: float, first: bool, tested_on: str = "the test ships"
) -> tuple[bool, list[str]]:
    overall = comparison.overall
    rival, margin = "the majority class" if first else "the champion", _margin(overall, tested_on)
    if first:
        # The majority class is unbeatable on its own class, so no slice can veto.
        for each in comparison.slices:
            each.judged = each.veto = False
        # Mere guessing beats it on macro-F1, but not on balanced accuracy.
        if overall.p_no_gain <= alpha < comparison.balanced_accuracy.p_no_gain:
            recall = f"{comparison.balanced_accuracy.in_points()} on {tested_on}"
            return False, [f"It does not clearly beat {rival} on balanced accuracy: {recall}."]
    beats = "beats" if overall.p_no_gain <= alpha else "does not clearly beat"
    return comparison.wins(alpha), [*_slice_losses(comparison), f"It {beats} {rival}: {margin}."]
