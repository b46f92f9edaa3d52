"""What can be removed without losing raw data, or anything that a champion was or is made of."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from sarship.files.storage import Item, Storage
from sarship.git import git
from sarship.layout import Project
from sarship.pipeline.runner import dvc_repo
from sarship.promotion.decisions import waiting
from sarship.registry.history import PROMOTIONS, History
from sarship.registry.tracking import REMOVED, Registry, connect, pages
from sarship.service.past_outputs import listed_in, unused_outputs
from sarship.service.remote import Remote, backed_up_commit
from sarship.training.record import RECORD, TrainingRecord


@dataclass(frozen=True)
class Removal:
    what: str
    files: int
    size: int
    carry_out: Callable[[], object]


def clean_up(project: Project, keep_days: float) -> list[Removal]:
    """Nothing is removed until a removal is carried out, and they are carried out in order."""
    before, remote = time.time() - keep_days * 86_400, Remote.of(project)
    backed_up = "" if remote.is_own_cache else backed_up_commit(project, remote)
    with connect(project, writing=True) as registry:
        kept = set(_kept_models(project, registry))
        removals = [_weights(project, *loser) for loser in _losers(project, registry, kept, before)]
    for part in ("jobs", "checkpoints", "logs"):
        removals.append(_old(f"old {part}", remote.files, f"{part}/", before))
    airflow = Storage(project.airflow)
    removals.append(_old("old logs of `sarship up`", airflow, "logs/", before))
    removals += _past_outputs(project, remote, kept, backed_up, before)
    return [removal for removal in removals if removal.files]


def _past_outputs(
    project: Project, remote: Remote, kept: set[str], backed_up: str, before: float
) -> Iterator[Removal]:
    with dvc_repo(project, remote.dvc) as repo:
        cache, run_cache = repo.cache.local, Path(repo.stage_cache.cache_dir)
        # A cache elsewhere may serve other projects too, whose outputs are not ours to judge.
        is_ours = Path(cache.path).resolve().is_relative_to(project.root.resolve())
        notes = [path for path in run_cache.rglob("*") if path.is_file()] if is_ours else []
        unused = unused_outputs(project, cache, notes, kept, backed_up)
        # The cache and the run cache come last, since past outputs are known by them.
        databases = {} if remote.is_own_cache else {"remote": repo.cloud.get_remote_odb()}
        databases |= {"cache": cache} if is_ours else {}
    stores = {title: Storage(db.fs.unstrip_protocol(db.path)) for title, db in databases.items()}
    held = {title: dict(_objects(databases[title], store)) for title, store in stores.items()}
    staying = {
        md5
        for objects in held.values()
        for md5, (_, item) in objects.items()
        if md5 not in unused or item.changed >= before
    }
    # DVC pushes no file of a folder that is there already, so no folder may outlive its files.
    doomed = unused - staying - listed_in(staying, cache)
    folders_first = sorted(doomed, key=lambda md5: not md5.endswith(".dir"))
    for title, objects in held.items():
        files = dict(objects[md5] for md5 in folders_first if md5 in objects)
        yield _removal(f"past stage outputs in the DVC {title}", stores[title], files)
    if is_ours:
        yield _old("DVC's run cache", Storage(run_cache), "", before)


def _objects(database: Any, store: Storage) -> Iterator[tuple[str, tuple[str, Item]]]:
    """Each of a DVC cache's or remote's hashes, with its file."""
    folder = database.fs.normpath(database.path)
    for name, item in store.list().items():
        with suppress(ValueError):  # the file is no object
            yield database.path_to_oid(f"{folder}/{name}"), (name, item)


def _old(what: str, where: Storage, under: str, before: float) -> Removal:
    found = where.list(under).items()
    return _removal(what, where, {name: item for name, item in found if item.changed < before})


def _removal(what: str, where: Storage, files: dict[str, Item]) -> Removal:
    size = sum(item.size for item in files.values())

    def delete() -> None:
        for name in files:
            where.delete(name)

    return Removal(what, len(files), size, delete)


def _kept_models(project: Project, registry: Registry) -> Iterator[str]:
    """The fingerprints of every champion there ever was, and of the models in play."""
    for record in project.root.glob(f"outputs/models/*/*/{RECORD}"):
        yield TrainingRecord.read(record.parent).fingerprint
    for name in registry.names():
        events = History(registry, name).events()
        numbers = {e.version for e in events if e.action in PROMOTIONS} | {
            e.champion_before for e in events
        }
        numbers |= {*registry.aliases(name).values(), *waiting(registry, name)}
        yield from (
            v.tags.get("fingerprint", "")
            for v in registry.versions(name)
            if int(v.version) in numbers
        )


def _losers(
    project: Project, registry: Registry, kept: set[str], before: float
) -> Iterator[tuple[str, Any, list[int]]]:
    """Only models that this project trained, since a tracking server may serve others too."""
    client, own_tags = registry.client, set(git(project.root, "tag", "--list", "sarship/*").split())
    for name in registry.names():
        if not (experiment := client.get_experiment_by_name(name)):
            continue
        for run in pages(client.search_runs, experiment_ids=[experiment.experiment_id]):
            tags = run.data.tags
            if (
                "model_id" in tags
                and REMOVED not in tags
                and tags["fingerprint"] not in kept
                and f"sarship/{name}/{tags['fingerprint']}" in own_tags
                and run.info.start_time < 1000 * before
            ):
                location = client.get_logged_model(tags["model_id"]).artifact_location
                if not registry.other_owner(location):
                    yield name, run, list(_sizes(get_artifact_repository(location), None))


def _sizes(files: Any, folder: str | None) -> Iterator[int]:
    for each in files.list_artifacts(folder):
        yield from _sizes(files, each.path) if each.is_dir else [each.file_size]


def _weights(project: Project, name: str, run: Any, sizes: list[int]) -> Removal:
    what = f"weights of {name}: {run.info.run_name} {run.data.tags['fingerprint'][:8]}"
    return Removal(what, len(sizes), sum(sizes), partial(_remove_weights, project, name, run))


def _remove_weights(project: Project, name: str, run: Any) -> None:
    """Its scores, verdict and review stay."""
    with connect(project) as registry:
        client, tags = registry.client, run.data.tags
        for version in registry.versions(name, f"tags.fingerprint = '{tags['fingerprint']}'"):
            client.set_model_version_tag(name, version.version, REMOVED, "true")
        get_artifact_repository(
            client.get_logged_model(tags["model_id"]).artifact_location
        ).delete_artifacts()
        client.set_tag(run.info.run_id, REMOVED, "true")
