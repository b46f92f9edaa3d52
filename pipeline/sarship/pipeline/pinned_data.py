"""Compares data/ with what data.dvc pins, before the pin is replaced.

In a fresh clone data/ is empty. Pinning that would make the project forget all of its data.
"""

import logging
import os
import shutil
from pathlib import Path
from typing import Any

from sarship.files.atomic import replacing
from sarship.layout import DATA_FOLDERS, FETCHED, Project
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)


def restore_or_report(project: Project, repo: Any) -> str:
    """Brings in the pinned files that this copy of the project never had, and deletes nothing.

    Files that it had and someone removed stay removed, and the result says which.
    """
    (pin,) = repo.stage.collect("data.dvc")[0].outs
    if not (pinned_count := pin.meta.nfiles):
        return ""
    present = {
        Path(folder, name).relative_to(project.data).as_posix()
        for folder, _, names in os.walk(project.data)
        for name in names
    }
    if was_never_here := not pin.cache.exists(pin.hash_info.value):
        _fetch(repo)
    if not pin.cache.exists(pin.hash_info.value):
        if len(present) >= pinned_count:  # the cache was deleted, or the data was copied in
            return ""
        raise _unavailable(project, pinned_count - len(present))
    missing = {
        name: file.value for key, _, file in pin.get_obj() if (name := "/".join(key)) not in present
    }
    if not missing:
        return ""
    if was_never_here or not present:
        _restore(project, repo, pin.cache, missing)
        return ""
    names = ", ".join(f"data/{name}" for name in sorted(missing)[:3])
    return (
        f"{len(missing):,} of the {pinned_count:,} pinned files are gone from data/, such as "
        f"{names}. The models will be trained without them. To get them back: "
        f"dvc get . data --rev {repo.scm.get_rev()[:12]} --out recovered"
    )


def _restore(project: Project, repo: Any, cache: Any, missing: dict[str, str]) -> None:
    if not all(map(cache.exists, missing.values())):
        _fetch(repo)
    if absent := sum(not cache.exists(md5) for md5 in missing.values()):
        raise _unavailable(project, absent)
    log.info("Restoring %d pinned files to data/.", len(missing))
    for name, md5 in missing.items():
        with replacing(project.data / name) as partial:
            shutil.copyfile(cache.oid_to_path(md5), partial)


def _fetch(repo: Any) -> None:
    if repo.config["core"].get("remote"):
        log.info("Fetching the pinned data.")
        repo.fetch(["data.dvc"])


def _unavailable(project: Project, count: int) -> SarshipError:
    return SarshipError(
        f"data.dvc pins {count:,} files that are not in {project.data}, and no DVC remote or cache "
        "here has them. Set SARSHIP_REMOTE, or run `dvc remote add --local --default NAME URL`, "
        "where URL may be another copy's .dvc/cache. Or, to go on without them: dvc add data"
    )


def refuse_linked_data(project: Project) -> None:
    """DVC does not look inside a linked folder, so it would neither pin it nor see it change."""
    for folder, inner, _ in os.walk(project.data):
        read = (*DATA_FOLDERS, FETCHED) if Path(folder) == project.data else inner
        inner[:] = [name for name in inner if name in read and not name.startswith(".")]
        if link := next(filter(Path.is_symlink, (Path(folder, name) for name in inner)), None):
            raise SarshipError(
                f"{link} is a link to a folder, whose files DVC can neither pin nor watch. "
                "Put the folder itself there, or links to its files (`cp -rs`)."
            )
