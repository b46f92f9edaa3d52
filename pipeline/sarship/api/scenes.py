"""Whole scenes."""

import logging
import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import pandas as pd

from sarship.ais.discovery import ais_files_at
from sarship.api.ais import in_utc
from sarship.api.paths import OnePath, Paths, as_paths
from sarship.files.atomic import write_text
from sarship.inference.scan import scan_scenes
from sarship.layout import Project
from sarship.scenes.dark_ships import surest_first
from sarship.scenes.discovery import sources_at
from sarship.scenes.scene import Given
from sarship.scenes.search_key import BUILT_IN

log = logging.getLogger(__name__)


def scan(
    scenes: Paths,
    ais: Paths = (),
    *,
    model: OnePath | None = None,
    detector: OnePath | None = None,
    structures: Paths = (),
    page: OnePath | None = None,
    time: datetime | None = None,
    flight_heading: float | None = None,
    units: Literal["sigma0", "db", "amplitude", "dn", "8bit"] | None = None,
    thermal_noise: Literal["kept", "removed"] | None = None,
) -> pd.DataFrame:
    """The ships in these scenes, matched and classified, as `sarship scan` gives.

    `page` names the map to write, or a folder in which each scene's is named after the scene.
    """
    given = Given(in_utc(time), flight_heading, units, thermal_noise or "")
    sources = [replace(each, given=given) for path in as_paths(scenes) for each in sources_at(path)]
    if detector and detector not in BUILT_IN:
        detector = Path(detector).resolve()
    uri, detector = (str(each) if each else None for each in (model, detector))
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        work, files = Project(Path(scratch)), ais_files_at(as_paths(ais))
        results = scan_scenes(
            sources, files, work, Project.around(), uri, as_paths(structures), detector
        )
        for folder in results if page is not None else ():
            path = _page_of(Path(page), folder.name, several=len(results) > 1)  # type: ignore[arg-type]
            write_text(path, (folder / "scan.html").read_text("utf-8"))
            log.info("Wrote %s", path)
        return surest_first(pd.concat(pd.read_parquet(f / "detections.parquet") for f in results))


def _page_of(page: Path, scene: str, several: bool) -> Path:
    if page.is_dir():
        return page / f"{scene}.html"
    return page.with_stem(f"{page.stem}-{scene}") if several else page
