"""The detect and associate stages. AIS that comes late reruns only the second.

Their work is imported late, which saves a project with no scenes a second in each.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sarship.files.cache import Cache, publish, signature
from sarship.files.tree import on_disk
from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.scenes.facts import SceneFacts, file_name, searched_scenes
from sarship.scenes.fetched import list_fetched
from sarship.scenes.search_key import search_key
from sarship.settings.schema import Scan
from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    from sarship.scenes.discovery import Source


def scenes_in(project: Project) -> list["Source"]:
    folder = project.data / "scenes"
    if not folder.is_dir() or not (tree := on_disk(folder, "data/scenes")).files:
        return []
    from sarship.scenes.discovery import delivered_sources

    return delivered_sources(tree)


def detect_scenes(project: Project, sources: list["Source"], settings: Scan) -> list[SceneFacts]:
    """Gives each scene's facts. One that cannot be read has the reason in them."""
    cache, entries, found = Cache(project.state / "scenes", "detect"), dict[str, Path](), []
    for source in sources:
        key = signature(source.tree), source.given, search_key(settings)
        facts = SceneFacts.read(entry := cache.entry(key, partial(_search, source, settings)))
        name = short_hash(facts.where) if facts.error else file_name(facts.name)
        if name not in entries:  # a product that is both zipped and unpacked counts once
            entries[name] = entry
            found.append(facts)
    publish(entries, project.scenes)
    list_fetched(project, settings, delivered=entries.keys())
    cache.prune()
    return found


def _search(source: "Source", settings: Scan, folder: Path) -> None:
    from sarship.files.rasters import reading_images
    from sarship.scenes.search import search

    try:
        with reading_images():
            search(source.open(), settings, folder)
    except SarshipError as error:
        SceneFacts(name="", where=source.where, error=str(error)).write(folder)


def associate(
    project: Project, earlier: Path | None = None, structures: Sequence[Path] = ()
) -> None:
    """`earlier` is another project's detections. They help to tell what is fixed."""
    import pyarrow as pa

    from sarship.tables.writing import write_batches, write_table

    cache = Cache(project.state / "matches", "associate")
    if scenes := searched_scenes(project):
        import pandas as pd

        from sarship.ais.stage import project_partitions
        from sarship.scenes.association import match_scenes
        from sarship.scenes.flags import with_flags
        from sarship.scenes.structures import read_structures

        matched = match_scenes(scenes, project_partitions(project), cache)
        others = pd.read_parquet(earlier) if earlier and earlier.exists() else matched[:0]
        listed = read_structures([*project.structures, *structures])
        write_table(with_flags(matched, others, listed), project.detections)
    else:
        write_batches([pa.schema([]).empty_table()], project.detections)
    cache.prune()
