"""Finds the AIS files in a project, or at paths that a user names."""

from collections.abc import Sequence
from pathlib import Path

from sarship.files.tree import Tree, on_disk
from sarship.layout import Project
from sarship_models.errors import SarshipError

AisFile = tuple[Tree, str]


def ais_files_in(project: Project) -> list[AisFile]:
    if not (project.data / "ais").is_dir():
        return []
    tree = on_disk(project.data / "ais", "data/ais")
    return [(tree, file) for file in tree.without_documentation()]


def ais_files_at(paths: Sequence[Path]) -> list[AisFile]:
    files = []
    for path in paths:
        tree = on_disk(path, path.as_posix())
        if not (names := list(tree.files) if path.is_file() else tree.without_documentation()):
            raise SarshipError(f"{path} holds no AIS files. Check the path.")
        files += [(tree, name) for name in names]
    return files
