"""sarnet by ship, over five folds and three seeds.

    python benchmarks/sarnet_folds.py project PROJECT TASK [MODEL]
    python benchmarks/sarnet_folds.py sizes METADATA_CSV

The project must have run. Each fold is tested once; the other ships are divided between training
and validation as `split` says. The second form reads a table of OpenSARShip's Ship.xml rows.
Intervals resample ships, after pooling the folds and averaging the seeds.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.dataset.split import read_split, split_table, used
from sarship.evaluation.baselines import baselines
from sarship.evaluation.bootstrap import interval, resampled_confusions
from sarship.evaluation.results import SIZE_ONLY
from sarship.hashing import draw
from sarship.layout import Project
from sarship.scores import accuracy, macro
from sarship.settings.file import read_params
from sarship.store.chips import read_chips
from sarship_models.chip import has_size

SEEDS = (1, 2, 3)
THREE = ["Bulk Carrier", "Container Ship", "Tanker"]
SIX = [*THREE, "Cargo", "Fishing", "General Cargo"]


def folds(chips):
    for row, seed in enumerate(SEEDS):
        folding = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        for _, test in folding.split(chips, chips["task_class"], chips["ship"]):
            yield row, seed, np.isin(np.arange(len(chips)), test)


def report(title, chips, classes, predicted):
    actual = class_numbers(chips, classes)
    matrices = resampled_confusions(chips["ship"].to_numpy(), actual, predicted, len(classes))
    f1, right = (interval(score(matrices).mean(axis=1)) for score in (macro, accuracy))
    print(
        f"{title}, {len(chips)} chips: macro-F1 {f1[0]:.3f} ({f1[1]:.3f} to {f1[2]:.3f}), "
        f"accuracy {right[0]:.1%} ({right[1]:.1%} to {right[2]:.1%})"
    )
    return f1[0], right[0]


def sizes(path):
    names = {"MMSI": "ship", "Elaborated_type": "task_class"}
    names |= {"AIS_Length": "length_m", "AIS_Width": "width_m"}
    table, accuracies = pd.read_csv(path).rename(columns=names), []
    for classes in (THREE, SIX):
        chips = table[table["task_class"].isin(classes)]
        predicted, known = np.zeros((len(SEEDS), len(chips)), int), has_size(sizes_m(chips))
        for row, _, test in folds(chips):
            answers = baselines(chips[~test], chips[test], classes)
            predicted[row, test] = answers[SIZE_ONLY][0].argmax(axis=1)
        title = f"{len(classes)} classes"
        accuracies.append(report(f"{title}, sized", chips[known], classes, predicted[:, known])[1])
        report(f"{title}, all", chips, classes, predicted)
    return accuracies


def project(root, task, model="sarnet"):
    from sarship.training.fit import fit

    place = Project(Path(root))
    params, chips = read_params(place.params), used(read_split(place.split(task)))
    classes, split = sorted(set(chips["task_class"])), params.split
    share = split.validation_share / (1 - split.test_share)
    split = split.model_copy(update={"min_train_ships": 1})
    predicted, lengths = np.zeros((3, len(SEEDS), len(chips)), int), np.zeros((3, len(chips)))
    for row, seed, test in folds(chips):
        draws = np.array([draw(seed, ship) for ship in chips["ship"]])
        splits = np.select([test, draws < share], ["test", "validation"], "train")
        table, _ = split_table(chips, split, chips[["chip_id", "pixel_hash"]].assign(split=splits))
        settings = params.models[model].model_copy(update={"seed": seed})
        with tempfile.TemporaryDirectory() as scratch:
            recipe = params.tasks[task], settings, params.compute, Path(scratch, "state"), model
            fitted = fit(used(table), place.store, *recipe)
        answers = fitted.predictor.predict(read_chips(place.store, chips[test]))
        own = np.array([classes.index(name) for name in answers.classes])
        predicted[:2, row, test] = own[np.argmax([answers.without_size, answers.with_size], axis=2)]
        lengths[row, test] = answers.length_m
        if (
            size_only := baselines(chips[splits == "train"], chips[test], classes).get(SIZE_ONLY)
        ) is not None:
            predicted[2, row, test] = size_only[0].argmax(axis=1)
    report("image alone", chips, classes, predicted[0])
    if (known := has_size(sizes_m(chips))).any():
        for title, each in zip(("image", "image and size", "size"), predicted, strict=True):
            report(f"sized, from {title}", chips[known], classes, each[:, known])
        real = chips["length_m"].to_numpy()[known]
        errors = [np.abs(guess - real).mean() for guess in (lengths[:, known], np.median(real))]
        print("length: mean error {:.1f} m; {:.1f} m by always saying the median".format(*errors))
    print(f"{fitted.parameters:,} parameters")


if __name__ == "__main__":
    {"project": project, "sizes": sizes}[sys.argv[1]](*sys.argv[2:])
