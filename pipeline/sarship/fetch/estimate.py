"""What a plan would read and keep, from the sizes of its files. Nothing is downloaded."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from sarship.fetch.access import Plain, with_variables
from sarship.fetch.ais import AROUND_PASS, AisJob
from sarship.fetch.catalogues import Catalogue
from sarship.fetch.download import Missing, RemoteFile
from sarship.fetch.jobs import title
from sarship.fetch.plan import Job, Plan
from sarship.fetch.scene import VERIFY_FROM_SHARE, SceneJob
from sarship.fetch.sparse import known_hash

# Of the bytes in the area, on a sea with a few hundred ships a scene.
KEPT_SHARE = 0.017
# Of a national file's rows, in a busy area and its margin.
AIS_AREA_SHARE = 0.2
DAYS_A_MONTH = 30


def estimate(plan: Plan) -> pd.DataFrame:
    catalogue = Catalogue.of(plan.fetch)
    with ThreadPoolExecutor(catalogue.provider.connections) as pool:
        rows = list(pool.map(partial(_row, catalogue, catalogue.access()), plan.jobs))
    return pd.DataFrame(rows, columns=["what", "time", "MB to read", "MB to keep", "note"])


def _row(catalogue: Catalogue, shared: Plain, job: Job) -> list[Any]:
    if isinstance(job, AisJob):
        return _ais_row(job)
    if not isinstance(job, SceneJob):
        return [title(job), "", 0, 0, ""]
    product = job.reference.product
    access = shared if catalogue.provider.gives_tokens else catalogue.access(product)
    try:
        read = _bytes_to_read(job, access)
    except Missing as error:
        return [title(job), f"{product.start:%F %R}", 0, 0, str(error)]
    return [title(job), f"{product.start:%F %R}", read / 1e6, KEPT_SHARE * read / 1e6, ""]


def _bytes_to_read(job: SceneJob, access: Plain) -> float:
    total = 0.0
    for path, asset in job.reference.product.assets.items():
        if path.endswith(".xml"):
            continue
        is_whole = known_hash(asset.checksum) and job.share >= VERIFY_FROM_SHARE
        size = asset.size or RemoteFile(asset.address, asset.address, access).measure()
        total += size * (1 if is_whole else job.share)
    return total


def _ais_row(job: AisJob) -> list[Any]:
    day_share = len(job.extracts) * 2 * AROUND_PASS.total_seconds() / 86_400
    for address in job.addresses:
        with suppress(Missing):
            size_mb = RemoteFile(with_variables(address), address, Plain()).measure() / 1e6
            size_mb /= DAYS_A_MONTH if address.endswith(f"{job.day:%Y-%m}.zip") else 1
            return [title(job), str(job.day), size_mb, size_mb * day_share * AIS_AREA_SHARE, ""]
    return [title(job), str(job.day), 0, 0, "It is not published."]
