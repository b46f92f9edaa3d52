"""From scenes' files to their results, through the four stages that dvc.yaml runs one by one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sarship.ais.discovery import AisFile
from sarship.ais.stage import clean_ais, project_partitions
from sarship.ais.statistics import read_statistics, why_unusable
from sarship.inference.scan_stage import classify_scenes
from sarship.layout import Project
from sarship.scenes.discovery import Source
from sarship.scenes.facts import file_name
from sarship.scenes.search_key import scan_settings
from sarship.scenes.stages import associate, detect_scenes
from sarship.settings.file import read_params
from sarship.settings.schema import Scan
from sarship_models.errors import SarshipError


def scan_scenes(
    scenes: list[Source],
    ais: list[AisFile],
    work: Project,
    project: Project | None,
    uri: str | None = None,
    structures: Sequence[Path] = (),
    detector: str | None = None,
) -> list[Path]:
    """Gives each scene's folder of results, which lies in `work`.

    That is `project` itself, or a scratch folder for files that a user names. A project goes on
    past a damaged file and reports it. A named file that is damaged is an error.
    """
    is_own = work == project
    clean_ais(work, ais)
    if not is_own:
        all_stats = [read_statistics(partition) for partition in project_partitions(work)]
        _refuse(why_unusable(all_stats, needs_times=True))
    settings = read_params(project.params).scan if project else Scan()
    if detector:
        settings = settings.model_copy(update={"detector": detector})
    found = detect_scenes(work, scenes, scan_settings(settings, project or work))
    if not is_own:
        _refuse(facts.error for facts in found)
    if project and not is_own:
        associate(work, project.detections, [*project.structures, *structures])
    else:
        associate(work, None, structures)
    classify_scenes(work, project, uri)
    return [work.scans / file_name(facts.name) for facts in found if not facts.error]


def _refuse(errors: Iterable[str]) -> None:
    if message := "\n".join(filter(None, errors)):
        raise SarshipError(message)
