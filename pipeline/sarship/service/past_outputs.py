"""Which of DVC's stored objects are past outputs of this project's stages.

An object lies at files/md5/<2 digits>/<30 digits>. A folder is an object too, whose name ends in
.dir and which lists its files' objects.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sarship.layout import Project
from sarship.snapshot import git


def unused_outputs(
    project: Project, cache: Path, notes: list[Path], kept: set[str], backed_up: str
) -> set[str]:
    """Only what a stage is known to have made can go, so that raw data is never among it.

    `notes` are DVC's, of past runs, and `kept` the fingerprints of models whose inputs must stay.
    So must the outputs of the commit `backed_up`, which a copy of this project may be using.
    """
    root, yaml = project.root, YAML(typ="safe")

    def stages(lock: str) -> list[Any]:
        return list((yaml.load(lock) or {}).get("stages", {}).values())

    today = stages((root / "dvc.lock").read_text()) if (root / "dvc.lock").is_file() else []
    past, needed = [yaml.load(note) for note in notes], list(today)
    if backed_up:
        needed += stages(git(root, "show", f"{backed_up}:./dvc.lock", check=False))
    for tag in git(root, "tag", "--list", "sarship/*").split():
        pinned = stages(git(root, "show", f"{tag}:./dvc.lock", check=False))
        past += pinned
        needed += pinned if tag.rpartition("/")[2] in kept else []
    # DVC keeps no note of a stage whose output persists, so the store is known by its readers.
    made = _entries(past, "outs") + _entries(past, "deps", "outputs/store")
    # An output may have the very bytes of a raw file.
    raw = _entries(past + today, "deps", "data") + _entries([yaml.load(root / "data.dvc")], "outs")
    return _objects(made, cache) - _objects(_entries(needed, "outs") + raw, cache)


def listed_in(folders: Iterable[str], cache: Path) -> set[str]:
    """The files of those objects that are folders, as far as the cache knows them."""
    listings = [cache / name for name in folders if name.endswith(".dir")]
    return {
        _name(file["md5"])
        for listing in filter(Path.is_file, listings)
        for file in json.loads(listing.read_bytes())
    }


def _entries(stages: list[Any], kind: str, path: str | None = None) -> list[Any]:
    return [
        each for stage in stages for each in stage.get(kind, []) if path in (None, each["path"])
    ]


def _objects(entries: list[Any], cache: Path) -> set[str]:
    names = {_name(entry["md5"]) for entry in entries if "md5" in entry}
    return names | listed_in(names, cache)


def _name(md5: str) -> str:
    return f"files/md5/{md5[:2]}/{md5[2:]}"
