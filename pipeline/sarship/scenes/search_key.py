"""All that decides what a search of a scene finds, besides the scene."""

from pathlib import Path

from sarship.hashing import files_hash, short_hash
from sarship.layout import Project
from sarship.settings.schema import Scan
from sarship.versions import STAGE_VERSIONS
from sarship_models.errors import SarshipError

BUILT_IN = ("learned", "cfar")


def scan_settings(settings: Scan, project: Project) -> Scan:
    """With the path of a detector's file counted from the project."""
    if settings.detector in BUILT_IN:
        return settings
    if not (path := project.root / Path(settings.detector).expanduser()).is_file():
        raise SarshipError(
            f"params.yaml: `scan.detector` is {settings.detector!r}. Give learned, cfar, or the "
            "file that `sarship detector train` wrote."
        )
    return settings.model_copy(update={"detector": str(path.resolve())})


def search_key(settings: Scan) -> str:
    name = settings.detector
    detector = name if name in BUILT_IN else files_hash([Path(name)])
    return short_hash(STAGE_VERSIONS["detect"], detector, settings.model_dump(exclude={"detector"}))
