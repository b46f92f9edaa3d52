"""The scan stage: the searched and matched scenes are classified, into reports/scenes/."""

import tempfile
from pathlib import Path

from sarship.files.cache import Cache, publish
from sarship.layout import Project
from sarship.scenes.facts import searched_scenes


def classify_scenes(work: Project, project: Project | None, uri: str | None = None) -> None:
    """The scenes are `work`'s. The champions and the vessel register are `project`'s."""
    cache, entries = Cache(work.state / "scans", "scan"), {}
    if scenes := searched_scenes(work):
        # Imported late, which saves a project with no scenes a second.
        import pandas as pd

        from sarship.dataset.vessels import read_register
        from sarship.inference.model_choice import candidates
        from sarship.inference.scene_results import cached_results

        register = read_register(project) if project else {}
        with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
            models = candidates(uri, project, Path(scratch))
            detections = pd.read_parquet(work.detections)
            entries = cached_results(scenes, detections, models, register, cache)
    publish(entries, work.scans)
    cache.prune()
