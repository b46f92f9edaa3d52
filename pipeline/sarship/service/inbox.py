"""Moves deliveries from `SARSHIP_INBOX` into data/. Its folders are named as data/'s are."""

import logging
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from sarship.files.atomic import replacing
from sarship.files.storage import Item, Storage, address_in
from sarship.hashing import files_hash
from sarship.layout import DATA_FOLDERS, Project
from sarship.pipeline.preparation import check_data, pin_data
from sarship.service.inbox_tables import DELIVERED_TABLE, file_table
from sarship.service.remote import back_up
from sarship.service.webhook import notify
from sarship.settings.file import read_params
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart", ".download")
MAX_NAME_BYTES = 255


def take_in(project: Project) -> list[str]:
    """The deliveries that were taken. One leaves the inbox only once it is pinned and pushed."""
    inbox = Storage(address_in("SARSHIP_INBOX", project, "inbox"))
    ready = settled_deliveries(inbox, read_params(project.params).nightly.settle_seconds)
    incoming = project.state / "incoming"
    shutil.rmtree(incoming, ignore_errors=True)
    if vanished := check_data(project) if ready else "":
        notify(project, "missing data", vanished)
    # The oldest first, since a later table of corrections overrules an earlier one.
    for name, files in sorted(ready.items(), key=lambda d: max(i.changed for i in d[1].values())):
        for file in files:
            inbox.get(file, incoming / file)
        if _listing(inbox, name) != files:
            log.info("%s changed as it was read, and is left for later.", name)
            del ready[name]
        elif table := DELIVERED_TABLE.fullmatch(name):
            try:
                log.info("%s: %s", name, file_table(incoming / name, table[1].lower(), project))
            except SarshipError as error:
                log.warning("%s is left in the inbox. %s", name, error)
                del ready[name]
        else:
            log.info("%s: %s", name, _file_away(incoming / name, project.data / name))
    if ready:
        pin_data(project, f"Take in {len(ready)} deliveries", vanished)
        back_up(project, "data.dvc")
    for name, files in ready.items():
        now = _listing(inbox, name)
        for file in (file for file, item in files.items() if now.get(file) == item):
            inbox.delete(file)
    shutil.rmtree(incoming, ignore_errors=True)
    return list(ready)


def settled_deliveries(inbox: Storage, settle_seconds: float) -> dict[str, dict[str, Item]]:
    """Each file or folder under a data folder's name, unless any of it may still be arriving."""
    deliveries: dict[str, dict[str, Item]] = defaultdict(dict)
    for file, item in as_files(inbox.list()).items():
        parts = file.split("/")
        if DELIVERED_TABLE.fullmatch(file):
            deliveries[file][file] = item
        elif len(parts) < 2 or parts[0] not in DATA_FOLDERS:
            log.warning(
                "%s is left in the inbox. Put it under one of %s.", file, ", ".join(DATA_FOLDERS)
            )
        else:
            deliveries["/".join(parts[:2])][file] = item
    return {
        name: files
        for name, files in deliveries.items()
        if all(time.time() - item.changed >= settle_seconds for item in files.values())
        if not any(file.lower().endswith(UNFINISHED) for file in files)
    }


def as_files(listed: dict[str, Item]) -> dict[str, Item]:
    """Without hidden files, and S3 keys that no disk can hold, which would stop every delivery."""
    folders = {str(folder) for key in listed for folder in PurePosixPath(key).parents}
    files = {}
    for key, item in listed.items():
        names = key.split("/")
        fits = all(0 < len(os.fsencode(name)) <= MAX_NAME_BYTES for name in names)
        if key in folders or not fits or "?versionId=" in key:  # s3fs would cut the key there
            log.warning("%s is left in the inbox, since no file can have that path.", key)
        elif not any(name.startswith(".") for name in names):
            files[key] = item
    return files


def _listing(inbox: Storage, name: str) -> dict[str, Item]:
    listed = as_files(inbox.list(name)).items()
    return {file: item for file, item in listed if file == name or file.startswith(f"{name}/")}


def _file_away(delivery: Path, target: Path) -> str:
    """Raw data is never overwritten, and never stored twice."""
    sizes = _contents(delivery, _size)
    alike = [other for other in target.parent.glob("*") if _contents(other, _size) == sizes]
    hashes = _contents(delivery, _digest)
    if twin := next((other for other in alike if _contents(other, _digest) == hashes), None):
        return f"is here already, as {twin.name}."
    clashes = target.exists() and (
        target.is_dir() != delivery.is_dir()
        or any(
            (target / file).exists() and _digest(target / file) != own
            for file, own in hashes.items()
        )
    )
    if clashes:
        stem, dot, suffixes = target.name.partition(".")
        target = target.with_name(
            f"{stem}~{files_hash(delivery / file for file in hashes)[:8]}{dot}{suffixes}"
        )
    for file in hashes:
        if not (target / file).exists():
            with replacing(target / file) as partial:  # data/ may be on another disk
                shutil.move(delivery / file, partial)
    return f"is stored as {target.name}."


def _contents(path: Path, measure: Callable[[Path], object]) -> dict[Path, object]:
    files = [path] if path.is_file() else [each for each in path.rglob("*") if each.is_file()]
    return {file.relative_to(path): measure(file) for file in files}


def _size(file: Path) -> int:
    return file.stat().st_size


def _digest(file: Path) -> str:
    return files_hash([file])
