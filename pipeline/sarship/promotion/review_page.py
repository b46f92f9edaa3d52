"""reports/model-review-<task>.html, and the model card that it ends with."""

from typing import Any

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers, sensor_modes
from sarship.dataset.corrections import COLUMNS
from sarship.dataset.identity import describe_ships
from sarship.dataset.split import SplitSummary, read_split, used
from sarship.evaluation.bootstrap import interval, resampled_confusions
from sarship.evaluation.results import CHAMPION, VALIDATION_SCORE, read_metrics
from sarship.evaluation.shape_model import score_by_ships
from sarship.layout import Project
from sarship.promotion.verdict import GateResult
from sarship.provenance import provenance
from sarship.registry.history import Event
from sarship.reports import charts
from sarship.reports.page import render, thumbnails
from sarship.scores import accuracy, calibration_error, confusion, macro, per_class
from sarship.settings.schema import Model
from sarship.store.chips import read_chips
from sarship.tables.text import as_csv
from sarship.training.record import read_seen
from sarship_models.chip import RADIOMETRIES
from sarship_models.export import Export
from sarship_models.manifest import Manifest

MISTAKES = 9


def card_facts(project: Project, result: GateResult) -> dict[str, str]:
    record, task = result.record, result.record.task_name
    folder = project.model(task, record.model_name)
    manifest, seen = Manifest.read(folder), read_seen(folder)
    train, shape = seen[seen["split"] == "train"], manifest.preprocessing
    scores = read_metrics(project.evaluation(task))[record.model_name]
    kind = "simulated chips" if manifest.simulated else "chips"
    limits = [
        "For any ship it names one of its classes, even if the ship is of none of them, and "
        "`unfamiliar` seldom catches those. Confidence holds for seas and class shares like the "
        "validation split's.",
        *SplitSummary.read(project.split(task)).notes(),
    ]
    if manifest.simulated:
        limits.insert(0, "Simulated data: its scores say nothing of real ships.")
    return {
        "Use": f"Names the type of the ship at the centre of a {manifest.sensor} chip.",
        "Classes": ", ".join(manifest.classes),
        "Input": f"{' and '.join(shape.polarisations).replace('_', '-')} "
        f"{RADIOMETRIES[shape.radiometry]}, {shape.size_px} pixels a side"
        + (f" at {shape.pixel_m:.3g} m" if shape.framing == "ground" else "")
        + ("; AIS length and width where known." if manifest.uses_size else "; no AIS."),
        "Network": f"{manifest.network.describe()}; "
        f"{record.parameters:,} parameters; epoch {record.kept_epoch} of {len(record.curves)}.",
        "Served as": f"{Export.read(folder) or 'fp32 on torch, as it was trained'}.",
        "Training data": f"{len(train):,} {kind}, from {describe_ships(train['ship'])}.",
        "Macro-F1 on the whole test split": f"{scores['with_ais']['macro_f1']:.3f} with AIS size, "
        f"{scores['without_ais']['macro_f1']:.3f} without.",
        "Limits": " ".join(limits),
        "Gate": f"{result.verdict.policy} policy; {result.verdict.settings_text()}.",
        "Data hash": record.data_hash,
        "Commit": result.commit,
    }


def model_card(project: Project, result: GateResult) -> str:
    return render("model_card.md", result=result, card=card_facts(project, result))


def model_review(project: Project, result: GateResult, events: list[Event]) -> str:
    """`events` is the history before this verdict."""
    evidence, own = result.evidence, result.record.model_name
    chips, classes = evidence.chips, evidence.classes
    actual = class_numbers(chips, classes)
    titles = {own: f"challenger: {own}, version {result.version}"}
    records = {"challenger": result.record}
    if result.champion_record and CHAMPION in evidence.probabilities:
        titles[CHAMPION] = (
            f"champion: {result.champion_record.model_name}, version {result.champion_version}"
        )
        records["champion"] = result.champion_record
    rivals = dict(zip(records, (evidence.probabilities[name] for name in titles), strict=True))
    titles |= {name: name for name in evidence.probabilities if name not in titles}
    predicted = np.stack([evidence.probabilities[name].argmax(axis=2) for name in titles])
    matrices = resampled_confusions(chips["ship"].to_numpy(), actual, predicted, len(classes))
    certainty = {
        name: (p.max(axis=2).ravel(), (p.argmax(axis=2) == actual).ravel())
        for name, p in rivals.items()
    }
    validation = read_metrics(project.evaluation(result.record.task_name))[own][VALIDATION_SCORE]
    has_ensemble = Model.model_validate(result.record.settings).network.has_ensemble
    return render(
        "model_review.html",
        made=provenance(project, f"the chips with hash {result.record.data_hash}", result.commit),
        weakest=_weakest_class(chips, classes, matrices[0, 0]),
        has_ensemble=has_ensemble,
        history=_history(result, events),
        more_data=_more_data(project, result, validation),
        result=result,
        simulated=bool(chips["simulated"].any()),
        chips=len(chips),
        ships=describe_ships(chips["ship"]),
        classes=classes,
        scores={title: _scores(matrices[:, i]) for i, title in enumerate(titles.values())},
        rivals={name: _details(matrices[0, i]) for i, name in enumerate(rivals)},
        modes=_modes(chips, actual, rivals),
        calibration={name: calibration_error(*pair) for name, pair in certainty.items()},
        charts=[
            charts.reliability(certainty),
            charts.learning_curve(records, "loss", "training loss"),
            charts.learning_curve(
                records,
                "validation_macro_f1",
                "validation macro-F1",
                validation if has_ensemble else None,
            ),
        ],
        mistakes=_mistakes(project, result, actual),
        corrections_header=",".join(COLUMNS),
        card=card_facts(project, result),
    )


def _weakest_class(chips: pd.DataFrame, classes: list[str], matrices: np.ndarray) -> str:
    f1 = per_class(matrices)["f1"]
    weakest = np.where(matrices[0].sum(axis=1) > 0, f1.mean(axis=0), np.inf).argmin()
    ships = describe_ships(chips.loc[chips["task_class"] == classes[weakest], "ship"], "test")
    return (
        f"Its weakest class is {classes[weakest]}, with an F1 of {f1[0, weakest]:.3f} with AIS "
        f"size and {f1[1, weakest]:.3f} without, on {ships}."
    )


def _history(result: GateResult, events: list[Event]) -> charts.Chart | None:
    """The verdicts that were reached on the test ships."""
    verdict, events = result.verdict, list(events)
    if verdict.comparison:
        numbers = verdict.comparison.overall.model_dump(include={"challenger", "incumbent"})
        this = {"version": result.version, "champion_before": result.champion_version}
        events.append(Event(action=verdict.outcome, reason="", numbers=numbers, **this))
    contests = [
        charts.Contest(
            *(e.time, e.version, e.action, e.numbers["challenger"]),
            champion=e.numbers["incumbent"] if e.champion_before else None,
        )
        for e in events
        if e.numbers
    ]
    return charts.contests(contests) if contests else None


def _more_data(project: Project, result: GateResult, whole: float) -> charts.Chart:
    folder = project.split(result.record.task_name)
    chips, summary = used(read_split(folder)), SplitSummary.read(folder)
    scores = score_by_ships(project.store, chips, result.record.task, summary.classes)
    seen = read_seen(project.model(result.record.task_name, result.record.model_name))
    ships = seen.loc[seen["split"] == "train", "ship"].nunique()
    noun = "ships, or scenes" if summary.has_anonymous else "ships"
    return charts.score_by_ships(scores, ships, whole, noun)


def _scores(matrices: np.ndarray) -> dict[str, tuple[float, float, float]]:
    f1, right = macro(matrices), accuracy(matrices)
    return {
        "mean": interval(f1.mean(axis=1)),
        "with": interval(f1[:, 0]),
        "without": interval(f1[:, 1]),
        "accuracy_with": interval(right[:, 0]),
        "accuracy_without": interval(right[:, 1]),
    }


def _details(matrices: np.ndarray) -> dict[str, Any]:
    return {"confusion": matrices.astype(int).tolist(), **per_class(matrices)}


def _modes(
    chips: pd.DataFrame, actual: np.ndarray, rivals: dict[str, np.ndarray]
) -> list[dict[str, Any]]:
    modes, table = sensor_modes(chips).to_numpy(), []
    for mode in sorted(set(modes)):
        rows = modes == mode
        scores = {
            name: [macro(confusion(actual[rows], p[rows].argmax(axis=1), p.shape[1])) for p in both]
            for name, both in rivals.items()
        }
        table.append({"name": mode or "unknown", "chips": int(rows.sum()), "scores": scores})
    return table


def _mistakes(project: Project, result: GateResult, actual: np.ndarray) -> list[dict[str, Any]]:
    evidence = result.evidence
    probabilities = evidence.probabilities[result.record.model_name][0]
    said = probabilities.argmax(axis=1)
    wrong = evidence.chips.assign(
        predicted=np.array(evidence.classes)[said], confidence=probabilities.max(axis=1)
    )[said != actual].nlargest(MISTAKES, "confidence")
    mistakes = []
    for row, chip in zip(wrong.to_dict("records"), read_chips(project.store, wrong), strict=True):
        line = pd.DataFrame([(row["chip_id"], "", row["predicted"], result.record.task_name)])
        mistakes.append(
            row
            | {
                "pictures": thumbnails(chip, row["polarisations"]),
                "line": as_csv(line, header=False).strip(),
            }
        )
    return mistakes
