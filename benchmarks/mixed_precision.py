"""What rounding costs a model: training in bf16 beside fp32, and then its fast export.

    python benchmarks/mixed_precision.py PROJECT TASK MODEL [SEEDS]

The project must have run its data stages. Each seed divides the ships that are not test ships
anew, and trains in both precisions from the same weights on the same batches. Intervals resample
the validation ships.
"""

import logging
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from speed import median_seconds

from sarship.dataset.assignment import hashed_splits
from sarship.dataset.columns import class_numbers
from sarship.dataset.split import read_split, split_table, used
from sarship.evaluation.bootstrap import interval, resampled_confusions
from sarship.layout import Project
from sarship.scores import macro
from sarship.settings.file import read_params
from sarship.settings.schema import Compute
from sarship.store.chips import read_chips
from sarship.training.export import export_model
from sarship.training.fit import fit
from sarship_models.export import Export
from sarship_models.graph import Graph
from sarship_models.predictor import Predictor

# More than usual, so that a small loss can show.
VALIDATION_SHARE = 0.4


def divided(chips, split, seed):
    shares = {"by": "ship", "seed": seed, "test_share": 0, "validation_share": VALIDATION_SHARE}
    splits = hashed_splits(chips, split.model_copy(update=shares))
    splits = splits.mask(chips["split"] == "test", "test")
    return used(split_table(chips, split, chips[["chip_id", "pixel_hash"]].assign(split=splits))[0])


def compare(root, task, model, seeds="2"):
    project = Project(Path(root))
    params, everything = read_params(project.params), used(read_split(project.split(task)))
    for seed in range(int(seeds)):
        chips, predicted = divided(everything, params.split, seed), []
        validation = chips[chips["split"] == "validation"]
        settings = params.models[model].model_copy(update={"seed": seed, "checkpoint": "last"})
        for precision in ("fp32", "bf16"):
            with tempfile.TemporaryDirectory() as scratch:
                recipe = params.tasks[task], settings, Compute(precision=precision)
                fitted = fit(chips, project.store, *recipe, Path(scratch, "state"), precision)
            answers = fitted.predictor.predict(read_chips(project.store, validation))
            predicted.append(answers.with_size.argmax(axis=1))
        actual, ships = class_numbers(validation, answers.classes), validation["ship"].to_numpy()
        scores = macro(
            resampled_confusions(ships, actual, np.stack(predicted), len(answers.classes))
        )
        print(
            "seed {}, {} chips: macro-F1 {:.3f} in fp32, {:.3f} in bf16; "
            "difference {:+.3f} ({:+.3f} to {:+.3f})".format(
                seed, len(validation), *scores[0], *interval(scores[:, 1] - scores[:, 0])
            ),
            flush=True,
        )
    with tempfile.TemporaryDirectory() as scratch:
        fitted.classifier.save(folder := Path(scratch))
        fitted.predictor.save(folder)
        export_model(fitted.predictor, chips, project.store, folder, model)
        time_served(folder, list(read_chips(project.store, validation)))


def time_served(folder, chips):
    served, export = Predictor.load(folder), Export.read(folder)
    print(f"served as {export}")
    if export and export.close_call:
        in_f32 = replace(served, engine=Graph(folder, Export(int8=False, floats="f32")))
        ours, theirs = (median_seconds(partial(each.predict, chips)) for each in (served, in_f32))
        print(f"{theirs / ours:.2f} times as fast as in f32")


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sarship").setLevel(logging.INFO)
    compare(*sys.argv[1:])
