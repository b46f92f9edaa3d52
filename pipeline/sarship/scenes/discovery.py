"""Finds the scenes at a path: product folders, their zips, and GeoTIFFs."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sarship.files.tree import Tree, on_disk, open_archive
from sarship.scenes import geotiff, safe
from sarship.scenes.providers import scene_files
from sarship.scenes.scene import Given, Scene
from sarship.sentinel1 import POLARISATIONS
from sarship_models.errors import SarshipError

HOLDS_NO_SCENE = "holds no scene. Give a Sentinel-1 GRD product's folder or zip, or a GeoTIFF."


@dataclass(frozen=True)
class Source:
    """The files of one scene, not yet opened."""

    where: str
    tree: Tree
    reader: Callable[[Tree, Callable[[str], str], Given], Scene]
    given: Given = field(default_factory=Given)

    def open(self) -> Scene:
        paths = {name: file.on_disk for name, file in self.tree.files.items() if file.on_disk}
        return self.reader(self.tree, lambda file: str(paths[file].resolve()), self.given)


def sources(tree: Tree) -> list[Source]:
    found, left = [], list(tree.files)
    for root in sorted(safe.roots(left), reverse=True):
        own = [file for file in left if file.startswith(root) and not file.lower().endswith(".zip")]
        found.append(Source(tree.path(root), tree.only(root, own), safe.read))
        left = [file for file in left if file not in own]
    found += [
        Source(tree.path(f), tree.only("", [f]), _read_zip)
        for f in left
        if f.lower().endswith(".zip")
    ]
    for files in scene_files(left).values():
        folder = posixpath.join(posixpath.commonpath([posixpath.dirname(f) for f in files]), "")
        info = [file for file in left if file == f"{folder}productInfo.json"]
        found.append(Source(tree.path(files[0]), tree.only(folder, files + info), geotiff.read))
    return sorted(found, key=lambda source: source.where)


def delivered_sources(tree: Tree) -> list[Source]:
    """Also one for each delivery that holds no scene, which says so when it is opened."""
    found = sources(tree)
    read = {source.tree.path(file) for source in found for file in source.tree.files}
    return found + [
        Source(unread.where, unread, _refuse) for unread in tree.deliveries_without(read)
    ]


def _refuse(tree: Tree, *_: object) -> Scene:
    raise SarshipError(f"{tree.where} {HOLDS_NO_SCENE}")


def sources_at(path: Path) -> list[Source]:
    """One polarisation's file brings the other's, and a file of a product brings the product."""
    tree = on_disk(path, path.as_posix())
    if path.is_file() and path.suffix.lower() != ".zip":
        in_product = path.parent.name == "measurement" and (path.parents[1] / "annotation").is_dir()
        is_nested = in_product or path.parent.name.lower() in POLARISATIONS
        folder = path.parents[1] if is_nested else path.parent
        around = sources(
            on_disk(folder, folder.as_posix(), deep=is_nested or path.suffix == ".safe")
        )
        found = [s for s in around if any(file.on_disk == path for file in s.tree.files.values())]
    else:
        found = sources(tree)
    if not found:
        raise SarshipError(f"{path} {HOLDS_NO_SCENE}")
    return found


def _read_zip(tree: Tree, gdal_path: Callable[[str], str], given: Given) -> Scene:
    (file,) = tree.files
    with open_archive(tree, file) as inside:
        found = [source for source in sources(inside) if source.reader is not _read_zip]
        if len(found) != 1:
            raise SarshipError(
                f"{inside.where} holds {len(found)} scenes. Zip one product, or unpack it."
            )
        product = found[0].tree
        folder = product.where.removeprefix(inside.where)
        scene = found[0].reader(
            product, lambda member: f"/vsizip/{{{gdal_path(file)}}}{folder}/{member}", given
        )
        return replace(scene, where=inside.where)
