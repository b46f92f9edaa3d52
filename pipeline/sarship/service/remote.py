"""`SARSHIP_REMOTE`: what the project and its workers share.

    dvc/              the DVC remote
    project.bundle    the project's git history and tags
    jobs/, checkpoints/, logs/

With no remote, workers are on this machine and use the project's own DVC cache.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from sarship.layout import Project
from sarship.project.pipeline import dvc_repo
from sarship.service.places import Place, address_in, place
from sarship.snapshot import commit, git


@dataclass(frozen=True)
class Remote:
    address: str
    dvc: str
    is_own_cache: bool = False

    @classmethod
    def of(cls, project: Project) -> "Remote":
        if address := address_in("SARSHIP_REMOTE", project):
            return cls(address, f"{address}/dvc")
        with dvc_repo(project) as repo:
            return cls(
                str(project.state / "exchange"), repo.cache.local_cache_dir, is_own_cache=True
            )

    @property
    def files(self) -> Place:
        return place(self.address)


def push(project: Project, *targets: str) -> None:
    if not (remote := Remote.of(project)).is_own_cache:
        with dvc_repo(project, remote.dvc) as repo:
            repo.push(list(targets) or None)


def save(project: Project, message: str, *targets: str) -> None:
    """Push, then commit, so that no commit names data that the remote lacks."""
    push(project, *targets)
    commit(project, message)
    if not (remote := Remote.of(project)).is_own_cache:
        with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
            bundle = Path(scratch, "bundle")
            git(project.root, "bundle", "create", str(bundle), "HEAD", "--branches", "--tags")
            remote.files.put(bundle, "project.bundle")
