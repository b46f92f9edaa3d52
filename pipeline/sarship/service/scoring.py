"""Scans new scenes with the champion between nights, and publishes to `SARSHIP_RESULTS`."""

from sarship.hashing import files_hash, short_hash
from sarship.layout import Project
from sarship.places import address_in, place
from sarship.settings.file import read_params


def score_new_scenes(project: Project) -> None:
    """The stages' own work, outside DVC, which would mark a night's training as outdated."""
    from sarship.ais.intake import clean_ais
    from sarship.project.scan_stage import scan_project
    from sarship.scenes.stages import associate, detect_scenes

    clean_ais(project)
    detect_scenes(project, read_params(project.params).scan)
    associate(project)
    scan_project(project)
    publish_scans(project)


def publish_scans(project: Project) -> None:
    """Each file once, and again when late AIS or a new champion changes it."""
    if not (address := address_in("SARSHIP_RESULTS", project)):
        return
    results, marks = place(address), project.state / "published"
    marks.mkdir(exist_ok=True)
    for file in sorted(project.scans.glob("*/*")):
        name = file.relative_to(project.scans).as_posix()
        mark, content = marks / short_hash(address, name), files_hash([file])
        if not mark.is_file() or mark.read_text() != content:
            results.put(file, name)
            mark.write_text(content)
