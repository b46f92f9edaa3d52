"""Finds the AIS files in a project, or at paths that a user names."""

import re
from collections.abc import Sequence
from pathlib import Path

from sarship.files.tree import Tree, on_disk
from sarship.layout import Project
from sarship_models.errors import SarshipError

AisFile = tuple[Tree, str]
DOCUMENTATION = re.compile(r"(^|/)(readme|licen)[^/]*$|\.(md|pdf|xml|html)$", re.IGNORECASE)
MMSI_IN_XML = re.compile(rb'mmsi(="|>)\d', re.IGNORECASE)


def data_files(tree: Tree) -> list[str]:
    """The files, but for what comes with a download. XML may be either."""
    return [
        file
        for file in tree.files
        if not DOCUMENTATION.search(file) or (file.lower().endswith(".xml") and _is_ais(tree, file))
    ]


def _is_ais(tree: Tree, file: str) -> bool:
    with tree.files[file].open() as stream:
        return bool(MMSI_IN_XML.search(stream.read(2**12)))


def ais_files_in(project: Project) -> list[AisFile]:
    if not (project.data / "ais").is_dir():
        return []
    tree = on_disk(project.data / "ais", "data/ais")
    return [(tree, file) for file in data_files(tree)]


def ais_files_at(paths: Sequence[Path]) -> list[AisFile]:
    files = []
    for path in paths:
        tree = on_disk(path, path.as_posix())
        if not (names := list(tree.files) if path.is_file() else data_files(tree)):
            raise SarshipError(f"{path} holds no AIS files. Check the path.")
        files += [(tree, name) for name in names]
    return files
