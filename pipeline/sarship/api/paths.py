"""The paths that the functions take."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

type OnePath = str | PathLike[str]
type Paths = OnePath | Iterable[OnePath]


def as_paths(paths: Paths) -> list[Path]:
    many = [paths] if isinstance(paths, str | PathLike) else paths
    return [Path(each).expanduser() for each in many]
