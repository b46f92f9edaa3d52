"""The ingest stage: every archive and folder under data/ into the packed store."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd

from sarship.files.cache import Cache, fill, signature
from sarship.files.parallel import parallel_map
from sarship.files.rasters import is_image
from sarship.files.tree import is_archive, on_disk
from sarship.layout import CHIP_FOLDERS, DATA_FOLDERS, FETCHED, Project
from sarship.plugins import Plugin, find_plugins
from sarship.settings.file import read_params
from sarship.sources.detected import scene_shards, with_scene_labels
from sarship.sources.discovery import Unit, delivered_units, parts_of, units_at
from sarship.store.chips import Store
from sarship.store.shards import PIXELS, merge_shards, write_shard
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
MIN_SHARED_BYTES = 16 * 2**20


def ingest(project: Project, plugins: Sequence[Plugin] = ()) -> Store:
    cache, cut = Cache(project.state / "shards", "ingest"), scene_shards(project)
    found = project_units(project, plugins, may_be_empty=bool(cut))
    shards = [cache.path((unit.where, signature(unit.tree), *plugins)) for unit in found]
    _write_shards({s: unit for s, unit in zip(shards, found, strict=True) if not s.is_dir()})
    store = merge_shards(shards + cut, project.store)
    if cut:
        store = with_scene_labels(store, pd.read_parquet(project.detections))
    in_use = {project.store / f"{shard}.bin" for shard in store.chips["shard"].unique()}
    for stale in set(project.store.glob("*.bin")) - in_use:
        stale.unlink()
    store.save()
    # What gave no pixels is tried again, since the cause may be this machine's.
    cache.in_use -= {shard for shard in shards if not (shard / PIXELS).stat().st_size}
    cache.prune()
    return store


def _write_shards(found: dict[Path, Unit], announce: bool = True) -> None:
    """Large folders come last and one at a time, since each reads its images in parallel."""
    folders = [each for each in found.items() if each[1].tree.is_large_folder]
    others = [each for each in found.items() if not each[1].tree.is_large_folder]
    size = sum(file.size for _, unit in others for file in unit.tree.files.values())
    for jobs, worthwhile in ((others, size >= MIN_SHARED_BYTES), (folders, False)):
        list(parallel_map(partial(_write_shard, announce), jobs, worthwhile))


def _write_shard(announce: bool, job: tuple[Path, Unit]) -> None:
    folder, unit = job
    if announce:
        log.info("Reading %s", unit.where)
    fill(folder, partial(write_shard, unit.records()))


def source_plugins(project: Project | None) -> list[Plugin]:
    return find_plugins(
        project, "sources", read_params(project.params).plugins.sources if project else []
    )


def project_units(project: Project, plugins: Sequence[Plugin], may_be_empty: bool) -> list[Unit]:
    found = [
        unit
        for name in CHIP_FOLDERS
        if (project.data / name).is_dir()
        for whole in delivered_units(on_disk(project.data / name, f"data/{name}"), plugins)
        for unit in parts_of(whole, plugins)
    ]
    strays = [
        f"data/{path.name}"
        for path in sorted(project.data.glob("[!.]*"))
        if path.name not in (*DATA_FOLDERS, FETCHED, "structures")
        and (path.is_dir() or is_archive(path.name) or is_image(path.name))
    ]
    remedy = (
        "Put OpenSARShip archives in data/opensarship/, FUSAR-Ship in data/fusar/, a folder "
        "with a labels.csv in data/chips/, or scenes in data/scenes/ with AIS in data/ais/. "
        "With an area in params.yaml, `sarship fetch` gets both."
    )
    unread = f" Not read: {', '.join(strays[:3])}." if strays else ""
    if not found and not may_be_empty:
        raise SarshipError(f"{project.data} holds no chips.{unread} {remedy}")
    if strays:
        log.warning("%s %s", unread.strip(), remedy)
    return found


@contextmanager
def temporary_store(paths: Sequence[Path], project: Project | None = None) -> Iterator[Store]:
    """The chips at any paths, read just as ingest reads them."""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        plugins = source_plugins(project)
        found = [unit for whole in units_at(paths, plugins) for unit in parts_of(whole, plugins)]
        shards = {Path(scratch, str(i)): unit for i, unit in enumerate(found)}
        _write_shards(shards, announce=False)
        yield merge_shards(list(shards), Path(scratch))
