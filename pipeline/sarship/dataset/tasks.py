"""Which chips a task is about, and which of the known tasks some data supports."""

import copy
from pathlib import Path
from typing import Any

import pandas as pd

from sarship.dataset.labels import classes_of
from sarship.settings.file import round_trip_yaml
from sarship.settings.schema import Params, Task
from sarship_models.errors import SarshipError

WORKING_TASK = "sentinel1"


def known_tasks() -> dict[str, Any]:
    return round_trip_yaml().load(Path(__file__).with_name("known_tasks.yaml"))


def in_scope(chips: pd.DataFrame, task: Task) -> pd.Series:
    scope = chips["sensor"] == task.sensor
    if task.sources:
        scope &= chips["source"].isin(task.sources)
    if task.products:
        scope &= chips["product"].isin([product.upper() for product in task.products])
    if task.polarisations:
        scope &= chips["polarisations"].isin([each.upper() for each in task.polarisations])
    return scope


def supported_tasks(chips: pd.DataFrame, params: Params) -> dict[str, Any]:
    """The known tasks, as they go into params.yaml, that these chips can feed.

    A task takes the radiometry that most of its chips have. Any other that could feed it gets
    a task of its own, such as `sentinel1-stretched`.
    """
    split = params.split
    enough = split.min_train_ships / (1 - split.test_share - split.validation_share)
    supported = {}
    for name, fields in known_tasks().items():
        task = Task.model_validate(fields)
        own = chips[in_scope(chips, task)]
        # A scene's chips count though its AIS has yet to come.
        own = own.assign(task_class=classes_of(own, task)).query(
            "task_class != '' or source == 'scenes'"
        )
        for rank, radiometry in enumerate(own["radiometry"].value_counts().index):
            counts = own.loc[own["radiometry"] == radiometry, "task_class"].value_counts()
            if (counts.drop("", errors="ignore") >= enough).sum() >= 2 or (
                name == WORKING_TASK and rank == 0
            ):
                entry = copy.deepcopy(fields)
                entry["radiometry"] = radiometry
                supported[f"{name}-{radiometry}" if rank else name] = entry
    if supported:
        return supported
    labelled = chips[chips["label"] != ""]
    if labelled.empty:
        raise SarshipError(
            f"No chip has a label, from {chips['file'].iloc[0]} on. "
            "Add a labels.csv with the columns vv, vh and label beside the images, or put them "
            "in a folder for each class."
        )
    labels = ", ".join(map(repr, labelled["label"].value_counts().index[:5]))
    raise SarshipError(
        f"No built-in task fits the labels {labels} ({labelled['labelled_in'].iloc[0]}). "
        "Add one with your classes under `tasks` in params.yaml, such as `mine: {sensor: "
        f"{labelled['sensor'].iloc[0]}, radiometry: {labelled['radiometry'].iloc[0]}, "
        "classes: {first: [Label A], second: [Label B]}}`."
    )
