"""A fetch in the project: by the command on one machine, or by the intake DAG on its workers."""

import logging
import os
import shutil
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from sarship.fetch.jobs import Outcome, carry_out, result_name, title
from sarship.fetch.plan import Job, Plan, ais_folder, plan_fetch
from sarship.files.atomic import remove, replacing
from sarship.files.storage import Storage, address_in
from sarship.git import commit_edits
from sarship.layout import Project
from sarship.pipeline.preparation import check_data, pin_data
from sarship.pipeline.runner import project_lock
from sarship.scenes.search_key import BUILT_IN, search_key
from sarship.service.remote import back_up
from sarship.settings.file import read_params
from sarship_models.errors import SarshipError, Unavailable

log = logging.getLogger(__name__)
PLAN = TypeAdapter(Plan)
MAX_BATCHES = 500  # Airflow maps a task at most 1,024 times
PAUSE_S = 6 * 3600  # before a scheduled run tries again what failed or was not published
MAX_NAMED = 5


def fetch(project: Project, first: date | None, last: date | None) -> list[str]:
    """Gives lines that sum it up. What failed is raised, once all the rest is in data/."""
    staging = Storage(project.state / "fetch")
    with project_lock(project):
        check_data(project)
    try:
        lock = FileLock(project.state / "fetch.lock").acquire(blocking=False)
    except Timeout as error:
        raise Unavailable("`sarship fetch` is running in this project already.") from error
    with lock:
        plan = plan_fetch(project, read_params(project.params), first, last)
        remove(scratch := project.state / "fetch/scratch")
        outcome = carry_out(plan, staging, scratch)
        with project_lock(project):
            added = collect(project, staging)
    counts = Counter(name.partition("/")[0] for name in added)
    lines = [
        f"New scenes: {counts['fetched']:,}. New files of AIS: {counts['ais']:,}. "
        f"Read {outcome.bytes_read / 1e6:,.0f} MB, and kept {sum(added.values()) / 1e6:,.1f} MB."
        if added
        else "Nothing new was fetched."
    ]
    if days := [str(job.day) for job in outcome.unpublished]:
        lines.append(
            f"No AIS is published for {_some(days, ', ')}. "
            "Those scenes are labelled once a later fetch finds it."
        )
    _raise_errors(plan, outcome, "\n".join(lines) + "\n")
    return lines


def dispatch(project: Project, first: date | None, last: date | None) -> list[dict[str, Any]]:
    """Batches of jobs for workers. With no days named, what failed lately is left alone."""
    if (params := read_params(project.params)).fetch.area is None:
        return []
    with project_lock(project):
        check_data(project)
    plan, staging = plan_fetch(project, params, first, last), shared_staging(project)
    paused = set()
    for name, item in staging.list("tried").items():
        if time.time() - item.changed < PAUSE_S and not (first or last):
            paused.add(name)
        else:
            staging.delete(name)
    plan = plan.only(job for job in plan.jobs if _mark(job) not in paused)
    # Most days that scenes wait for are only asked for, which is not worth a task each.
    batches = _batches(plan.scenes, 1) + _batches([*plan.ais, *plan.structures], 10)
    if plan.scenes and plan.scan.detector not in BUILT_IN:
        staging.put(Path(plan.scan.detector), _detector_name(plan))
    is_local = not address_in("SARSHIP_REMOTE", project)
    return [
        {
            "title": title(batch[0]) + (f" and {len(batch) - 1} more" if batch[1:] else ""),
            "plan": PLAN.dump_python(plan.only(batch), mode="json"),
            "staging": staging.address,
            "workdir": str(project.state / "worker") if is_local else "~/.cache/sarship",
        }
        for batch in batches
    ]


def run_batch(batch: dict[str, Any]) -> None:
    """On a worker, which needs no access to the project's folder."""
    plan, staging = PLAN.validate_python(batch["plan"]), Storage(batch["staging"])
    scratch = Path(os.environ.get("SARSHIP_WORKDIR") or batch["workdir"]).expanduser() / "fetch"
    if plan.scenes and plan.scan.detector not in BUILT_IN:
        with FileLock(f"{(file := scratch / _detector_name(plan))}.lock"):
            staging.get(_detector_name(plan), file)
        plan = replace(plan, scan=plan.scan.model_copy(update={"detector": str(file)}))
    if any(job.reference.search != search_key(plan.scan) for job in plan.scenes):
        raise SarshipError("This worker has another sarship than the project. Install the same.")
    outcome = carry_out(plan, staging, scratch)
    with tempfile.NamedTemporaryFile(prefix="sarship-") as empty:
        for job in plan.jobs:
            if job.name in outcome.errors or job in outcome.unpublished:
                staging.put(Path(empty.name), _mark(job))
    _raise_errors(plan, outcome)


def shared_staging(project: Project) -> Storage:
    remote = address_in("SARSHIP_REMOTE", project)
    return Storage(f"{remote}/fetch" if remote else project.state / "exchange/fetch")


def collect(project: Project, staging: Storage) -> dict[str, int]:
    """Moves results into data/, and pins and pushes them. Gives the size of each that is new."""
    if not (ready := sorted(name for name in staging.list("ready") if name.endswith(".zip"))):
        return {}
    vanished, added = check_data(project), {}
    remove(unpacked := project.state / "collected")
    for name in ready:
        staging.get(name, unpacked / "result.zip")
        with zipfile.ZipFile(unpacked / "result.zip") as archive:
            archive.extractall(unpacked / "data")
        for folder in (project.fetched, ais_folder(project), project.fetched_structures):
            for result in (unpacked / folder.relative_to(project.root)).glob("*"):
                if not (target := folder / result.name).exists():
                    size = sum(file.stat().st_size for file in [*result.glob("*")] or [result])
                    added[target.relative_to(project.data).as_posix()] = size
                    with replacing(target) as partial:  # data/ may be on another disk
                        shutil.move(result, partial)
        remove(unpacked)
    commit_edits(project)
    pin_data(project, f"Fetch {len(ready)} scenes and days of AIS", vanished)
    back_up(project, "data.dvc")
    for name in ready:
        staging.delete(name)
    return added


def _batches(jobs: Sequence[Job], least: int) -> list[Sequence[Job]]:
    size = max(least, -(-len(jobs) // MAX_BATCHES))
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def _detector_name(plan: Plan) -> str:
    return f"detectors/{plan.scenes[0].reference.search}.safetensors"


def _mark(job: Job) -> str:
    return f"tried/{Path(result_name(job)).stem}"


def _raise_errors(plan: Plan, outcome: Outcome, before: str = "") -> None:
    if not (errors := outcome.errors):
        return
    lines = [f"{title(job)}: {errors[job.name]}" for job in plan.jobs if job.name in errors]
    kind = Unavailable if any(isinstance(e, Unavailable) for e in errors.values()) else SarshipError
    count = f"{len(errors):,} of {len(plan.jobs):,} downloads failed, and left nothing in data/."
    raise kind(f"{before}{count} Fetch again to retry them.\n{_some(lines, '\n')}")


def _some(texts: list[str], between: str) -> str:
    more = [f"and {len(texts) - MAX_NAMED:,} more"] if texts[MAX_NAMED:] else []
    return between.join([*texts[:MAX_NAMED], *more])
