"""A study's results as CSV, LaTeX and a page."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from sarship.files.atomic import write_text
from sarship.reports.page import render
from sarship.study.design import SPLIT_TITLES, Row
from sarship.tables.writing import write_table

LABELS = ["group", "row", "task", "split"]
HEADINGS = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "weighted_f1": "weighted F1",
    "accuracy_without_ais": "accuracy, no AIS",
    "accuracy_size_only": "accuracy, size only",
    "auroc_low_confidence": "AUROC, low confidence",
    "auroc_unfamiliar": "AUROC, unfamiliar",
}
MEAN = "mean over classes"


@dataclass
class Outcome:
    """What became of one row."""

    row: Row
    scores: dict[int, dict[str, float]] = field(default_factory=dict)  # by seed
    chips: dict[str, int] = field(default_factory=dict)
    note: str = ""

    @property
    def labels(self) -> dict[str, str]:
        row = self.row
        return dict(
            zip(LABELS, (row.group, row.name, row.data, SPLIT_TITLES[row.split.by]), strict=True)
        )


def write_tables(
    folder: Path, name: str, outcomes: list[Outcome], caveats: list[str], simulated: bool, made: str
) -> pd.DataFrame:
    """Gives the table as people read it."""
    runs = [o.labels | {"seed": seed} | s for o in outcomes for seed, s in o.scores.items()]
    write_table(pd.DataFrame(runs).assign(simulated=simulated), folder / "runs.csv")
    summary = pd.DataFrame(list(map(_summary, _with_means(outcomes))))
    write_table(summary.assign(simulated=simulated), folder / "results.csv")
    shown = _shown(summary)
    write_text(folder / "results.tex", _latex(shown, caveats))
    counts = {(o.row.group, o.row.data): o for o in reversed(outcomes) if name == "papers"}
    page = render(
        "study.html",
        name=name,
        made=made,
        simulated=simulated,
        caveats=caveats,
        columns=list(shown.columns[1:]),
        groups={
            group: rows.to_numpy()[:, 1:] for group, rows in shown.groupby("group", sort=False)
        },
        counts={group: (o.chips, o.row.published_chips) for (group, _), o in counts.items()},
    )
    write_text(folder / "study.html", page)
    return shown


def _latex(shown: pd.DataFrame, caveats: list[str]) -> str:
    """A table for each group. They need the booktabs package."""
    parts = [f"% {line}" for line in caveats]
    for group, rows in shown.groupby("group", sort=False):
        rows = rows.drop(columns=["group", "note"], errors="ignore").rename(columns={"row": ""})
        columns = "l" + "r" * (rows.shape[1] - 1)
        table = rows.to_latex(index=False, escape=True, column_format=columns)
        parts += [f"\n% {group}", table.replace("±", r"$\pm$")]
    return "\n".join(parts)


def _with_means(outcomes: list[Outcome]) -> list[Outcome]:
    """After a model's rows with one class left out, their mean, which is what was published."""
    rows, by_group = [], {o.row.group: o for o in outcomes if o.row.left_out}
    for outcome in outcomes:
        row = outcome.row
        plain = replace(row, published=None) if row.left_out else row
        rows.append(Outcome(plain, outcome.scores, outcome.chips, outcome.note))
        own = [pd.DataFrame(o.scores).T for o in outcomes if o.row.group == row.group and o.scores]
        if by_group.get(row.group) is outcome and own:
            means = pd.concat(own).groupby(level=0).mean().to_dict("index")
            rows.append(Outcome(replace(row, name=MEAN), means))
    return rows


def _summary(outcome: Outcome) -> dict[str, Any]:
    facts: dict[str, Any] = {"seeds": len(outcome.scores), "published": outcome.row.published}
    for name, values in pd.DataFrame(list(outcome.scores.values())).items():
        facts |= {f"{name}_mean": values.mean(), f"{name}_sd": values.std()}
    chips = outcome.chips, outcome.row.published_chips
    ours, theirs = (", ".join(f"{name} {n}" for name, n in each.items()) for each in chips)
    return outcome.labels | facts | {"chips": ours, "published_chips": theirs, "note": outcome.note}


def _shown(summary: pd.DataFrame) -> pd.DataFrame:
    """Columns that say the same in every row, or nothing, are left out."""
    is_share = "auroc_unfamiliar_mean" not in summary

    def figure(value: float) -> str:
        return "" if pd.isna(value) else f"{100 * value:.1f}" if is_share else f"{value:.3f}"

    shown = summary[["group", "row"]].copy()
    for name in ("split", "seeds"):
        if summary[name].nunique() > 1:
            shown[name] = summary[name].astype(str)
    shown["published " + ("accuracy" if is_share else "AUROC")] = summary["published"].map(figure)
    for name, heading in HEADINGS.items():
        if f"{name}_mean" in summary:
            mean, spread = (summary[f"{name}_{part}"].map(figure) for part in ("mean", "sd"))
            shown[heading] = mean + (" ± " + spread).where(spread != "", "")
    shown["note"] = summary["note"]
    return shown.loc[:, (shown != "").any()]
