"""The scan stage."""

from sarship.layout import Project
from sarship.scenes.facts import searched_scenes
from sarship.sources.cache import Cache, code_hash, publish


def scan_project(project: Project) -> None:
    cache, entries = Cache(project.state / "scans", code_hash("project", "reports")), {}
    if folders := searched_scenes(project):
        from sarship.project.scan import cached_scans  # late: a second of imports

        entries = cached_scans(project, folders, cache)
    publish(entries, project.scans)
    cache.prune()
