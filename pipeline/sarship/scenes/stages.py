"""The detect and associate stages. AIS that comes late reruns only the second.

Their work is imported late, which saves a project with no scenes a second in each.
"""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.scenes.facts import SceneFacts, file_name, searched_scenes
from sarship.settings.schema import Scan
from sarship.sources.cache import Cache, code_hash, publish, signature
from sarship.sources.tree import Tree, on_disk
from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    from sarship.scenes.discovery import Source

log = logging.getLogger(__name__)


def detect_scenes(project: Project, settings: Scan) -> None:
    cache = Cache(project.state / "scenes", code_hash("scenes") + settings.model_dump_json())
    folder, entries = project.data / "scenes", dict[str, Path]()
    if folder.is_dir() and (tree := on_disk(folder, "data/scenes")).files:
        for entry in _searched(tree, cache, settings):
            facts = SceneFacts.read(entry)
            name = short_hash(facts.where) if facts.error else file_name(facts.name)
            entries.setdefault(name, entry)  # a product that is zipped and unpacked counts once
    publish(entries, project.scenes)
    cache.prune()


def _searched(tree: Tree, cache: Cache, settings: Scan) -> Iterator[Path]:
    from sarship.scenes.discovery import sources

    for source in sources(tree):
        yield cache.entry(signature(source.tree), partial(_search, source, settings))


def _search(source: "Source", settings: Scan, folder: Path) -> None:
    from sarship.scenes.search import search
    from sarship.sources.rasters import reading_images

    try:
        with reading_images():
            search(source.open(), settings, folder)
    except SarshipError as error:
        log.warning("%s", error)
        SceneFacts(name="", where=source.where, error=str(error)).write(folder)


def associate(project: Project) -> None:
    import pyarrow as pa

    from sarship.tables.writing import write_batches, write_table

    if not (folders := searched_scenes(project)):
        write_batches([pa.schema([]).empty_table()], project.detections)
        return
    from sarship.ais.association import match_to_spools
    from sarship.ais.intake import project_spools
    from sarship.scenes.flags import with_flags
    from sarship.scenes.search import found_in
    from sarship.scenes.tally import tally

    matched = match_to_spools(found_in(folders), project_spools(project))
    table = with_flags(matched, matched[:0])
    log.info("%s.", tally(table))
    write_table(table, project.detections)
