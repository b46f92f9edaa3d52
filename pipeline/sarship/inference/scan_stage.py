"""The scan stage: the searched and matched scenes are classified, into reports/scenes/."""

import tempfile
from pathlib import Path

from sarship.files.cache import Cache, publish
from sarship.layout import Project
from sarship.scenes.facts import searched_scenes


def classify_scenes(work: Project, project: Project | None, uri: str | None = None) -> None:
    """The scenes are `work`'s. The champions and the vessel register are `project`'s."""
    cache, entries = Cache(work.state / "scans", "scan"), {}
    if searched_scenes(work):
        # Imported late, which saves a project with no scenes a second.
        from sarship.inference.model_choice import candidates
        from sarship.inference.scene_results import cached_results

        with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
            entries = cached_results(work, project, candidates(uri, project, Path(scratch)), cache)
    publish(entries, work.scans)
    cache.prune()
    if work == project and entries:
        from sarship.reports.index import write_index

        write_index(project)
