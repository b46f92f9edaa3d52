"""Labels from folders' names, where there is a folder for each class."""

import re
from collections import defaultdict
from collections.abc import Iterable

from sarship.ship_types import type_of_words

# Words of the other types also name folders that are no class, such as sar/ and training/.
MAIN_TYPES = ("cargo", "tanker", "fishing", "passenger", "tug")


def folder_labels(files: Iterable[str]) -> dict[str, str]:
    """The name of the innermost class folder of each file that lies in one."""
    paths = {file: tuple(file.split("/")[:-1]) for file in files}
    children = defaultdict(set)
    for path in set(paths.values()):
        for depth, name in enumerate(path):
            children[path[:depth]].add(name)
    classes = {parent: _classes(names) for parent, names in children.items()}
    return {
        file: name
        for file, path in paths.items()
        for depth, name in enumerate(path)
        if name in classes[path[:depth]]
    }


def _classes(siblings: set[str]) -> set[str]:
    """All of them if they look like a set of classes, or else those named exactly as a type."""
    typed = [name for name in siblings if type_of_words(name) in MAIN_TYPES]
    if len([name for name in typed if not re.search(r"\d{4}", name)]) >= max(2, len(siblings) / 3):
        return siblings
    return {name for name in typed if name.casefold().removesuffix("s") in MAIN_TYPES}
