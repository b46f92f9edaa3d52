"""The ingest stage: every archive and folder under data/ into the packed store."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sarship.hashing import files_hash, short_hash
from sarship.layout import CHIP_FOLDERS, Project
from sarship.sources.discovery import Unit, units, units_at
from sarship.sources.rasters import is_image, reading_images
from sarship.sources.shards import PIXELS, merge_shards, write_shard
from sarship.sources.tree import is_archive, on_disk
from sarship.store import Store
from sarship_models import chip
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def ingest(project: Project) -> Store:
    cache = project.state / "shards"
    code = _code_hash()
    shards = []
    with reading_images():
        for unit in project_units(project):
            shard = cache / _signature(unit, code)
            if not shard.is_dir():
                log.info("Reading %s", unit.where)
                partial = shard.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                write_shard(unit.records(), partial)
                partial.rename(shard)
            shards.append(shard)
    shutil.rmtree(project.store, ignore_errors=True)
    store = merge_shards(shards, project.store)
    store.save()
    for shard in cache.iterdir():
        # What gave no pixels is tried again, since the cause may be this machine's.
        if shard not in shards or not (shard / PIXELS).stat().st_size:
            shutil.rmtree(shard)
    return store


def project_units(project: Project) -> list[Unit]:
    found = [
        unit
        for name in CHIP_FOLDERS
        if (project.data / name).is_dir()
        for unit in units(on_disk(project.data / name, f"data/{name}"))
    ]
    strays = [
        f"data/{path.name}"
        for path in sorted(project.data.glob("[!.]*"))
        if path.name not in CHIP_FOLDERS
        and (path.is_dir() or is_archive(path.name) or is_image(path.name))
    ]
    remedy = (
        "Put OpenSARShip archives in data/opensarship/, FUSAR-Ship in data/fusar/, "
        "or a folder with a labels.csv in data/chips/."
    )
    unread = f" Not read: {', '.join(strays[:3])}." if strays else ""
    if not found:
        raise SarshipError(f"{project.data} holds no chips.{unread} {remedy}")
    if strays:
        log.warning("%s %s", unread.strip(), remedy)
    return found


@contextmanager
def temporary_store(paths: Sequence[Path]) -> Iterator[Store]:
    """The chips at any paths, read just as ingest reads them."""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        with reading_images():
            shard = Path(scratch, "shard")
            write_shard((record for unit in units_at(paths) for record in unit.records()), shard)
        yield merge_shards([shard], Path(scratch))


def _signature(unit: Unit, code: str) -> str:
    # ctime too: a copy can keep a file's size and modification time.
    stats = {name: file.on_disk.stat() for name, file in unit.tree.files.items() if file.on_disk}
    facts = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()]
    return short_hash(code, unit.where, facts)


def _code_hash() -> str:
    package = Path(__file__).parents[1]
    files = [*package.glob("sources/*.py"), *package.glob("tables/*.py"), package / "store.py"]
    return files_hash([*files, Path(chip.__file__)])
