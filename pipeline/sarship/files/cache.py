"""Work that is done once for each item, such as an archive, a scene or a model.

DVC deletes a stage's outputs before it reruns the stage, so the entries lie outside them.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sarship.files.atomic import remove, replacing
from sarship.files.tree import Tree, can_read_rar, is_archive
from sarship.hashing import short_hash
from sarship.versions import STAGE_VERSIONS


@dataclass
class Cache:
    """An entry is a folder. It is valid for its key, under one version of its stage."""

    folder: Path
    stage: str
    in_use: set[Path] = field(default_factory=set)

    def path(self, key: object) -> Path:
        """Where the entry is, or is to be."""
        self.in_use.add(entry := self.folder / short_hash(STAGE_VERSIONS[self.stage], key))
        return entry

    def entry(self, key: object, build: Callable[[Path], object]) -> Path:
        """The folder that `build` fills, now or on an earlier run."""
        if not (entry := self.path(key)).is_dir():
            fill(entry, build)
        return entry

    def prune(self) -> None:
        for stale in set(self.folder.glob("*")) - self.in_use:
            remove(stale)


def fill(entry: Path, build: Callable[[Path], object]) -> None:
    with replacing(entry) as partial:
        partial.mkdir()
        build(partial)


def signature(tree: Tree) -> object:
    """A key that changes with the files, and with whether this machine can read them."""
    stamps = [(name, file_stamp(f.on_disk)) for name, f in tree.files.items() if f.on_disk]
    return tree.where, stamps, any(map(is_archive, tree.files)) and can_read_rar()


def file_stamp(path: Path) -> tuple[int, int, int]:
    """With the ctime, since a copy can keep a file's size and modification time."""
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def link(source: Path | str, target: Path | str) -> None:
    Path(target).unlink(missing_ok=True)
    try:
        Path(target).hardlink_to(source)
    except OSError:  # some mounted disks have no links
        shutil.copyfile(source, target)


def publish(entries: dict[str, Path], folder: Path) -> None:
    """Make `folder` hold these entries and a list of them, since DVC warns of an empty one."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "contents.txt").write_text("".join(f"{name}\n" for name in entries))
    for name, entry in entries.items():
        shutil.copytree(entry, folder / name, copy_function=link)
