"""A task's label map. Case, spaces and punctuation do not count; `*` and `?` are wildcards."""

import re
from fnmatch import fnmatchcase

import pandas as pd

from sarship.settings.schema import Task

AIS_CLASSES = ("cargo", "tanker", "fishing", "passenger", "tug", "other")


def class_of(label: str, task: Task) -> str | None:
    """The class of that name, or else the first with a pattern that matches."""
    by_name = [name for name in task.classes if _plain(name) == _plain(label)]
    by_pattern = [name for name, patterns in task.classes.items() if _matches(label, patterns)]
    return next(iter(by_name + by_pattern), None)


def is_ignored(label: str, task: Task) -> bool:
    return _matches(label, task.ignore)


def classes_of(chips: pd.DataFrame, task: Task) -> pd.Series:
    """Each chip's class, or "". A later label column can refine `other` or `cargo`."""
    classes = pd.Series("", index=chips.index, dtype="str")
    for column in task.label_from:
        known = {label: class_of(label, task) or "" for label in chips[column].unique()}
        found = chips[column].map(known).astype("str")
        refines = classes.isin(["", "other"]) | (~found.isin(AIS_CLASSES) & (classes == "cargo"))
        classes = classes.mask(refines & (found != ""), found)
    return classes


def _matches(label: str, patterns: list[str]) -> bool:
    return bool(label) and any(fnmatchcase(_plain(label), _plain(p)) for p in patterns)


def _plain(label: str) -> str:
    # A spreadsheet writes the AIS type 70 as 70.0.
    return re.sub(r"[^\w*?]|_", "", re.sub(r"^(\d+)[.,]0+$", r"\1", label).casefold())
