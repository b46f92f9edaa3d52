"""The detect and associate stages. AIS that comes late reruns only the second."""

import logging
import re
from functools import partial
from pathlib import Path

import pandas as pd

from sarship.ais.intake import project_spools
from sarship.ais.matching import match_to_spools
from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.scenes.discovery import Source, sources
from sarship.scenes.flags import with_flags
from sarship.scenes.search import SceneFacts, found_in, search
from sarship.settings.schema import Scan
from sarship.sources.cache import Cache, code_hash, publish, signature
from sarship.sources.rasters import reading_images
from sarship.sources.tree import on_disk
from sarship.tables.writing import write_table
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def detect_scenes(project: Project, settings: Scan) -> None:
    cache = Cache(project.state / "scenes", code_hash("scenes") + settings.model_dump_json())
    entries: dict[str, Path] = {}
    if (project.data / "scenes").is_dir():
        for source in sources(on_disk(project.data / "scenes", "data/scenes")):
            entry = cache.entry(signature(source.tree), partial(_search, source, settings))
            facts = SceneFacts.read(entry)
            # A product that is here as a zip and unpacked counts once.
            entries.setdefault(
                short_hash(facts.where) if facts.error else file_name(facts.name), entry
            )
    publish(entries, project.scenes)
    cache.prune()


def associate(project: Project) -> None:
    table = pd.DataFrame()
    if folders := searched_scenes(project):
        matched = match_to_spools(found_in(folders), project_spools(project))
        table = with_flags(matched, matched[:0])
        log.info("%s.", tally(table))
    write_table(table, project.detections)


def searched_scenes(project: Project) -> list[Path]:
    return [
        folder for folder in sorted(project.scenes.glob("*/")) if not SceneFacts.read(folder).error
    ]


def file_name(scene: str) -> str:
    return re.sub(r"[^\w-]", "_", scene)


def tally(table: pd.DataFrame) -> str:
    unflagged = table[~table["ghost"] & ~table["fixed"]]["status"]
    counts = {
        "matched to AIS": (unflagged == "matched").sum(),
        "dark": table["dark_ship"].sum(),
        "ambiguous": (unflagged == "ambiguous").sum(),
        "without AIS coverage": (unflagged == "no_coverage").sum(),
        "ghost": table["ghost"].sum(),
        "fixed": (table["fixed"] & ~table["ghost"]).sum(),
    }
    parts = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    return f"{len(table)} detections" + (f": {parts}" if parts else "")


def _search(source: Source, settings: Scan, folder: Path) -> None:
    try:
        with reading_images():
            search(source.open(), settings, folder)
    except SarshipError as error:
        log.warning("%s", error)
        SceneFacts(name="", where=source.where, error=str(error)).write(folder)
