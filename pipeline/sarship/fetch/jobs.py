"""Carries out a plan's jobs. Each result is one zip, which waits in a staging area until collected.

The staging area is a folder or an S3 prefix, so workers need no disk in common with the project.
A job whose result is there is done, which is how a fetch that was stopped goes on.
"""

import logging
import shutil
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from pydantic_core import to_json

from sarship.fetch.access import Plain
from sarship.fetch.ais import AisJob, NotPublished, fetch_ais
from sarship.fetch.area import Area
from sarship.fetch.catalogues import Catalogue
from sarship.fetch.download import RemoteFile
from sarship.fetch.plan import Job, Plan
from sarship.fetch.scene import SceneJob, fetch_scene
from sarship.fetch.sparse import SparseCopy
from sarship.fetch.structures import fetch_structures
from sarship.files.atomic import remove
from sarship.files.storage import Storage
from sarship.hashing import short_hash
from sarship.layout import FETCHED
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
JOBS_AT_ONCE = 3


@dataclass
class Outcome:
    bytes_read: int = 0
    unpublished: list[AisJob] = field(default_factory=list)
    errors: dict[str, SarshipError] = field(default_factory=dict)  # by the job's name


def result_name(job: Job) -> str:
    """With a hash of the job, so that no result is taken for that of other settings."""
    return f"ready/{job.name}.{short_hash(to_json(job))[:8]}.zip"


def carry_out(plan: Plan, staging: Storage, scratch: Path) -> Outcome:
    """A job that fails does not stop the others. Some download while one is being searched."""
    ready, outcome, started = staging.list("ready"), Outcome(), time.monotonic()
    jobs = [job for job in plan.jobs if result_name(job) not in ready]
    catalogue = Catalogue.of(plan.fetch)
    with (
        ThreadPoolExecutor(catalogue.provider.connections) as connections,
        ThreadPoolExecutor(JOBS_AT_ONCE) as pool,
    ):
        worker = _Worker(plan, catalogue, staging, scratch, connections)
        running = {pool.submit(worker.run, job): job for job in jobs}
        try:
            for count, done in enumerate(as_completed(running), 1):
                job = running[done]
                try:
                    outcome.bytes_read += (size := done.result())
                    news = f"{size / 1e6:,.0f} MB read."
                except NotPublished:
                    outcome.unpublished += [job] if isinstance(job, AisJob) else []
                    news = "It is not published."
                except SarshipError as error:
                    outcome.errors[job.name], news = error, f"Failed. {error}"
                left_s = (time.monotonic() - started) / count * (len(jobs) - count)
                left = f" About {timedelta(seconds=round(left_s))} to go." if left_s > 30 else ""
                log.info("[%d/%d] %s: %s%s", count, len(jobs), title(job), news, left)
        finally:
            worker.stop.set()
            pool.shutdown(cancel_futures=True)
    return outcome


def title(job: Job) -> str:
    if isinstance(job, AisJob):
        return f"AIS of {job.day}"
    return job.name if isinstance(job, SceneJob) else "OpenStreetMap's structures"


@dataclass
class _Worker:
    plan: Plan
    catalogue: Catalogue
    staging: Storage
    scratch: Path
    connections: ThreadPoolExecutor
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, job: Job) -> int:
        """Gives the bytes that were read."""
        access = (
            self.catalogue.access(job.reference.product) if isinstance(job, SceneJob) else Plain()
        )
        copies: list[SparseCopy] = []

        def copy_of(address: str, name: str, path: Path) -> SparseCopy:
            remote = RemoteFile(address, name, access, self.stop)
            copies.append(SparseCopy(remote, path, self.connections))
            return copies[-1]

        remove(scratch := self.scratch / job.name)
        try:
            data, area = scratch / "data", Area.of_wkt(self.plan.area)
            if isinstance(job, SceneJob):
                (into := data / FETCHED / job.name).mkdir(parents=True)
                fetch_scene(job, area, self.plan.scan, copy_of, scratch, into)
            elif isinstance(job, AisJob):
                (into := data / "ais/fetched").mkdir(parents=True)
                fetch_ais(job, copy_of, scratch, into)
            else:
                fetch_structures(job, area, into := data / "structures")
            with zipfile.ZipFile(result := scratch / "result.zip", "w") as archive:
                for file in into.iterdir():
                    archive.write(file, file.relative_to(data))
            self.staging.put(result, result_name(job))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return sum(copy.bytes_read for copy in copies)
