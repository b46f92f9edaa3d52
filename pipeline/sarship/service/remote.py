"""`SARSHIP_REMOTE`: what the project and its workers share.

    dvc/              the DVC remote
    project.bundle    the project's git history and tags
    jobs/, checkpoints/, logs/

With no remote, workers are on this machine and use the project's own DVC cache.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from sarship.files.storage import Storage, address_in
from sarship.git import git
from sarship.layout import Project
from sarship.pipeline.runner import dvc_repo
from sarship_models.errors import SarshipError

BUNDLE = "project.bundle"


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
    def files(self) -> Storage:
        return Storage(self.address)


def push(project: Project, *targets: str) -> None:
    if not (remote := Remote.of(project)).is_own_cache:
        with dvc_repo(project, remote.dvc) as repo:
            repo.push(list(targets) or None)


def back_up(project: Project, *targets: str) -> None:
    """The data first, so that the remote's history names nothing that the remote lacks."""
    push(project, *targets)
    if not (remote := Remote.of(project)).is_own_cache:
        backed_up_commit(project, remote)
        with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
            bundle = Path(scratch, "bundle")
            git(project.root, "bundle", "create", str(bundle), "HEAD", "--branches", "--tags")
            remote.files.put(bundle, BUNDLE)


def backed_up_commit(project: Project, remote: Remote) -> str:
    """The remote's latest commit, or "". One that this project lacks is another project's."""
    if BUNDLE not in remote.files.list(BUNDLE):
        return ""
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        remote.files.get(BUNDLE, bundle := Path(scratch, "bundle"))
        head = git(project.root, "bundle", "list-heads", str(bundle), "HEAD").partition(" ")[0]
    if not git(project.root, "cat-file", "-t", head, check=False):
        raise SarshipError(
            f"{remote.address} was last written by another project, or by another copy of this "
            f"one. Give each its own SARSHIP_REMOTE, or `git pull` from its {BUNDLE} first."
        )
    return head
