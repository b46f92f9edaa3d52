"""Scans new scenes with the champion between nightly runs, and publishes to `SARSHIP_RESULTS`."""

from sarship.ais.discovery import ais_files_in
from sarship.files.atomic import write_text
from sarship.files.storage import Storage, address_in
from sarship.hashing import files_hash, short_hash
from sarship.layout import Project
from sarship.reports.index import index_page


def score_new_scenes(project: Project) -> None:
    """Outside DVC, so that dvc.lock still names the data that a model in training started from."""
    from sarship.inference.scan import scan_scenes
    from sarship.scenes.stages import scenes_in

    scan_scenes(scenes_in(project), ais_files_in(project), project, project)
    publish_scans(project)


def publish_scans(project: Project) -> None:
    """Each file once, and again when late AIS or a new champion changes it."""
    if not (address := address_in("SARSHIP_RESULTS", project)):
        return
    results, marks = Storage(address), project.state / "published"
    marks.mkdir(exist_ok=True)
    for file in sorted(project.scans.glob("*/*")):
        name = file.relative_to(project.scans).as_posix()
        mark, content = marks / short_hash(address, name), files_hash([file])
        if not mark.is_file() or mark.read_text() != content:
            results.put(file, name)
            mark.write_text(content)
    if any(project.scans.glob("*/")):
        write_text(page := marks / "index.html", index_page(project, "", []))
        results.put(page, page.name)
