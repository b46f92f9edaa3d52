"""The model review's charts, as SVG data URIs."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sarship.reports.page import data_uri
from sarship.training.record import TrainingRecord

COLOURS = ("#1f63b5", "#d9822b")
RELIABILITY_BINS = 5


def reliability(models: dict[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """Each model is (confidence, correct). Bins hold equal numbers of chips."""
    axes = _axes("stated confidence", "share right")
    axes.plot([0, 1], [0, 1], color="#9aa5b1", linestyle=":", label="perfect")
    for colour, (name, (confidence, correct)) in zip(COLOURS, models.items(), strict=False):
        bins = np.array_split(np.argsort(confidence), min(RELIABILITY_BINS, len(confidence)))
        points = [(confidence[rows].mean(), correct[rows].mean()) for rows in bins]
        axes.plot(*zip(*points, strict=True), marker="o", color=colour, label=name)
    return _svg(axes)


def learning_curve(records: dict[str, TrainingRecord], key: str, label: str) -> str:
    """The dot marks the epoch whose weights were kept."""
    axes = _axes("epoch", label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for colour, (name, record) in zip(COLOURS, records.items(), strict=False):
        values = [point[key] for point in record.curves]
        axes.plot(range(1, len(values) + 1), values, color=colour, label=name)
        axes.plot(record.kept_epoch, values[record.kept_epoch - 1], "o", color=colour)
    return _svg(axes)


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(3.6, 2.9), layout="constrained").add_subplot(
        xlabel=x_label, ylabel=y_label
    )
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes) -> str:
    axes.legend(frameon=False)
    file = io.BytesIO()
    with rc_context({"svg.hashsalt": "sarship"}):
        axes.figure.figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return data_uri(file.getvalue(), "image/svg+xml")
