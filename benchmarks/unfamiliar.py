"""How well `unfamiliar` ranks a class that the model never saw.

    python benchmarks/unfamiliar.py PROJECT TASK MODEL

The project must have run. For each class in turn, the model is trained without it, and scored
on the test ships. 0.5 is chance.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from sarship.dataset.split import read_split, used
from sarship.layout import Project
from sarship.settings.file import read_params
from sarship.store import read_chips
from sarship.training.fit import fit


def main(root: str, task: str, model: str) -> None:
    project = Project(Path(root))
    params, chips = read_params(project.params), used(read_split(project.split(task)))
    test, aurocs = chips.query("side == 'test'"), []
    for name in sorted(set(test["task_class"])):
        with tempfile.TemporaryDirectory() as scratch:
            settings = params.tasks[task], params.models[model], params.compute
            known = chips[chips["task_class"] != name]
            predictor, _ = fit(known, project.store, *settings, Path(scratch, "state"), name)
        strangeness = predictor.predict(read_chips(project.store, test)).strangeness
        left_out = (test["task_class"] == name).to_numpy()
        aurocs.append(roc_auc_score(left_out, strangeness))
        flagged = [np.mean(strangeness[rows] > 0) for rows in (left_out, ~left_out)]
        print(
            f"{name}: AUROC {aurocs[-1]:.2f}; flags {flagged[0]:.0%}, and {flagged[1]:.0%} of known"
        )
    print(f"mean AUROC {np.mean(aurocs):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
