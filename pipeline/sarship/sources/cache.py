"""Work that is done once for each input, and kept outside the outputs that DVC deletes."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import sarship_models
from sarship.hashing import files_hash, short_hash
from sarship.sources.tree import Tree

PACKAGE = Path(__file__).parents[1]


@dataclass
class Cache:
    folder: Path
    salt: str  # what else every entry depends on
    wanted: set[Path] = field(default_factory=set)

    def place(self, key: object) -> Path:
        """Where the entry is, or is to be."""
        self.wanted.add(entry := self.folder / short_hash(self.salt, key))
        return entry

    def entry(self, key: object, build: Callable[[Path], object]) -> Path:
        """The folder that `build` fills, now or on an earlier run."""
        if not (entry := self.place(key)).is_dir():
            with filling(entry) as partial:
                build(partial)
        return entry

    def prune(self) -> None:
        for stale in set(self.folder.glob("*")) - self.wanted:
            shutil.rmtree(stale)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """An empty folder that takes this one's name once it is filled."""
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    partial.rename(folder)


def signature(tree: Tree) -> object:
    # ctime too: a copy can keep a file's size and modification time.
    stats = {name: file.on_disk.stat() for name, file in tree.files.items() if file.on_disk}
    return tree.where, [
        (name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()
    ]


def code_hash(*packages: str) -> str:
    """Of these parts of sarship, and of what every reader uses."""
    files = [
        file for part in (*packages, "sources", "tables") for file in (PACKAGE / part).rglob("*.*")
    ]
    files += [PACKAGE / "store.py", PACKAGE / "limits.py"]
    files += [Path(sarship_models.__file__).with_name("chip.py")]
    return files_hash(file for file in files if file.suffix != ".pyc")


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
