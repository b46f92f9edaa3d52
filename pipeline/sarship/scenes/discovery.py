"""Finds the scenes at a path: product folders, their zips, and GeoTIFFs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sarship.files.tree import Tree, on_disk, open_archive
from sarship.scenes import geotiff, safe
from sarship.scenes.scene import Scene
from sarship_models.errors import SarshipError


@dataclass(frozen=True)
class Source:
    """The files of one scene, not yet opened."""

    where: str
    tree: Tree
    reader: Callable[[Tree, Callable[[str], str]], Scene]
    given: dict[str, Any] = field(default_factory=dict)  # fields of `Scene` that the user sets

    def open(self) -> Scene:
        paths = {name: file.on_disk for name, file in self.tree.files.items() if file.on_disk}
        scene = self.reader(self.tree, lambda file: str(paths[file].resolve()))
        return replace(scene, **self.given)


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
    for files in geotiff.groups(left).values():
        folder = files[0][: files[0].rfind("/") + 1]
        info = [file for file in left if file == f"{folder}productInfo.json"]
        found.append(Source(tree.path(files[0]), tree.only(folder, files + info), geotiff.read))
    return sorted(found, key=lambda source: source.where)


def sources_at(path: Path) -> list[Source]:
    """One polarisation's file brings the other's, and a file of a product brings the product."""
    tree = on_disk(path, path.as_posix())
    if path.is_file() and path.suffix.lower() != ".zip":
        in_product = path.parent.name == "measurement" and (path.parents[1] / "annotation").is_dir()
        folder = path.parents[1] if in_product else path.parent
        around = sources(
            on_disk(folder, folder.as_posix(), deep=in_product or path.suffix == ".safe")
        )
        found = [s for s in around if any(file.on_disk == path for file in s.tree.files.values())]
    else:
        found = sources(tree)
    if not found:
        raise SarshipError(
            f"{path} holds no scene. Name a Sentinel-1 GRD product's folder or zip, or a GeoTIFF."
        )
    return found


def _read_zip(tree: Tree, gdal_path: Callable[[str], str]) -> Scene:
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
            product, lambda member: f"/vsizip/{{{gdal_path(file)}}}{folder}/{member}"
        )
        return replace(scene, where=inside.where)
