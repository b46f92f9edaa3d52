"""What can be removed without losing raw data, or anything that a champion was or is made of."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from ruamel.yaml import YAML

from sarship.layout import Project
from sarship.project.pipeline import dvc_repo
from sarship.registry.history import CROWNINGS, History
from sarship.registry.review import REMOVED, waiting
from sarship.registry.tracking import Registry, connect, pages
from sarship.service.places import Place, place
from sarship.service.remote import Remote
from sarship.snapshot import git
from sarship.training.record import RECORD, TrainingRecord


@dataclass(frozen=True)
class Removal:
    what: str
    files: int
    size: int
    carry_out: Callable[[], object]


def clean_up(project: Project, keep_days: float) -> list[Removal]:
    """Nothing is removed until a removal is carried out."""
    before, remote = time.time() - keep_days * 86_400, Remote.of(project)
    with connect(project) as registry:
        kept = set(_kept_models(project, registry))
        removals = [_weights(project, *loser) for loser in _losers(registry, kept, before)]
    with dvc_repo(project) as repo:
        cache = Path(repo.cache.local_cache_dir)
    unused = _unused_outputs(project, cache, kept)
    stores = {"the DVC cache": place(cache)} | (
        {} if remote.is_own_cache else {"the DVC remote": place(remote.dvc)}
    )
    removals += [
        _old(f"past stage outputs in {name}", store, "files/", before, unused)
        for name, store in stores.items()
    ]
    removals += [
        _old(f"old {part}", remote.files, f"{part}/", before)
        for part in ("jobs", "checkpoints", "logs")
    ]
    removals.append(
        _old("old logs of `sarship up`", place(project.state / "airflow"), "logs/", before)
    )
    # Last, since it is how past outputs are known.
    removals.append(_old("DVC's notes of past runs", place(cache), "runs/", before))
    return [removal for removal in removals if removal.files]


def _old(
    what: str, where: Place, under: str, before: float, among: set[str] | None = None
) -> Removal:
    doomed = {
        name: item.size
        for name, item in where.list(under).items()
        if item.changed < before and (among is None or name in among)
    }
    return Removal(
        what, len(doomed), sum(doomed.values()), lambda: [where.delete(name) for name in doomed]
    )


def _kept_models(project: Project, registry: Registry) -> Iterator[str]:
    """The fingerprints of every champion there ever was, and of the models in play."""
    for record in project.root.glob(f"outputs/models/*/*/{RECORD}"):
        yield TrainingRecord.read(record.parent).fingerprint
    for name in registry.names():
        events = History(registry, name).events()
        numbers = {e.version for e in events if e.action in CROWNINGS} | {
            e.champion_before for e in events
        }
        numbers |= {*registry.aliases(name).values(), *waiting(registry, name)}
        yield from (
            v.tags.get("fingerprint", "")
            for v in registry.versions(name)
            if int(v.version) in numbers
        )


def _losers(
    registry: Registry, kept: set[str], before: float
) -> Iterator[tuple[str, Any, list[int]]]:
    client = registry.client
    for name in registry.names():
        for run in pages(client.search_runs, experiment_ids=[registry.experiment(name)]):
            tags = run.data.tags
            if (
                "model_id" in tags
                and REMOVED not in tags
                and tags["fingerprint"] not in kept
                and run.info.start_time < 1000 * before
            ):
                files = get_artifact_repository(
                    client.get_logged_model(tags["model_id"]).artifact_location
                )
                yield name, run, list(_sizes(files, None))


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


def _unused_outputs(project: Project, cache: Path, kept: set[str]) -> set[str]:
    """Only what a stage is known to have made can go, so that raw data is never among it."""
    root, yaml = project.root, YAML(typ="safe")

    def stages(text: str) -> list[Any]:
        return list((yaml.load(text) or {}).get("stages", {}).values())

    def objects(entries: list[Any], kind: str = "outs", path: str | None = None) -> set[str]:
        found = {
            e["md5"]
            for each in entries
            for e in each.get(kind, [])
            if "md5" in e and path in (None, e["path"])
        }
        for listing in [cache / _object(md5) for md5 in found if md5.endswith(".dir")]:
            found |= (
                {each["md5"] for each in json.loads(listing.read_bytes())}
                if listing.is_file()
                else set()
            )
        return found

    tags = git(root, "tag", "--list", "sarship/*").split()
    locks = {tag: stages(git(root, "show", f"{tag}:./dvc.lock", check=False)) for tag in tags}
    today = stages((root / "dvc.lock").read_text()) if (root / "dvc.lock").is_file() else []
    past = [yaml.load(note) for note in cache.glob("runs/*/*/*")] + [
        s for lock in locks.values() for s in lock
    ]
    needed = today + [
        s for tag, lock in locks.items() if tag.rpartition("/")[2] in kept for s in lock
    ]
    # An output may have the very bytes of a raw file.
    raw = objects(past + today, "deps", "data") | objects([yaml.load(root / "data.dvc")])
    return set(map(_object, objects(past) - objects(needed) - raw))


def _object(md5: str) -> str:
    return f"files/md5/{md5[:2]}/{md5[2:]}"
