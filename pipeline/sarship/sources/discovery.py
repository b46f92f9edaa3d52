"""Finds what a folder or archive holds, by its contents and not by its name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from sarship.files.rasters import is_image
from sarship.files.tree import Tree, is_archive, on_disk, open_archive
from sarship.plugins import Plugin
from sarship.sources import images, labelled
from sarship.store.record import NO_CHIPS, UNREADABLE_FILE, Record
from sarship_models.errors import SarshipError

# Modules of this package, each with `roots(files)`, the folders that are its, and `read(tree)`.
MODULES = ("labelled", "opensarship", "fusar")
SOURCES = [import_module(f"{__package__}.{name}") for name in MODULES]
MIN_SHARED_BYTES = 256 * 2**20
MAX_PARTS = 32  # each part lists the whole zip again


@dataclass(frozen=True)
class Unit:
    """An archive or one source's folder: what is read, and cached, as a whole."""

    where: str
    tree: Tree
    reader: Callable[[Tree], Iterator[Record]]

    def records(self) -> Iterator[Record]:
        try:
            yield from self.reader(self.tree)
        except SarshipError as error:
            yield Record(self.where, self.where, problem=UNREADABLE_FILE, remedy=str(error))


def units(tree: Tree, plugins: Sequence[Plugin]) -> list[Unit]:
    """A user's own sources come before sarship's."""
    readers = {root: source.read for source in SOURCES[::-1] for root in source.roots(tree.files)}
    for plugin in plugins[::-1]:
        roots = plugin.load("roots", "read").roots(tree.files)
        readers |= dict.fromkeys(roots, partial(_read_with, plugin))
    claimed: dict[str | None, list[str]] = defaultdict(list)
    found = []
    for file in tree.files:
        if is_archive(file):
            found.append(
                Unit(tree.path(file), tree.only("", [file]), partial(_unpack, plugins, file=file))
            )
        else:
            folders = [file[: i + 1] for i, letter in enumerate(file) if letter == "/"]
            claimed[next((f for f in [*folders[::-1], ""] if f in readers), None)].append(file)
    for root, files in claimed.items():
        if root is not None:
            found.append(Unit(tree.path(root), tree.only(root, files), readers[root]))
        elif loose := list(filter(is_image, files)):
            found.append(Unit(tree.where, tree.only("", loose), images.read_loose))
    return sorted(found, key=lambda unit: unit.where)


def _read_with(plugin: Plugin, tree: Tree) -> Iterator[Record]:
    return iter(plugin.load().read(tree))


def delivered_units(tree: Tree, plugins: Sequence[Plugin]) -> list[Unit]:
    """Also one for each delivery that holds no chips, whose record says so."""
    found = units(tree, plugins)
    read = {unit.tree.path(file) for unit in found for file in unit.tree.files}
    return found + [Unit(each.where, each, _no_chips) for each in tree.deliveries_without(read)]


def _no_chips(tree: Tree) -> Iterator[Record]:
    yield Record(tree.where, tree.where, problem=NO_CHIPS, remedy=_holds_nothing(tree.where))


def units_at(paths: Sequence[Path], plugins: Sequence[Plugin]) -> list[Unit]:
    """The units of paths that a user named. Images named one by one are paired by folder."""
    found = []
    loose: dict[str, Tree] = {}
    for path in paths:
        named_table = path.is_file() and bool(labelled.TABLE.fullmatch(path.name))
        path = path.parent if named_table else path
        tree = on_disk(path, path.as_posix())
        if path.is_file() and is_image(path.name):
            loose.setdefault(tree.where, tree).files.update(tree.files)
        elif inside := units(tree, plugins):
            found += inside
        else:
            raise SarshipError(_holds_nothing(path.as_posix()))
    return found + [unit for tree in loose.values() for unit in units(tree, plugins)]


def parts_of(unit: Unit, plugins: Sequence[Plugin]) -> list[Unit]:
    """A large zip in parts, for several processes to read. Any other unit stays whole."""
    file, found = next(iter(unit.tree.files.items()))
    if not file.lower().endswith(".zip") or found.size < MIN_SHARED_BYTES:
        return [unit]
    try:
        with open_archive(unit.tree, file) as inside:
            parts = [each.where for each in units(inside, plugins)]
    except SarshipError:
        return [unit]  # reading it will say why
    step = len(parts) // MAX_PARTS + 1
    return [
        Unit(parts[i], unit.tree, partial(_unpack, plugins, file=file, part=slice(i, i + step)))
        for i in range(0, len(parts), step)
    ] or [unit]


def _unpack(
    plugins: Sequence[Plugin], tree: Tree, file: str, part: slice = slice(None)
) -> Iterator[Record]:
    with open_archive(tree, file) as inside:
        if not (found := units(inside, plugins)):
            raise SarshipError(_holds_nothing(inside.where))
        for unit in found[part]:
            yield from unit.records()


def _holds_nothing(where: str) -> str:
    return (
        f"{where} holds no chips. Expected an OpenSARShip scene (Patch_Cal and Ship.xml), "
        "a FUSAR-Ship tree, a folder with a labels.csv, or images."
    )
