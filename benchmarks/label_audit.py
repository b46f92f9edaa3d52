"""Scores `sarship audit` on real chips: python benchmarks/label_audit.py REAL_DATA SCRATCH

A tenth of the labels is changed to another class at random, chip by chip or ship by ship. The
command then ranks the chips. cleanlab's defaults get the same probabilities.
The chips' own labels count as right, although some are not.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores

SETS = {"opensarship": "opensarship", "chips-indonesia": "chips"}
SHARE, SEEDS = 0.1, range(5)


def sarship(folder: Path, *arguments: str) -> None:
    command = [sys.executable, "-m", "sarship", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def flipped(table: pd.DataFrame, unit: str, seed: int) -> pd.Series:
    rng, labels = np.random.default_rng(seed), table["task_class"].copy()
    used = table[table["set_aside"] == ""]
    groups, classes = [*used.groupby(unit).groups.values()], sorted(set(used["task_class"]))
    for number in rng.choice(len(groups), round(SHARE * len(groups)), replace=False):
        rows = groups[number]
        labels[rows] = rng.choice([name for name in classes if name != labels[rows[0]]])
    return labels


def scores(ranking: pd.DataFrame, wrong: np.ndarray) -> dict[str, float]:
    probabilities = ranking.filter(regex="^p_")
    labels = probabilities.columns.get_indexer("p_" + ranking["label"])
    chances, rows, top = probabilities.to_numpy(), np.arange(len(wrong)), round(SHARE * len(wrong))
    sized = rows[ranking["size_says"].notna()]
    chosen = {
        "top tenth": (rows[:top], rows),
        "top tenth of sized": (sized[: round(SHARE * len(sized))], sized),
        "cleanlab's top tenth": (get_label_quality_scores(labels, chances).argsort()[:top], rows),
        "cleanlab's flags": (rows[find_label_issues(labels, chances, n_jobs=1)], rows),
    }
    found = {}
    for name, (own, among) in chosen.items():
        if len(own):
            found[f"{name}: precision"] = wrong[own].mean()
            found[f"{name}: recall"] = wrong[own].sum() / wrong[among].sum()
    return found


def main(real_data: Path, scratch: Path) -> None:
    for name, under in SETS.items():
        if not (project := scratch / name).exists():
            sarship(scratch, "init", name)
            shutil.copytree(real_data / name, project / "data" / under / name)
        sarship(project, "run", "--until", "split")
        file = max(project.glob("outputs/splits/*/chips.parquet"), key=lambda f: f.stat().st_size)
        table = pd.read_parquet(file)
        truth = table.set_index("chip_id")["task_class"]
        for unit in ("chip_id", "ship"):
            rows = []
            for seed in SEEDS:
                file.unlink()
                table.assign(task_class=flipped(table, unit, seed)).to_parquet(file)
                sarship(project, "audit", file.parent.name, "--out", "ranking.parquet")
                ranking = pd.read_parquet(project / "ranking.parquet")
                rows.append(
                    scores(ranking, (ranking["label"] != ranking["chip_id"].map(truth)).to_numpy())
                )
            print(
                f"\n{name}, {len(ranking)} chips of {ranking['label'].nunique()} classes, by {unit}"
            )
            print(pd.DataFrame(rows).agg(["mean", "min", "max"]).T.round(2), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
