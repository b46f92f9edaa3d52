"""Which of DVC's stored objects are past outputs of this project's stages."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dvc_data.hashfile.hash_info import HashInfo
from dvc_data.hashfile.tree import Tree
from ruamel.yaml import YAML

from sarship.git import git
from sarship.layout import Project


def unused_outputs(
    project: Project, cache: Any, notes: list[Path], kept: set[str], backed_up: str
) -> set[str]:
    """Only what a stage is known to have made can go, so that raw data is never among it.

    `notes` are DVC's run cache, and `kept` the fingerprints of models whose inputs must stay.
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


def listed_in(hashes: Iterable[str], cache: Any) -> set[str]:
    """The files of those objects that are folders, as far as the cache knows them."""
    folders = [HashInfo("md5", each) for each in hashes]
    return {
        file.value
        for folder in folders
        if folder.isdir and cache.exists(folder.value)
        for _, _, file in Tree.load(cache, folder)
    }


def _entries(stages: list[Any], kind: str, path: str | None = None) -> list[Any]:
    return [
        each for stage in stages for each in stage.get(kind, []) if path in (None, each["path"])
    ]


def _objects(entries: list[Any], cache: Any) -> set[str]:
    hashes = {entry["md5"] for entry in entries if "md5" in entry}
    return hashes | listed_in(hashes, cache)
