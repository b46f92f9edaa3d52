"""The model review's charts, as SVG data URIs with a text that says what each shows."""

import io
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sarship.reports.page import data_uri
from sarship.training.record import TrainingRecord

COLOURS = ("#1f63b5", "#d9822b")
GREY = "#596775"
RELIABILITY_BINS = 5
MARKERS = {"promoted": "^", "held": "s", "refused": "x"}
DATE_TICKS = 4


@dataclass(frozen=True)
class Chart:
    uri: str
    alt: str


@dataclass(frozen=True)
class Contest:
    """One verdict of the gate, with both scores on the ships that it was judged on."""

    time: datetime
    version: int
    outcome: str
    challenger: float
    champion: float | None


def reliability(models: dict[str, tuple[np.ndarray, np.ndarray]]) -> Chart:
    """Each model is (confidence, correct). Bins hold equal numbers of chips."""
    axes, said = _axes("stated confidence", "share right"), []
    axes.plot([0, 1], [0, 1], color="#9aa5b1", linestyle=":", label="perfect")
    for colour, (name, (confidence, correct)) in zip(COLOURS, models.items(), strict=False):
        bins = np.array_split(np.argsort(confidence), min(RELIABILITY_BINS, len(confidence)))
        points = [(confidence[rows].mean(), correct[rows].mean()) for rows in bins]
        axes.plot(*zip(*points, strict=True), marker="o", color=colour, label=name)
        said.append(f"The {name} is {confidence.mean():.0%} sure and {correct.mean():.0%} right.")
    return _chart(axes, said)


def learning_curve(
    records: dict[str, TrainingRecord], key: str, label: str, whole: float | None = None
) -> Chart:
    """The dot marks the kept epoch. `whole` is the score of the challenger's whole ensemble."""
    axes, said = _axes("epoch", label), []
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for colour, (name, record) in zip(COLOURS, records.items(), strict=False):
        values = [point[key] for point in record.curves]
        kept = values[record.kept_epoch - 1]
        axes.plot(range(1, len(values) + 1), values, color=colour, label=f"{name}'s network")
        axes.plot(record.kept_epoch, kept, "o", color=colour)
        said.append(f"The {name}'s network goes from {values[0]:.2f} to {kept:.2f}.")
    if whole is not None:
        axes.axhline(whole, color=COLOURS[0], linestyle="--", label="challenger's whole ensemble")
        said.append(f"The challenger's whole ensemble scores {whole:.2f}.")
    return _chart(axes, said)


def contests(history: list[Contest]) -> Chart:
    axes = _axes("verdict", "test macro-F1, mean of both")
    for outcome, marker in MARKERS.items():
        if own := [(i, c.challenger) for i, c in enumerate(history) if c.outcome == outcome]:
            label = f"challenger, {outcome}"
            axes.plot(*zip(*own, strict=True), marker, color=COLOURS[0], label=label)
    if own := [(i, c.champion) for i, c in enumerate(history) if c.champion is not None]:
        label = "champion, on the same ships"
        axes.plot(
            *zip(*own, strict=True),
            "o-",
            color=COLOURS[1],
            label=label,
            ms=11,
            mfc="white",
            zorder=1,
        )
    ticks = np.unique(np.linspace(0, len(history) - 1, DATE_TICKS).round().astype(int))
    axes.set_xticks(ticks, [f"v{history[i].version}\n{history[i].time:%d %b %y}" for i in ticks])
    axes.margins(0.15)
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.01))
    said = [f"Version {c.version} was {c.outcome} at {c.challenger:.2f}." for c in history[-3:]]
    return _chart(axes, said)


def score_by_ships(scores: dict[int, list[float]], ships: int, whole: float, noun: str) -> Chart:
    """`whole` is the challenger's own score, after learning from this many `ships`."""
    axes = _axes(f"training {noun}", "validation macro-F1")
    means = {count: np.mean(own) for count, own in scores.items()}
    axes.plot(list(means), list(means.values()), "o-", color=GREY, label="a model with no network")
    lowest, highest = ([end(own) for own in scores.values()] for end in (min, max))
    axes.vlines(list(scores), lowest, highest, GREY)
    axes.plot(ships, whole, "D", color=COLOURS[0], label="challenger")
    axes.set_xlim(left=0)
    return _chart(axes, [f"With {count} it is {mean:.2f}." for count, mean in means.items()])


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(3.6, 3.3), layout="constrained").add_subplot(
        xlabel=x_label, ylabel=y_label
    )
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _chart(axes: Axes, sentences: list[str]) -> Chart:
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    file = io.BytesIO()
    with rc_context({"svg.hashsalt": "sarship"}):
        axes.figure.figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    title = f"A plot of {axes.get_ylabel()} against {axes.get_xlabel()}."
    return Chart(data_uri(file.getvalue(), "image/svg+xml"), " ".join([title, *sentences]))
